"""How the settings name the person at the terminal. This module imports no platform library."""

from adapters.accounts import NO_ROLE


def canonical(user: str) -> str:
    return user.lower()


def objection(user: str, *, as_owner: bool) -> str | None:
    return NO_ROLE if user.startswith("role:") else None
