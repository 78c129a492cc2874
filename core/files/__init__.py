"""The kinds of file that need parsing, which the workers do."""
