"""Work in transit: what came in, what must go out, and what falls due later."""

import sqlite3
from dataclasses import dataclass, replace

from core.store.table import Table


class Accepted:
    """The keys of recent inbound events, because platforms deliver some twice."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def first_time(self, key: str, now: float) -> bool:
        return bool(self._db.execute("INSERT OR IGNORE INTO accepted VALUES (?, ?)", (key, now)).rowcount)

    def forget_before(self, moment: float) -> None:
        self._db.execute("DELETE FROM accepted WHERE at < ?", (moment,))


@dataclass(frozen=True, slots=True, kw_only=True)
class HeldMessage:
    id: int = 0
    lane: str
    event: str


class Held(Table[HeldMessage]):
    name = "held"
    record = HeldMessage

    def in_lane(self, lane: str) -> list[HeldMessage]:
        return self._all("lane = ? ORDER BY id", lane)

    def count(self, lane: str) -> int:
        return self._count("lane = ?", lane)

    def exist(self) -> bool:
        return bool(self._count("true"))


@dataclass(frozen=True, slots=True, kw_only=True)
class Posting:
    id: int = 0
    chat: str
    slot: str
    about: str
    parcel: str
    doubtful: bool = False
    """It may have been sent already."""


class Outbox(Table[Posting]):
    name = "outbox"
    record = Posting

    def next_for(self, chat: str) -> Posting | None:
        return self._one("chat = ? ORDER BY id", chat)

    def heads(self) -> list[Posting]:
        return self._all("id IN (SELECT min(id) FROM outbox GROUP BY chat)")

    def in_slot(self, chat: str, slot: str) -> Posting | None:
        return self._one("chat = ? AND slot = ?", chat, slot)

    def about(self, about: str) -> list[Posting]:
        return self._all("about = ? ORDER BY id", about)

    def everything(self) -> list[Posting]:
        return self._all("true ORDER BY id")

    def discard(self, about: str) -> None:
        self._delete("about = ?", about)

    def count(self) -> int:
        return self._count("true")


@dataclass(frozen=True, slots=True, kw_only=True)
class Errand:
    id: int = 0
    kind: str
    subject: str
    due: float
    detail: str = ""
    attempts: int = 0


class Errands(Table[Errand]):
    name = "errands"
    record = Errand

    def due(self, now: float) -> list[Errand]:
        return self._all("due <= ? ORDER BY due", now)

    def next_after(self, now: float) -> Errand | None:
        return self._one("due > ? ORDER BY due", now)

    def of_kind(self, kind: str) -> list[Errand]:
        return self._all("kind = ?", kind)

    def cancel(self, kind: str, subject: str) -> None:
        self._delete("kind = ? AND subject = ?", kind, subject)

    def restart(self, kind: str, subject: str) -> None:
        """Gives it a new id, so that the outcome of a run under way is dropped and it runs again."""
        if errand := self._one("kind = ? AND subject = ?", kind, subject):
            self.add(replace(errand, id=0), replace=True)
