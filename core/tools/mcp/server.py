"""An MCP server as the operator describes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from core.support.secrets import Redactor

UNUSABLE = "sidegate/unusable"
"""This key in a tool's `_meta` says that its schema made no sense."""


@dataclass(frozen=True, slots=True)
class McpServer:
    """A server has either a `command` or a `url`."""

    name: str
    command: str | None = None
    args: Sequence[str] = field(default=(), repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    cwd: Path | None = None
    url: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    read_only: bool | tuple[str, ...] = False
    """This marks all its tools, or those named. What a server claims about itself doesn't count."""
    tools: tuple[str, ...] | None = None
    """Only the tools that match one of these patterns are offered. If it is None, all are."""
    exclude_tools: tuple[str, ...] = ()
    proxy: str | None = field(default=None, repr=False)
    logins: Path | None = None
    """OAuth tokens are kept in this folder."""
    secrets: tuple[str, ...] = field(default=(), repr=False)
    """These values were filled in from variables."""
    fault: str = ""
    """This says why the entry can't be used."""

    def redact(self, text: str) -> str:
        words = [word for value in self.headers.values() for word in value.split()]
        return Redactor([self.url or "", *self.env.values(), *words, *self.secrets])(text)


class McpError(Exception):
    """A server can't be used. The text says why, and holds none of its secrets."""

    refusal: BaseException | None = None
    """This is set if the server wants a sign-in."""
