"""How the settings name a Telegram account. This module imports no platform library."""

from adapters.accounts import NO_ROLE, NOT_AN_ID


def canonical(user: str) -> str:
    if "@" in user:
        raise ValueError(NOT_AN_ID)
    return user.lower()


def objection(user: str, *, as_owner: bool) -> str | None:
    if user.startswith("role:"):
        return NO_ROLE
    if user.startswith("-"):
        return f"telegram:{user} is a group. List the people in it, or add them with /invite"
    return None if user.isascii() and user.isdecimal() else NOT_AN_ID
