"""The one error that files, commands and pages raise, so that a tool can pass it on unchanged."""


class ToolError(Exception):
    """A failure that the model is told about. The text names the cause and what to do instead."""
