"""Finds the accounts that a typed id or name stands for."""

from collections.abc import Iterable

from core.store.people import Account
from gateway.chat.parse import word
from gateway.chat.request import Refusal
from gateway.people.access import split_account


class AccountNames:
    """Anyone can choose their own name, so a name that is spelt like a whole id stands for nobody."""

    def __init__(self, accounts: Iterable[Account]) -> None:
        self._exact: dict[str, Account] = {}
        self._loose: dict[str, list[Account]] = {}
        for each in accounts:
            self._exact[each.id] = each
            chosen = [name for name in [word(each.name)] if ":" not in name]
            for name in {word(each.id), word(split_account(each.id)[1]), *chosen}:
                self._loose.setdefault(name, []).append(each)

    def matching(self, typed: str) -> list[Account]:
        """Returns the accounts that have this id, this id on their platform, or this name."""
        if exact := self._exact.get(typed.strip()):
            return [exact]
        return self._loose.get(word(typed).removeprefix("@")) or self._loose.get(word(typed), [])

    def one_person(self, typed: str) -> list[Account]:
        """Returns the matching accounts, and refuses unless they are all one person's."""
        found = self.matching(typed)
        if len({each.person for each in found}) != 1:
            raise Refusal("workspace.which_person")
        return found
