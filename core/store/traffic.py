"""Work in transit: what came in, what must go out, and what falls due later."""

from dataclasses import dataclass

from core.store.connection import Connection
from core.store.places import About
from core.store.table import Table


class AcceptedKeys:
    """The keys of recent inbound events, because platforms deliver some twice."""

    def __init__(self, db: Connection) -> None:
        self._db = db

    def first_time(self, key: str, now: float) -> bool:
        statement = "INSERT OR IGNORE INTO accepted VALUES (?, ?)"
        return bool(self._db.write("accepted", statement, (key, now)).rowcount)

    def forget_before(self, moment: float) -> None:
        self._db.execute("DELETE FROM accepted WHERE at < ?", (moment,))


class AdapterState:
    """The values that adapters ask their host to remember. Only the adapter knows what they mean."""

    def __init__(self, db: Connection) -> None:
        self._db = db

    def get(self, platform: str, name: str) -> str | None:
        query = "SELECT value FROM adapter_state WHERE platform = ? AND name = ?"
        return row[0] if (row := self._db.execute(query, (platform, name)).fetchone()) else None

    def set(self, platform: str, name: str, value: str) -> None:
        self._db.write(
            "adapter_state", "REPLACE INTO adapter_state VALUES (?, ?, ?)", (platform, name, value)
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class HeldMessage:
    id: int = 0
    queue: str
    event: str


class HeldTable(Table[HeldMessage]):
    name = "held"
    record = HeldMessage

    def in_queue(self, queue: str) -> list[HeldMessage]:
        return self._all("queue = ? ORDER BY id", queue)

    def count(self, queue: str) -> int:
        return self._count("queue = ?", queue)

    def exist(self) -> bool:
        return bool(self._count("true"))


@dataclass(frozen=True, slots=True)
class PasteHead:
    """Says where the last message of a queue went, in case its tail comes late. It holds no words."""

    queue: str
    event: str


class PasteHeadTable(Table[PasteHead]):
    name = "paste_heads"
    key = "queue"
    record = PasteHead


@dataclass(frozen=True, slots=True, kw_only=True)
class OutboxRow:
    id: int = 0
    chat: str
    slot: str
    about: About
    payload: str
    maybe_sent: bool = False
    thread: str = ""
    conversation: int = 0
    """Rows of one thread and conversation keep their order. A command's reply belongs to none."""
    bulk: bool = False
    """Short messages may go before this one, and it passes none in its thread."""
    ahead: bool = False
    """This row is being sent before its chat's oldest. At most one in a chat is."""


class OutboxTable(Table[OutboxRow]):
    name = "outbox"
    record = OutboxRow
    kept = 2

    def next_for(self, chat: str) -> OutboxRow | None:
        """Returns the one row of the chat whose write may be under way."""
        return next(iter(self._next_two(chat)), None)

    def make_next(self, row: OutboxRow) -> None:
        self._db.execute("UPDATE outbox SET ahead = 0 WHERE chat = ? AND ahead", (row.chat,))
        self.change(row.id, ahead=True)

    def heads(self) -> list[OutboxRow]:
        """Returns `next_for` of every chat."""
        first = "coalesce(max(CASE WHEN ahead THEN id END), min(id))"
        return self._all(f"id IN (SELECT {first} FROM outbox GROUP BY chat)")

    def ready(self, chat: str) -> list[OutboxRow]:
        """Returns the rows that have nothing of their own conversation before them."""
        if len(rows := self._next_two(chat)) < 2:
            return rows
        firsts = "SELECT min(id) FROM outbox WHERE chat = ? GROUP BY thread, conversation"
        return self._all(f"id IN ({firsts}) ORDER BY id", chat)

    def in_chat(self, chat: str) -> list[OutboxRow]:
        return self._all("chat = ? ORDER BY id", chat)

    def slots_under(self, prefix: str) -> list[str]:
        """Returns the slots that begin so, and have a message on the screen or on its way."""
        tables = "messages", "outbox", "unconfirmed_sends"
        query = " UNION ".join(f"SELECT slot FROM {each} WHERE slot BETWEEN :a AND :z" for each in tables)
        return [slot for (slot,) in self._db.execute(query, {"a": prefix, "z": f"{prefix}\U0010ffff"})]

    def in_slot(self, chat: str, slot: str) -> OutboxRow | None:
        return self._one("chat = ? AND slot = ?", chat, slot)

    def about(self, about: About) -> list[OutboxRow]:
        return self._all("about = ? ORDER BY id", self._encode("about", about))

    def everything(self) -> list[OutboxRow]:
        return self._all("true ORDER BY id")

    def count(self) -> int:
        return self._count("true")

    def note_clean_stop(self, now: float) -> None:
        self._db.execute("INSERT INTO clean_stops VALUES (?)", (now,))

    def take_clean_stop(self) -> bool:
        """Whether the last process ended with no send in flight. Asking resets it."""
        return bool(self._db.execute("DELETE FROM clean_stops WHERE true").rowcount)

    def _next_two(self, chat: str) -> list[OutboxRow]:
        """Returns the chat's next two rows. It mostly has one, and then this query serves all who ask."""
        return self._all("chat = ? ORDER BY ahead DESC, id LIMIT 2", chat)


@dataclass(frozen=True, slots=True)
class UnconfirmedSend:
    """A slot's first send, which may be on the screen although no message id came back."""

    slot: str
    send_key: str
    since: float


class UnconfirmedSendTable(Table[UnconfirmedSend]):
    name = "unconfirmed_sends"
    key = "slot"
    record = UnconfirmedSend


@dataclass(frozen=True, slots=True, kw_only=True)
class DeferredWork:
    id: int = 0
    kind: str
    subject: str
    """No two pieces of one kind have the same subject."""
    due: float
    detail: str
    attempts: int = 0
    conversation: int | None = None
    """The work is erased with this conversation."""


class DeferredWorkTable(Table[DeferredWork]):
    name = "deferred_work"
    record = DeferredWork

    def due(self, now: float) -> list[DeferredWork]:
        return self._all("due <= ? ORDER BY due", now)

    def next_after(self, now: float) -> DeferredWork | None:
        return self._one("due > ? ORDER BY due", now)

    def move(self, start: float, end: float, seconds: float) -> None:
        """Move the work that is due between two moments."""
        query = "UPDATE deferred_work SET due = due + ? WHERE due BETWEEN ? AND ?"
        self._db.execute(query, (seconds, start, end))

    def of_kind(self, kind: str) -> list[DeferredWork]:
        return self._all("kind = ?", kind)

    def of(self, kind: str, subject: str) -> DeferredWork | None:
        return self._one("kind = ? AND subject = ?", kind, subject)

    def cancel(self, kind: str, subject: str) -> None:
        self._delete("kind = ? AND subject = ?", kind, subject)
