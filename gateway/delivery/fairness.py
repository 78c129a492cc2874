"""Chooses which of a chat's waiting messages gets its next write."""

from collections.abc import Sequence

from core.store.traffic import OutboxRow
from core.support.clock import Moment

_SHORT_IN_A_ROW = 4
"""After so many, a long answer gets one write, or a busy chat would never show it."""


class FairQueue:
    """Short messages go before the parts of long ones, and among equals the threads take turns."""

    def __init__(self) -> None:
        self._served: list[str] = []
        """The thread that had a write last comes last."""
        self._passed_over = 0
        self._bulk_waits = False
        self._first_tried: dict[int, Moment] = {}

    def choose(self, ready: Sequence[OutboxRow]) -> OutboxRow | None:
        ids, threads = {row.id for row in ready}, {row.thread for row in ready}
        self._first_tried = {row: since for row, since in self._first_tried.items() if row in ids}
        self._served = [thread for thread in self._served if thread in threads]
        self._bulk_waits = any(row.bulk for row in ready)
        turn = {thread: position for position, thread in enumerate(self._served)}
        if self._passed_over >= _SHORT_IN_A_ROW:
            oldest = {row.thread: row for row in reversed(ready)}
            ready = [row for row in oldest.values() if row.bulk] or ready
        return min(ready, key=lambda row: (row.bulk, turn.get(row.thread, -1), row.id), default=None)

    def trying(self, row: OutboxRow, now: Moment) -> None:
        self._first_tried.setdefault(row.id, now)
        self._served = [*(thread for thread in self._served if thread != row.thread), row.thread]
        self._passed_over = self._passed_over + 1 if self._bulk_waits and not row.bulk else 0

    def done(self, row: OutboxRow) -> None:
        self._first_tried.pop(row.id, None)

    def first_tried(self, row: OutboxRow, default: Moment) -> Moment:
        return self._first_tried.get(row.id, default)

    def trying_since(self, default: Moment) -> Moment:
        """Returns the earliest first try of a row that still waits."""
        return min(self._first_tried.values(), default=default)
