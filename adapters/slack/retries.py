"""Reading is repeated until it works, because what it reads has no other way to arrive."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from adapters.contract import RetryAfter, Unavailable

_Result = TypeVar("_Result")

FIRST_PAUSE = 0.5
LONGEST_PAUSE = 60.0


async def patiently(read: Callable[[], Awaitable[_Result]]) -> _Result:
    pause = FIRST_PAUSE
    while True:
        try:
            return await read()
        except (RetryAfter, Unavailable) as error:
            await asyncio.sleep(error.seconds if isinstance(error, RetryAfter) else pause)
            pause = min(2 * pause, LONGEST_PAUSE)
