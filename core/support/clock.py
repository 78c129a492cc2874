"""Time, as something that tests can replace."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import datetime
from typing import Protocol
from zoneinfo import ZoneInfo

STEP_NOTICED_SECONDS = 60
"""A wait for a time of day looks at the wall clock this often, in case that has been set."""
_START = time.time() - time.monotonic()


def local_time(moment: float, timezone: str | None) -> datetime:
    """With no zone named, this uses the machine's."""
    return (
        datetime.fromtimestamp(moment, ZoneInfo(timezone))
        if timezone
        else datetime.fromtimestamp(moment).astimezone()
    )


class Alarm(Protocol):
    def cancel(self) -> None: ...


class Clock:
    """Durations, deadlines and rates go by `now`. Only what is stored or shown goes by `wall`.

    A replacement overrides `now`, `wall` and `call_at`; the rest follows from those.
    """

    def now(self) -> float:
        """This begins at the wall clock's time and never steps, so the two part when that is set."""
        return _START + time.monotonic()

    def wall(self) -> float:
        """This means the same after a restart, but may step either way at any moment."""
        return time.time()

    def call_at(self, moment: float, callback: Callable[[], object]) -> Alarm:
        return asyncio.get_running_loop().call_later(moment - self.now(), callback)

    async def wait(self, event: asyncio.Event, until: float | None) -> None:
        """Wait for the event, which is set at `until` if nothing sets it sooner. Leaves it clear."""
        alarm = None if until is None else self.call_at(until, event.set)
        try:
            await event.wait()
            event.clear()
        finally:
            if alarm:
                alarm.cancel()

    async def wait_wall(self, event: asyncio.Event, until: float | None) -> None:
        """Like `wait`, for a moment of the wall clock. It may end early, so the caller checks and repeats."""
        if until is not None:
            until = self.now() + min(until - self.wall(), STEP_NOTICED_SECONDS)
        await self.wait(event, until)

    async def sleep(self, seconds: float) -> None:
        await self.wait(asyncio.Event(), self.now() + seconds)

    @asynccontextmanager
    async def deadline(self, moment: float | None) -> AsyncIterator[None]:
        """Works like `asyncio.timeout_at`, on this clock."""
        async with asyncio.timeout(None) as timeout:
            alarm = None if moment is None else self.call_at(moment, lambda: timeout.reschedule(0))
            try:
                yield
            finally:
                if alarm:
                    alarm.cancel()
