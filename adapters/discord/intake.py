"""One line in which everything waits for the host, so that events keep the order they happened in."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterable
from functools import partial

from adapters.contract import Host, Inbound, PlatformError, RetryAfter, Unavailable

log = logging.getLogger(__name__)

Reading = Callable[[], Awaitable[list[Inbound]]]
"""Yields events, perhaps after asking Discord. Safe to repeat."""

FIRST_PAUSE = 0.1
PATIENCE = 30.0
"""How long a reading that fails may hold up the line."""
_AT_ONCE = 8


class Intake:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._line: asyncio.Queue[tuple[Reading, bool]] = asyncio.Queue()

    def add(self, reading: Reading, *, after_storing: bool = False) -> None:
        """With `after_storing`, it is read only once the host has all that came before."""
        self._line.put_nowait((reading, after_storing))

    async def run(self) -> None:
        """What piles up while the host stores one batch becomes the next."""
        batch: list[Inbound] = []
        while True:
            reading, after_storing = await self._line.get()
            if batch and after_storing:
                await self._host.accept(batch)
                batch = []
            batch += await self._read(reading)
            if batch and self._line.empty():
                await self._host.accept(batch)
                batch = []

    async def read_together(self, readings: Iterable[Reading]) -> list[Inbound]:
        room = asyncio.Semaphore(_AT_ONCE)

        async def read(reading: Reading) -> list[Inbound]:
            async with room:
                return await self._read(reading)

        return [event for events in await asyncio.gather(*map(read, readings)) for event in events]

    async def _read(self, reading: Reading, *, patient: bool = True) -> list[Inbound]:
        pause, deadline = FIRST_PAUSE, time.monotonic() + (PATIENCE if patient else 0)
        while True:
            try:
                return await reading()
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
                self._put_off(reading, max(pause, PATIENCE))
                return []
            await asyncio.sleep(pause)

    def _put_off(self, reading: Reading, seconds: float) -> None:
        """Late and out of order is better than lost, or than every other place waiting."""
        log.warning(
            "Discord keeps failing a request about incoming messages. Trying again in %.0f s", seconds
        )
        asyncio.get_running_loop().call_later(seconds, self.add, partial(self._read, reading, patient=False))
