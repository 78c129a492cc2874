"""The pauses between an adapter's own attempts to connect or read."""

import asyncio

from adapters.contract import PlatformError, RetryAfter


class Backoff:
    def __init__(self, first: float, longest: float) -> None:
        self._first, self._pause, self._longest = first, first, longest

    async def after(self, error: PlatformError) -> None:
        await asyncio.sleep(error.seconds if isinstance(error, RetryAfter) else self._pause)
        self._pause = min(2 * self._pause, self._longest)

    def reset(self) -> None:
        self._pause = self._first
