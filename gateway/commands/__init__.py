"""Commands: `table` declares them all, once. Their handlers are here or with their feature."""
