"""Every conversation's events. Only erasing a whole conversation removes any."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Annotated

from pydantic import Field, TypeAdapter

from core.model.types import Image
from core.store.connection import Connection
from core.store.conversations import Conversation, ConversationTable
from core.store.events import Compacted, Entry, Event, Noted, Replied, Returned, Told, Undone
from core.store.notes import NoteTable
from core.store.table import slots

_EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="kind")])
_END = 2**62
# What a fork inherited stays, even if its parent undoes it later.
_STANDING = "conversation = :of AND position <= :end AND (undone_at IS NULL OR undone_at > :end)"
_HAS_IMAGES = "EXISTS (SELECT 1 FROM images WHERE images.position = events.position)"
_SPOKEN_CHARACTERS = 2**19


@dataclass(frozen=True, slots=True)
class Spoken:
    """A message or an undo in a main conversation, left as JSON so that another thread can decode it."""

    position: int
    conversation: int
    place: str
    account: str
    at: float
    """For an event of format 1, this is when its conversation was last active."""
    body: str

    def event(self) -> Event:
        return _EVENT.validate_json(self.body)


class Log:
    def __init__(self, db: Connection, now: Callable[[], float]) -> None:
        self._db = db
        self._now = now
        self._conversations = ConversationTable(db)
        self._notes = NoteTable(db)

    def append(self, conversation: int, turn: int, event: Event, account: str = "") -> int:
        """Adds an event, and returns its position.

        Turn 0 is for events that `undo` must not take as a turn's input.
        """
        body = _EVENT.dump_json(event, exclude={"images"}).decode()
        position = self._db.write(
            "events",
            "INSERT INTO events (conversation, turn, kind, body, at, account) VALUES (?, ?, ?, ?, ?, ?)",
            (conversation, turn, event.kind, body, self._now(), account),
        ).lastrowid
        for image in event.images if isinstance(event, Told | Returned) else ():
            self._db.execute(
                "INSERT INTO images VALUES (NULL, ?, ?, ?)", (position, image.media_type, image.base64)
            )
        if isinstance(event, Told | Replied):
            self._count(conversation, 1)
        return position or 0

    def end(self, conversation: int) -> int:
        query = "SELECT coalesce(max(position), 0) FROM events WHERE conversation = ?"
        return int(self._db.execute(query, (conversation,)).fetchone()[0])

    def after(self, conversation: Conversation, position: int, limit: int) -> list[Entry]:
        """Returns its next entries, with the inherited ones and without the undone ones."""
        entries: list[Entry] = []
        for of, end in _sources(conversation):
            where = f"WHERE {_STANDING} AND position > :after ORDER BY position LIMIT :limit"
            entries += self._select(where, of=of, end=end, after=position, limit=limit - len(entries))
        return entries

    def latest(self, conversation: int, after: int, limit: int) -> list[Entry]:
        where = f"WHERE {_STANDING} AND position > :after ORDER BY position DESC LIMIT :limit"
        return self._select(where, of=conversation, end=_END, after=after, limit=limit)[::-1]

    def context_start(self, conversation: Conversation) -> int:
        """Returns the position after which lies all that the model still sees."""
        where = f"INDEXED BY events_compacted WHERE {_STANDING} AND kind = 'compacted'"
        for of, end in reversed(_sources(conversation)):
            match self._select(f"{where} ORDER BY position DESC LIMIT 1", of=of, end=end):
                case [Entry(event=Compacted(keep_from=start))]:
                    return start - 1
        return 0

    def context_exceeds(self, conversation: Conversation, characters: int) -> bool:
        """Whether the events that the model still sees are longer than this. It reads no more than that."""
        sizes = self._db.execute(
            f"SELECT length(body) FROM events WHERE {_STANDING} AND position > :after",
            {"of": conversation.id, "end": _END, "after": self.context_start(conversation)},
        )
        return any(total > characters for total in accumulate(size for (size,) in sizes))

    def last_turn(self, conversation: int) -> list[Entry]:
        """Returns what the agent was told in the last turn that has not been undone."""
        told = "WHERE conversation = :of AND undone_at IS NULL AND kind = 'told'"
        last = f"SELECT turn FROM events {told} AND turn > 0 ORDER BY position DESC LIMIT 1"
        return self._select(f"{told} AND turn = ({last}) ORDER BY position", of=conversation)

    def had_success(self, conversation: int) -> bool:
        """Whether any tool call has worked since the agent was last told something."""
        query = (
            "SELECT kind = 'returned' FROM events WHERE conversation = ? AND (kind = 'told' "
            "OR kind = 'returned' AND json_extract(body, '$.failed') IS NOT 1) ORDER BY position DESC LIMIT 1"
        )
        return any(worked for (worked,) in self._db.execute(query, (conversation,)))

    def undo(self, conversation: int) -> list[Told]:
        """Takes back the last turn, and returns what the agent was told in it."""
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

    def start(self, conversation: int) -> int:
        """Returns the position of its first event, undone or not."""
        query = "SELECT coalesce(min(position), 0) FROM events WHERE conversation = ?"
        return int(self._db.execute(query, (conversation,)).fetchone()[0])

    def standing(self, conversation: int, positions: Sequence[int]) -> list[tuple[int, str]]:
        """Returns those of the positions that have not been undone, each with its account."""
        where = f"conversation = ? AND undone_at IS NULL AND position IN ({slots(positions)})"
        query = f"SELECT position, account FROM events WHERE {where}"
        return self._db.execute(query, (conversation, *positions)).fetchall()

    def spoken(self, after: int, until: int) -> tuple[list[Spoken], int]:
        """Returns what was said in all main conversations.

        It stops early at long texts, so it also says where.
        """
        query = """
            SELECT position, conversation, place, iif(account = '', creator, account),
                coalesce(at, active_at), body
            FROM events CROSS JOIN conversations ON id = conversation
            WHERE position > ? AND position <= ? AND undone_at IS NULL AND conversations.kind = 'main'
                AND events.kind IN ('told', 'replied', 'undone')
            ORDER BY position
        """
        found, size = [], 0
        with closing(self._db.execute(query, (after, until))) as rows:
            for row in rows:
                found.append(each := Spoken(*row))
                if (size := size + len(each.body)) > _SPOKEN_CHARACTERS:
                    return found, each.position
        return found, until

    def last_position(self) -> int:
        """Returns the highest position that was ever given, even if its event has been erased."""
        query = "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'events'"
        return int(self._db.execute(query).fetchone()[0])

    def last_erasure(self) -> int:
        return int(self._db.execute("SELECT coalesce(max(id), 0) FROM erasures").fetchone()[0])

    def erased_after(self, erasure: int) -> list[int]:
        """Returns the main conversations that have been erased since."""
        query = "SELECT conversation FROM erasures WHERE id > ?"
        return [conversation for (conversation,) in self._db.execute(query, (erasure,))]

    def _select(self, clauses: str, **values: object) -> list[Entry]:
        query = f"SELECT position, body, at, account, {_HAS_IMAGES} FROM events {clauses}"
        entries = []
        for position, body, at, account, has_images in self._db.execute(query, values):
            event = _EVENT.validate_json(body)
            if has_images and isinstance(event, Told | Returned):
                images = "SELECT media_type, base64 FROM images WHERE position = ? ORDER BY id"
                event = replace(
                    event, images=tuple(Image(*row) for row in self._db.execute(images, (position,)))
                )
            elif isinstance(event, Noted):
                event = self._notes.filled(event)
            entries.append(Entry(position, event, at, account))
        return entries

    def _count(self, conversation: int, more: int) -> None:
        if counted := self._conversations.find(conversation):
            self._conversations.change(conversation, messages=counted.messages + more)


def _sources(conversation: Conversation) -> list[tuple[int | None, int]]:
    """Returns each log that the conversation reads, and the position up to which it does."""
    inherited = [(conversation.parent, conversation.forked_at)] if conversation.forked_at else []
    return [*inherited, (conversation.id, _END)]
