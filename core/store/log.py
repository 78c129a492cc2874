"""Every conversation's events. Only erasing a whole conversation removes any."""

import sqlite3
from collections.abc import Iterable
from itertools import accumulate
from typing import Annotated

from pydantic import Field, TypeAdapter

from core.store.conversations import Conversation
from core.store.events import Compacted, Entry, Event, Replied, Told, Undone

_EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="kind")])
_END = 2**62
# What a fork inherited stays, even if its parent undoes it later.
_STANDING = "conversation = :of AND position <= :end AND (undone_at IS NULL OR undone_at > :end)"


class Log:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def append(self, conversation: int, turn: int, event: Event) -> int:
        body = _EVENT.dump_json(event).decode()
        cursor = self._db.execute(
            "INSERT INTO events (conversation, turn, kind, body) VALUES (?, ?, ?, ?)",
            (conversation, turn, event.kind, body),
        )
        if isinstance(event, Told | Replied):
            self._count(conversation, 1)
        return cursor.lastrowid or 0

    def end(self, conversation: int) -> int:
        query = "SELECT coalesce(max(position), 0) FROM events WHERE conversation = ?"
        return int(self._db.execute(query, (conversation,)).fetchone()[0])

    def after(self, conversation: Conversation, position: int, limit: int) -> list[Entry]:
        """Its next entries, inherited ones included and undone ones left out."""
        entries: list[Entry] = []
        for source in _sources(conversation):
            rows = self._db.execute(
                f"SELECT position, body FROM events WHERE {_STANDING} AND position > :after "
                "ORDER BY position LIMIT :limit",
                {**source, "after": position, "limit": limit - len(entries)},
            )
            entries += _entries(rows)
        return entries

    def latest(self, conversation: int, after: int, limit: int) -> list[Entry]:
        rows = self._db.execute(
            f"SELECT position, body FROM events WHERE {_STANDING} AND position > :after "
            "ORDER BY position DESC LIMIT :limit",
            {"of": conversation, "end": _END, "after": after, "limit": limit},
        )
        return _entries(rows)[::-1]

    def context_start(self, conversation: Conversation) -> int:
        """The position after which lies all that the model still sees."""
        for source in reversed(_sources(conversation)):
            rows = self._db.execute(
                f"SELECT position, body FROM events INDEXED BY events_compacted WHERE {_STANDING} "
                "AND kind = 'compacted' ORDER BY position DESC LIMIT 1",
                source,
            )
            match _entries(rows):
                case [Entry(event=Compacted(keep_from=start))]:
                    return start - 1
        return 0

    def context_exceeds(self, conversation: Conversation, characters: int) -> bool:
        """Whether the events that the model still sees are longer than this. Reads no more than it must."""
        sizes = self._db.execute(
            f"SELECT length(body) FROM events WHERE {_STANDING} AND position > :after",
            {"of": conversation.id, "end": _END, "after": self.context_start(conversation)},
        )
        return any(total > characters for total in accumulate(size for (size,) in sizes))

    def last_turn(self, conversation: int) -> list[Entry]:
        """What the agent was told in the last turn that has not been undone."""
        own = "FROM events WHERE conversation = ? AND undone_at IS NULL AND kind = 'told'"
        last = f"SELECT turn {own} AND turn > 0 ORDER BY position DESC LIMIT 1"
        query = f"SELECT position, body {own} AND turn = ({last}) ORDER BY position"
        return _entries(self._db.execute(query, (conversation, conversation)))

    def undo(self, conversation: int) -> list[Told]:
        """Take back the last turn. Returns what the agent was told in it: nothing, if there is no turn."""
        if not (entries := self.last_turn(conversation)):
            return []
        start = entries[0].position
        mark = self.append(conversation, 0, Undone(start))
        undone = self._db.execute(
            "UPDATE events SET undone_at = ? WHERE conversation = ? AND undone_at IS NULL "
            "AND position >= ? AND kind != 'undone' RETURNING kind",
            (mark, conversation, start),
        )
        self._count(conversation, -sum(kind in ("told", "replied") for (kind,) in undone))
        return [entry.event for entry in entries if isinstance(entry.event, Told)]

    def _count(self, conversation: int, more: int) -> None:
        self._db.execute(
            "UPDATE conversations SET messages = messages + ? WHERE id = ?", (more, conversation)
        )


def _sources(conversation: Conversation) -> list[dict[str, int | None]]:
    own: dict[str, int | None] = {"of": conversation.id, "end": _END}
    if conversation.forked_at:
        return [{"of": conversation.parent, "end": conversation.forked_at}, own]
    return [own]


def _entries(rows: Iterable[tuple[int, str]]) -> list[Entry]:
    return [Entry(position, _EVENT.validate_json(body)) for position, body in rows]
