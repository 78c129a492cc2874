"""The one rule for who may be told a note or a past conversation.

Words belong to an audience: an account for a private chat, a restricted thread itself, and else the whole
shared chat.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from core.store.conversations import Conversation
from core.store.places import KnownPlace
from core.store.transaction import Tx


@dataclass(frozen=True, slots=True)
class Scope:
    reads: frozenset[str] = frozenset()
    writes: str = ""
    """A new note is for this audience. It is empty where none may be saved."""
    changes: frozenset[str] = frozenset()
    """Notes for these audiences may be replaced or removed."""


def of_place(tx: Tx, key: str, account: str) -> Scope:
    """Returns what may be shown in the place on this account's behalf."""
    place = tx.places[key]
    if not place.private:
        own = audience(place, account)
        return Scope(frozenset({key, _chat(place)}), own, frozenset({key, own}))
    known = tx.accounts.find(account)
    linked = frozenset(
        {account, *(each.id for each in (tx.accounts.of_person(known.person) if known else ()))}
    )
    return Scope(linked, account, linked)


def of_conversation(tx: Tx, lineage: Sequence[Conversation], account: str) -> Scope:
    """A side chat or subagent only reads, and only what its own place and its ancestors' all may."""
    if any(each.kind == "research" for each in lineage):
        return Scope()
    scopes = [of_place(tx, key, account) for key in {each.place for each in lineage}]
    if lineage[0].kind == "main":
        return scopes[0]
    return Scope(frozenset.intersection(*(each.reads for each in scopes)))


def audience(place: KnownPlace, account: str) -> str:
    """Returns whom the account's words in this place are for."""
    return account if place.private else place.key if place.secluded else _chat(place)


def _chat(place: KnownPlace) -> str:
    return f"{place.platform}:{place.chat}:"
