"""`/tasks`: all that a person has under way, wherever it runs."""
