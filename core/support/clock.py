"""Time, as something that tests can replace."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Protocol, cast, overload
from zoneinfo import ZoneInfo

STEP_NOTICED_SECONDS = 60
"""A wait for a time of day looks at the wall clock this often, in case that has been set."""
_START = time.time() - time.monotonic()

if TYPE_CHECKING:

    class Moment:
        """A reading of the monotonic clock. It is a float that mypy keeps apart from the wall clock's."""

        def __add__(self, seconds: float, /) -> "Moment": ...
        @overload
        def __sub__(self, seconds: float, /) -> "Moment": ...
        @overload
        def __sub__(self, earlier: "Moment", /) -> float: ...
        def __sub__(self, other: object, /) -> object: ...
        def __lt__(self, other: "Moment", /) -> bool: ...
        def __le__(self, other: "Moment", /) -> bool: ...
        def __gt__(self, other: "Moment", /) -> bool: ...
        def __ge__(self, other: "Moment", /) -> bool: ...

else:
    Moment = float

LONG_AGO = cast(Moment, 0.0)
"""This comes before every reading of the clock."""
NEVER = cast(Moment, float("inf"))


def local_time(moment: float, timezone: str | None) -> datetime:
    """Returns a moment as a time in the zone, or with none named in the machine's."""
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

    def now(self) -> Moment:
        """Returns the monotonic time.

        It begins at the wall clock's and never steps, so the two part when that is set.
        """
        return cast(Moment, _START + time.monotonic())

    def wall(self) -> float:
        """Returns the wall clock's time, which means the same after a restart, but may step either way."""
        return time.time()

    def offset(self, wall: float) -> float:
        """Returns how far a fresh reading of the wall clock is ahead. That changes only when it is set."""
        return wall - (self.now() - LONG_AGO)

    def call_at(self, moment: Moment, callback: Callable[[], object]) -> Alarm:
        return asyncio.get_running_loop().call_later(moment - self.now(), callback)

    async def wait(self, event: asyncio.Event, until: Moment | None) -> None:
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
        await self.wait(event, self.next_look(until))

    def next_look(self, until: float | None) -> Moment | None:
        """Returns when to look again whether the wall clock has reached `until`."""
        return None if until is None else self.now() + min(until - self.wall(), STEP_NOTICED_SECONDS)

    async def sleep(self, seconds: float) -> None:
        await self.wait(asyncio.Event(), self.now() + seconds)

    @asynccontextmanager
    async def deadline(self, moment: Moment | None) -> AsyncIterator[None]:
        """Works like `asyncio.timeout_at`, on this clock."""
        async with asyncio.timeout(None) as timeout:
            alarm = None if moment is None else self.call_at(moment, lambda: timeout.reschedule(0))
            try:
                yield
            finally:
                if alarm:
                    alarm.cancel()
