"""Keeps at most one process for each conversation, and only so many in all."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

from core.agents.acp.process import AgentLaunch, AgentProcess
from core.support.clock import Alarm, Clock, Moment
from core.support.secrets import Redactor
from core.workspace.workspaces import Workspaces

IDLE_SECONDS = 600
SPARE_AFTER_SECONDS = 60
"""A turn keeps its process for this long after it asks, so that a prompt answer costs no restart."""


@dataclass(eq=False)
class _Slot:
    process: AgentProcess
    idle: Alarm | None = None
    """This is None while the process is in use or ending."""
    leaving: bool = False
    """The process is ending, or its turn has been told to give way."""


class AgentPool:
    def __init__(
        self, workspaces: Workspaces, clock: Clock, redact: Redactor, limit: Callable[[], int]
    ) -> None:
        self._workspaces, self._clock, self._redact, self._limit = workspaces, clock, redact, limit
        self._slots: dict[Hashable, _Slot] = {}
        self._ending: set[asyncio.Task[None]] = set()
        self._changed = asyncio.Event()
        self._closed = False

    def find(self, key: Hashable) -> AgentProcess | None:
        return self._slots[key].process if key in self._slots else None

    @asynccontextmanager
    async def using(
        self, key: Hashable, launch: AgentLaunch, on_full: Callable[[], Awaitable[None]] | None = None
    ) -> AsyncIterator[AgentProcess]:
        """Gives the key's idle process, or one that is yet to be started. An exception ends it."""
        if (idle := self._slots.get(key)) and idle.idle:
            await idle.process.look_over()
        slot = await self._take(key, launch, on_full)
        try:
            yield slot.process
        except BaseException:
            self._end(key)
            raise
        if self._closed or not slot.process.alive:
            self._end(key)
        else:
            slot.leaving = False  # Its turn may have ended before it could give way.
            slot.idle = self._clock.call_at(self._clock.now() + IDLE_SECONDS, partial(self.release, key))
            self._slots[key] = self._slots.pop(key)  # The one that has been idle longest comes first.
            self._announce()

    def release(self, key: Hashable) -> None:
        """End its process, if that is idle."""
        if key in self._slots and self._slots[key].idle:
            self._end(key)

    async def close(self) -> None:
        self._closed = True
        for key in self._slots:
            self.release(key)
        while self._slots:
            await self._changed.wait()

    async def _take(
        self, key: Hashable, launch: AgentLaunch, on_full: Callable[[], Awaitable[None]] | None
    ) -> _Slot:
        while True:
            changed = self._changed
            if slot := self._slots.get(key):
                if slot.idle and slot.process.alive and slot.process.launch == launch:
                    slot.idle.cancel()
                    slot.idle = None
                    return slot
                self.release(key)
            elif len(self._slots) < self._limit():
                self._slots[key] = _Slot(AgentProcess(launch, self._workspaces, self._clock, self._redact))
                return self._slots[key]
            elif (retry_at := self._make_room()) is not None:
                alarm = self._clock.call_at(retry_at, self._announce)
                try:
                    if on_full:
                        await on_full()
                        on_full = None
                    await changed.wait()
                finally:
                    alarm.cancel()
            await changed.wait()

    def _make_room(self) -> Moment | None:
        """Have one process leave, or else return when to try again. One at a time ends none needlessly."""
        if any(each.leaving for each in self._slots.values()):
            return None
        if idle := [key for key, each in self._slots.items() if each.idle]:
            self._end(idle[0])
            return None
        now = self._clock.now()
        turns = [(each.process.listener, each) for each in self._slots.values() if each.process.listener]
        for turn, slot in sorted(turns, key=lambda pair: pair[0].spare_at()):
            if turn.spare_at() <= now:
                slot.leaving = True
                turn.give_way()
                return None
        return min([now + SPARE_AFTER_SECONDS, *(turn.spare_at() for turn, _ in turns)])

    def _end(self, key: Hashable) -> None:
        """Closes the key's process.

        The slot stays taken until the process is gone, so that no two ever share a session.
        """
        slot = self._slots[key]
        slot.leaving = True
        if slot.idle:
            slot.idle.cancel()
            slot.idle = None

        def gone(task: asyncio.Task[None]) -> None:
            self._ending.discard(task)
            del self._slots[key]
            self._announce()

        self._ending.add(task := asyncio.create_task(slot.process.close()))
        task.add_done_callback(gone)

    def _announce(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()
