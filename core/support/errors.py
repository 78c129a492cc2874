"""The one error that files, commands and pages raise, so that a tool can pass it on unchanged."""

from core.host.errors import ToolError

__all__ = ["ToolError"]
