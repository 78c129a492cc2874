"""Notes, and what each place used to be, which decides who may be told what was said there."""

from collections.abc import Collection
from dataclasses import dataclass

from core.store.table import Table, slots


@dataclass(frozen=True, slots=True, kw_only=True)
class Note:
    id: int = 0
    audience: str
    """This is an account, or the key of a shared place."""
    conversation: int
    text: str
    removed: bool = False
    """A removed note keeps its row, so that the requests which carried it don't change."""


class NoteTable(Table[Note]):
    name = "notes"
    record = Note

    def of(self, audiences: Collection[str]) -> list[Note]:
        return self._all(f"audience IN ({slots([*audiences])}) AND removed = 0 ORDER BY id", *audiences)

    def all_within(self, numbers: Collection[int], audiences: Collection[str]) -> bool:
        """Whether each of these notes, removed or not, is still stored and is for one of the audiences."""
        where = f"id IN ({slots([*numbers])}) AND audience IN ({slots([*audiences])})"
        return not numbers or self._count(where, *numbers, *audiences) == len(numbers)

    def forget(self, audience: str) -> None:
        self._delete("audience = ?", audience)


@dataclass(frozen=True, slots=True)
class PlacePeriod:
    place: str
    until: int
    """The period ended after this position of the log."""
    private: bool
    secluded: bool


class PlacePeriodTable(Table[PlacePeriod]):
    """A trigger adds a row whenever a place's `private` or `secluded` changes."""

    name = "place_periods"
    record = PlacePeriod

    def of(self, place: str) -> list[PlacePeriod]:
        return self._all("place = ? ORDER BY id", place)

    def private_conversations(self, account: str) -> list[int]:
        """Returns the main conversations in which the account spoke during a past private period."""
        query = """
            SELECT DISTINCT c.id FROM place_periods AS p
            CROSS JOIN conversations AS c ON c.place = p.place CROSS JOIN events AS e ON e.conversation = c.id
            WHERE p.private AND c.kind = 'main' AND iif(e.account = '', c.creator, e.account) = ?
                AND e.position <= p.until AND e.position > (
                    SELECT coalesce(max(until), 0) FROM place_periods WHERE place = p.place AND id < p.id
                )
        """
        return [number for (number,) in self._db.execute(query, (account,))]
