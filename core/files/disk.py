"""Keeps one person's files from filling the gateway's disk."""

from core.host.errors import require_room

__all__ = ["require_room"]
