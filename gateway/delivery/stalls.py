"""Tells a message that can't be sent from an outage, and takes it out of the others' way.

Both look alike until another message is tried. So when one has failed for a while, a stand-in is sent,
whose place in the order doesn't matter. If that arrives, and the first one still doesn't, the first is at
fault: it is tried now and then, and holds up nothing. A slow upload is passed too, while it goes on.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from core.store.traffic import OutboxRow
from core.support.clock import LONG_AGO, Moment
from gateway.delivery.payload import PAYLOAD

_PATIENCE = 10
_PROBE_SECONDS = 5
_LONGEST_PAUSE = 120


@dataclass(slots=True)
class _Stall:
    since: Moment
    arrivals: int
    """So many messages had arrived in the chat when this one last failed."""
    failures: int = 0
    retry_at: Moment | None = None
    """Only a message that is at fault has this."""


class Stalls:
    def __init__(self) -> None:
        self.retry_at: Moment | None = None
        """At this moment a message that was set aside is due again."""
        self.uploads: dict[int, OutboxRow] = {}
        """These are still being written, and the chat no longer waits for them."""
        self._rows: dict[int, _Stall] = {}
        self._arrivals = 0
        self._last_probe = LONG_AGO

    @property
    def in_play(self) -> bool:
        return bool(self._rows or self.uploads)

    def failures(self, row: OutboxRow) -> int:
        return self._rows[row.id].failures if row.id in self._rows else 0

    def at_fault_since(self, row: OutboxRow) -> Moment | None:
        stall = self._rows.get(row.id)
        return stall.since if stall and stall.retry_at is not None else None

    def failed(self, row: OutboxRow, began: Moment, now: Moment) -> bool:
        """Notes a failed write. Returns whether its row is set aside, so that the next may follow at once."""
        stall = self._rows.setdefault(row.id, _Stall(began, self._arrivals))
        passed, stall.arrivals = stall.arrivals < self._arrivals, self._arrivals
        stall.failures += 1
        if stall.retry_at is not None or (passed and self._out_of_patience(now)):
            stall.retry_at = now + min(max(now - stall.since, _PATIENCE), _LONGEST_PAUSE)
        return stall.retry_at is not None

    def take_probe(self, now: Moment) -> bool:
        """Whether it is time for a stand-in."""
        due = self._out_of_patience(now) and now - self._last_probe >= _PROBE_SECONDS
        if due:
            self._last_probe = now
        return due

    def _out_of_patience(self, now: Moment) -> bool:
        return any(now - each.since >= _PATIENCE for each in self._rows.values())

    def uploading(self, row: OutboxRow, began: Moment) -> None:
        self.uploads[row.id] = row
        self._rows.setdefault(row.id, _Stall(began, self._arrivals))

    def arrived(self) -> None:
        self._arrivals += 1

    def done(self, row: OutboxRow) -> None:
        self._rows.pop(row.id, None)

    def clear(self) -> None:
        self._rows, self.retry_at = {}, None

    def keep_only(self, rows: Sequence[OutboxRow]) -> None:
        self._rows = {row.id: self._rows[row.id] for row in rows if row.id in self._rows}

    def ready(self, rows: Sequence[OutboxRow], now: Moment) -> list[OutboxRow]:
        """Returns the first row of each conversation, as if those that are set aside were gone."""
        aside = {
            number: each.retry_at
            for number, each in self._rows.items()
            if each.retry_at is not None and each.retry_at > now
        }
        self.retry_at = min(aside.values(), default=None)
        firsts: dict[tuple[str, int], OutboxRow] = {}
        held_threads = {each.thread for each in self.uploads.values()}
        held_slots = {each.slot for each in self.uploads.values() if each.slot}
        for row in rows:
            if row.id in aside or row.id in self.uploads or row.slot in held_slots:
                held_threads.add(row.thread)
            elif not (row.thread in held_threads and _ends_something(row)):
                firsts.setdefault((row.thread, row.conversation), row)
        return list(firsts.values())


def _ends_something(row: OutboxRow) -> bool:
    """Whether a row ends a thread or an erasure, and so must not pass what its thread has waiting."""
    if not row.bulk:
        return False
    payload = PAYLOAD.validate_json(row.payload)
    return payload.scrub or payload.action == "close_thread"
