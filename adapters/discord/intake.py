"""All events wait for the host in one queue, so that they keep the order in which they happened."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterable
from functools import partial

from adapters.contract import Host, Inbound, PlatformError, RetryAfter, Unavailable

log = logging.getLogger(__name__)

EventSource = Callable[[], Awaitable[list[Inbound]]]
"""A source returns events, perhaps after asking Discord. It may be called again after a failure."""

FIRST_PAUSE = 0.1
PATIENCE = 30.0
"""A source that fails may hold up the queue for this many seconds."""
_AT_ONCE = 8


class EventQueue:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._queue: asyncio.Queue[tuple[EventSource, bool]] = asyncio.Queue()

    def add(self, source: EventSource, *, after_storing: bool = False) -> None:
        """Queues a source of events.

        With `after_storing`, it is read only once the host has all that came before.
        """
        self._queue.put_nowait((source, after_storing))

    async def run(self) -> None:
        """Reads the sources in order, and hands their events to the host.

        What piles up while it stores one batch becomes the next.
        """
        batch: list[Inbound] = []
        while True:
            source, after_storing = await self._queue.get()
            if batch and after_storing:
                await self._host.accept(batch)
                batch = []
            batch += await self._read(source)
            if batch and self._queue.empty():
                await self._host.accept(batch)
                batch = []

    async def read_together(self, sources: Iterable[EventSource]) -> list[Inbound]:
        room = asyncio.Semaphore(_AT_ONCE)

        async def read(source: EventSource) -> list[Inbound]:
            async with room:
                return await self._read(source)

        return [event for events in await asyncio.gather(*map(read, sources)) for event in events]

    async def _read(self, source: EventSource, *, patient: bool = True) -> list[Inbound]:
        pause, deadline = FIRST_PAUSE, time.monotonic() + (PATIENCE if patient else 0)
        while True:
            try:
                return await source()
            except Unavailable:
                pause *= 2
            except RetryAfter as limit:
                pause = limit.seconds
            except PlatformError as error:
                log.warning("Couldn't read from Discord: %s", error)
                return []
            except Exception:
                log.exception("Skipped something from Discord that Sidegate doesn't understand")
                return []
            if time.monotonic() + pause > deadline:
                self._retry_later(source, max(pause, PATIENCE))
                return []
            await asyncio.sleep(pause)

    def _retry_later(self, source: EventSource, seconds: float) -> None:
        """Queues a failing source for later. That loses none of its events, and makes no other place wait."""
        log.warning(
            "Discord keeps failing a request about incoming messages. Trying again in %.0f s", seconds
        )
        asyncio.get_running_loop().call_later(seconds, self.add, partial(self._read, source, patient=False))
