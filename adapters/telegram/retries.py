"""Retries the calls that the adapter makes of its own accord."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from adapters.backoff import Backoff
from adapters.contract import BadToken

T = TypeVar("T")

FIRST_PAUSE = 0.25
LONGEST_PAUSE = 5.0


async def persist(attempt: Callable[[], Awaitable[T]], report: Callable[[str], None]) -> T:
    """Repeats the attempt through outages and throttles, and reports each of them."""
    return await Backoff(FIRST_PAUSE, LONGEST_PAUSE).retry(attempt, report, fatal=(BadToken,))
