"""How the settings name a Discord account or role. This module imports no platform library."""

import re

from adapters.accounts import NO_ROLE, NOT_AN_ID


def canonical(user: str) -> str:
    if "@" in user:
        raise ValueError(NOT_AN_ID)
    return user.lower()


def objection(user: str, *, as_owner: bool) -> str | None:
    if as_owner and user.startswith("role:"):
        return NO_ROLE
    return None if re.fullmatch("(role:)?[0-9]+", user) else NOT_AN_ID
