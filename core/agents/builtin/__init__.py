"""The built-in agent: a loop of model requests and tool calls."""
