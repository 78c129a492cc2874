"""The pauses between an adapter's own attempts to connect or read."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from adapters.contract import PlatformError, RetryAfter, Unavailable

T = TypeVar("T")


class Backoff:
    def __init__(self, first: float, longest: float) -> None:
        self._first, self._pause, self._longest = first, first, longest

    async def after(self, error: PlatformError) -> None:
        await asyncio.sleep(error.seconds if isinstance(error, RetryAfter) else self._pause)
        self._pause = min(2 * self._pause, self._longest)

    async def retry(
        self,
        attempt: Callable[[], Awaitable[T]],
        report: Callable[[str], None] = lambda _: None,
        fatal: tuple[type[PlatformError], ...] = (),
    ) -> T:
        """Repeats the attempt through outages and throttles, and reports each. A `fatal` error is raised."""
        while True:
            try:
                return await attempt()
            except fatal:
                raise
            except (RetryAfter, Unavailable) as error:
                report(str(error))
                await self.after(error)

    def reset(self) -> None:
        self._pause = self._first
