"""Tells a message that can't be sent from an outage, and takes it out of the others' way.

Both look alike until another message is tried. So when one has failed for a while, one from behind it goes
straight after it. In an outage that fails too, and the order is kept. If it arrives, and the first one
still doesn't, the first is at fault: it is tried now and then, and holds up nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from core.store.traffic import OutboxRow
from core.support.clock import LONG_AGO, Moment
from gateway.delivery.payload import PAYLOAD

_PATIENCE = 10
_TRIAL_SECONDS = 5
_LONGEST_PAUSE = 120


@dataclass(slots=True)
class _Stall:
    since: Moment
    is_file: bool
    failures: int = 0
    passed: bool = False
    """Another message has arrived since this one first failed."""
    retry_at: Moment | None = None
    """Only a message that is at fault has this."""


class Stalls:
    def __init__(self) -> None:
        self.retry_at: Moment | None = None
        """At this moment a message that was set aside is due again."""
        self._rows: dict[int, _Stall] = {}
        self._trial_for = 0
        self._last_trial = LONG_AGO

    @property
    def in_play(self) -> bool:
        return bool(self._rows)

    def failures(self, row: OutboxRow) -> int:
        return self._rows[row.id].failures if row.id in self._rows else 0

    def at_fault_since(self, row: OutboxRow) -> Moment | None:
        stall = self._rows.get(row.id)
        return stall.since if stall and stall.retry_at is not None else None

    def failed(self, row: OutboxRow, began: Moment, now: Moment, *, is_file: bool) -> bool:
        """Returns whether the chat's next write may follow at once."""
        stall = self._rows.setdefault(row.id, _Stall(began, is_file))
        stall.failures += 1
        was_trial, self._trial_for = self._trial_for not in (0, row.id), 0
        if stall.passed and now - min(each.since for each in self._rows.values()) >= _PATIENCE:
            _set_aside(stall, now)
            return True
        if now - stall.since < _PATIENCE:
            return False
        if not was_trial and now - self._last_trial >= _TRIAL_SECONDS:
            self._trial_for, self._last_trial = row.id, now
        return bool(self._trial_for)

    def arrived(self, now: Moment) -> None:
        """A file gets no further try before the others, since one try can take minutes."""
        for stall in self._rows.values():
            if stall.is_file and not stall.passed and now - stall.since >= _PATIENCE:
                _set_aside(stall, now)
            stall.passed = True

    def done(self, row: OutboxRow) -> None:
        self._rows.pop(row.id, None)
        self.call_off_trial()

    def call_off_trial(self) -> None:
        self._trial_for = 0

    def clear(self) -> None:
        self._rows, self._trial_for, self.retry_at = {}, 0, None

    def keep_only(self, rows: Sequence[OutboxRow]) -> None:
        self._rows = {row.id: self._rows[row.id] for row in rows if row.id in self._rows}

    def trial(self, rows: Sequence[OutboxRow]) -> OutboxRow | None:
        """Returns the message to try out of order, if it is time for one."""
        if self._trial_for not in self._rows:
            self._trial_for = 0
            return None
        others = [
            row
            for row in rows
            if row.id != self._trial_for and self.at_fault_since(row) is None and not _ends_something(row)
        ]
        return min(others, key=self.failures, default=None)

    def ready(self, rows: Sequence[OutboxRow], now: Moment) -> list[OutboxRow]:
        """Returns the first row of each conversation, as if those that are set aside were gone."""
        aside = {
            number: each.retry_at
            for number, each in self._rows.items()
            if each.retry_at is not None and each.retry_at > now
        }
        self.retry_at = min(aside.values(), default=None)
        firsts: dict[tuple[str, int], OutboxRow] = {}
        held_threads = set()
        for row in rows:
            if row.id in aside:
                held_threads.add(row.thread)
            elif not (row.thread in held_threads and _ends_something(row)):
                firsts.setdefault((row.thread, row.conversation), row)
        return list(firsts.values())


def _set_aside(stall: _Stall, now: Moment) -> None:
    stall.retry_at = now + min(max(now - stall.since, _PATIENCE), _LONGEST_PAUSE)


def _ends_something(row: OutboxRow) -> bool:
    """The end of a thread or of an erasure must not pass what its thread has waiting."""
    if not row.bulk:
        return False
    payload = PAYLOAD.validate_json(row.payload)
    return payload.scrub or payload.action == "close_thread"
