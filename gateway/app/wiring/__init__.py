"""Each file builds one area's features and tools, and subscribes them to the parts below."""
