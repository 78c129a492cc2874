"""How the settings name a Matrix account. This module imports no platform library."""

import re

from adapters.accounts import NO_ROLE


def canonical(user: str) -> str:
    """Returns the id in lower case, as servers give them out, and with its `@`, which is easily forgotten."""
    if user.lower().startswith("role:"):
        return user
    return "@" + user.removeprefix("@").lower()


def objection(user: str, *, as_owner: bool) -> str | None:
    if user.lower().startswith("role:"):
        return NO_ROLE
    if re.fullmatch(r"@[^:@]+:(?:[a-z0-9.-]+|\[[0-9a-f:.]+\])(?::\d+)?", user):
        return None
    return "Should be a whole Matrix id, with its server, as in matrix:@ann:example.org"
