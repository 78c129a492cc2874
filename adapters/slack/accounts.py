"""How the settings name a Slack account. This module imports no platform library."""

import re

from adapters.accounts import NO_ROLE, NOT_AN_ID


def canonical(user: str) -> str:
    if "@" in user:
        raise ValueError(NOT_AN_ID)
    return user.upper()


def objection(user: str, *, as_owner: bool) -> str | None:
    if user.startswith("ROLE:"):
        return NO_ROLE
    # The digit tells a member id from a name such as `walter`.
    return None if re.fullmatch("[UW](?=.*[0-9])[A-Z0-9]+", user) else NOT_AN_ID
