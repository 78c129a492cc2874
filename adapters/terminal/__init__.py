"""The terminal as a chat platform: one private chat, typed at a prompt or piped in."""

from adapters.terminal.adapter import TerminalAdapter

__all__ = ["TerminalAdapter"]
