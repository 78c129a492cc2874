"""Reading is repeated until it works, because what it reads has no other way to arrive."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from adapters.backoff import Backoff

_Result = TypeVar("_Result")

FIRST_PAUSE = 0.5
LONGEST_PAUSE = 60.0


async def patiently(read: Callable[[], Awaitable[_Result]]) -> _Result:
    return await Backoff(FIRST_PAUSE, LONGEST_PAUSE).retry(read)
