"""The one rule for who may be told a note or a past conversation.

Words belong to the audience that they had when they were said: an account for a private chat, a restricted
thread itself, and else the whole shared chat. A place reads the audiences that it has now.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from core.store.conversations import Conversation
from core.store.notes import PlacePeriod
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
        own = _shared_audience(place, place)
        return Scope(frozenset({key, _chat(place)}), own, frozenset({key, own}))
    known = tx.accounts.find(account)
    if any(not each.private for each in tx.place_periods.of(key)) and not (known and known.dm == key):
        return Scope()  # The room was shared once, and this may be the work of someone who has left it.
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


def private_until(tx: Tx, lineage: Sequence[Conversation]) -> int:
    """Returns the position up to which the log was written in a privacy that has since ended, or 0."""
    periods = (period for key in {each.place for each in lineage} for period in tx.place_periods.of(key))
    return max((each.until for each in periods if each.private), default=0)


class Audiences:
    """Tells whom the words in one place were for."""

    def __init__(self, tx: Tx, key: str) -> None:
        self._place, self._periods = tx.places[key], tx.place_periods.of(key)

    def at(self, position: int, account: str) -> str:
        past = (each for each in self._periods if position <= each.until)
        then: PlacePeriod | KnownPlace = next(past, None) or self._place
        return account if then.private else _shared_audience(self._place, then)


def _shared_audience(place: KnownPlace, state: PlacePeriod | KnownPlace) -> str:
    return place.key if state.secluded else _chat(place)


def _chat(place: KnownPlace) -> str:
    return f"{place.platform}:{place.chat}:"
