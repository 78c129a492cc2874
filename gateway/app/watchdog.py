"""Looks now and then for work that has stopped moving, so that a health check never waits for the store."""

import asyncio
import math
from time import monotonic

from core.store.conversations import Conversation
from core.store.transaction import Tx
from core.support.clock import Moment
from gateway.app.assembly import Assembly
from gateway.support.deferred import SLOW_RETRY_SECONDS

_BEAT_SECONDS = 1
_STALL_SECONDS = 5
_REMEMBERED_SECONDS = 60
"""A stalled loop can't answer, so it says so afterwards, for long enough that a monitor sees it."""
_LOOK_SECONDS = 15
_STORE_SECONDS = 60
_DEFERRED_SECONDS = 600
_FAILURES = 5
_TURN_SECONDS = 1800
"""This is longer than a command may run, or a model may take over one reply."""


class Watchdog:
    def __init__(self, app: Assembly) -> None:
        self._app = app
        self._stall = 0.0
        self._stalled_at = -float("inf")
        self._asked_at: Moment | None = None
        self._stuck: list[str] = []
        self._ended = 0
        self._moved: dict[int, tuple[int, Moment]] = {}
        """For each turn under way, this has the end of its log, and when that was first seen."""

    def problems(self) -> list[str]:
        found = list(self._stuck)
        if monotonic() - self._stalled_at < _REMEMBERED_SECONDS:
            found.append(f"loop: everything stood still for {self._stall:.0f} s within the last minute")
        waited = self._app.base.clock.now() - self._asked_at if self._asked_at else 0
        if waited > _STORE_SECONDS and not self._app.base.store.problem:
            found.append("database: the disk has not answered for over a minute")
        if self._ended:
            found.append(f"background work: {self._ended} task(s) crashed, and need a restart")
        return found

    def note_end(self, task: asyncio.Task[None]) -> None:
        """Hears of the end of a task that should run for as long as the gateway does."""
        self._ended += not task.cancelled() and task.exception() is not None

    async def watch_loop(self) -> None:
        while True:
            before = monotonic()
            await asyncio.sleep(_BEAT_SECONDS)
            if (late := monotonic() - before - _BEAT_SECONDS) > _STALL_SECONDS:
                self._stall, self._stalled_at = late, monotonic()

    async def watch_work(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            await self.look()

    async def look(self) -> None:
        self._asked_at = self._app.base.clock.now()
        self._stuck = await self._app.base.store.read(lambda tx: [*_deferred(tx), *self._turns(tx)])
        self._asked_at = None

    def _turns(self, tx: Tx) -> list[str]:
        now = self._app.base.clock.now()
        earlier, self._moved = self._moved, {}
        for each in tx.conversations.at_work():
            if not self._waits(tx, each):
                end = tx.log.end(each.id)
                seen = earlier.get(each.id)
                self._moved[each.id] = seen if seen and seen[0] == end else (end, now)
        stuck = sum(now - since > _TURN_SECONDS for _, since in self._moved.values())
        return [f"turns: {stuck} made no progress for over 30 minutes"] if stuck else []

    def _waits(self, tx: Tx, conversation: Conversation) -> bool:
        """Whether it waits for a person, or for a subagent, which is watched by itself."""
        subagents = tx.conversations.children(conversation.id, "subagent")
        return bool(self._app.parts.engine.questions.blocked(tx, conversation)) or any(
            each.turn and each.awaited_by for each in subagents
        )


def _deferred(tx: Tx) -> list[str]:
    """Names the kinds of deferred work that are late or keep failing.

    Work that keeps failing is put off by an hour at a time, so it is not among the overdue.
    """
    if not tx.deferred.next_after(-math.inf):  # The store remembers this, so idling takes no query.
        return []
    overdue = tx.now - _DEFERRED_SECONDS
    kinds = {
        work.kind
        for work in tx.deferred.due(tx.now + SLOW_RETRY_SECONDS)
        if work.attempts > _FAILURES or work.due < overdue
    }
    return [f"deferred work: {kind} keeps failing, or is over 10 minutes late" for kind in sorted(kinds)]
