"""Seeing what the agent changed, taking it back, and running a command by hand."""
