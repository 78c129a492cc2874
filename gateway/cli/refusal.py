"""The former name of `CommandError`."""

from gateway.cli.errors import CommandError as Refusal

__all__ = ["Refusal"]
