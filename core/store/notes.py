"""What the agent has been asked to remember."""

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
    workspaces: tuple[str, ...] = ()
    """Its conversation held these named workspaces when it was saved."""
    removed: bool = False
    """A removed note keeps its row, so that the requests which carried it don't change."""


class NoteTable(Table[Note]):
    name = "notes"
    record = Note

    def of(self, audiences: Collection[str]) -> list[Note]:
        return self._all(f"audience IN ({slots([*audiences])}) AND removed = 0 ORDER BY id", *audiences)

    def numbered(self, numbers: Collection[int]) -> list[Note]:
        """Returns those that are still stored, removed or not."""
        return self._all(f"id IN ({slots([*numbers])})", *numbers) if numbers else []

    def forget(self, audience: str) -> None:
        self._delete("audience = ?", audience)
