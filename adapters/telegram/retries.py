"""Retries the calls that the adapter makes of its own accord."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from adapters.contract import PlatformError, RetryAfter, Unavailable
from adapters.telegram.errors import Unauthorized

T = TypeVar("T")

FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 5.0


class Backoff:
    def __init__(self) -> None:
        self._pause = FIRST_PAUSE

    async def after(self, error: PlatformError) -> None:
        await asyncio.sleep(error.seconds if isinstance(error, RetryAfter) else self._pause)
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)


async def persist(attempt: Callable[[], Awaitable[T]], report: Callable[[str], None]) -> T:
    """Repeats the attempt through outages and throttles, and reports each of them."""
    backoff = Backoff()
    while True:
        try:
            return await attempt()
        except Unauthorized:
            raise
        except (Unavailable, RetryAfter) as error:
            report(str(error))
            await backoff.after(error)
