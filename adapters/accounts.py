"""Account ids are opaque, so each platform says in its own `accounts.py` which ones it has."""

from functools import lru_cache
from importlib import import_module
from typing import Protocol, cast

NOT_AN_ID = (
    "A name can't stand for an account, because names change hands. Leave it out: with no owner set, "
    "sidegate shows a claim code at start-up, and the owner adds users with /invite"
)
NO_ROLE = "Only users can be allowed by a role, and only on Discord. List the accounts"


class AccountRules(Protocol):
    """A platform's `accounts.py` has these functions. `user` is what follows the platform's name."""

    def canonical(self, user: str) -> str:
        """Return the id as the platform spells it, or raise a `ValueError` that does not repeat it."""

    def objection(self, user: str, *, as_owner: bool) -> str | None:
        """Say what is wrong with listing this canonical id, and what to write instead."""


@lru_cache(maxsize=32)
def rules_of(platform: str) -> AccountRules | None:
    """Returns a platform's rules for ids, or None if no platform has this name."""
    module = f"adapters.{platform}.accounts"
    try:
        return cast(AccountRules, import_module(module))
    except ModuleNotFoundError as error:
        if error.name in (module, f"adapters.{platform}"):
            return None
        raise
