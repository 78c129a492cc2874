"""Time, as something that tests can replace."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import datetime
from typing import Protocol
from zoneinfo import ZoneInfo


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
    """Counts wall-clock seconds, so that a stored deadline means the same after a restart.

    A replacement overrides `now` and `call_at`; the rest follows from those.
    """

    def now(self) -> float:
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
