"""Small tasks with checkable results, which show how well a model works in Sidegate."""
