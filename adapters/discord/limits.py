"""Discord's rate limits and outages are raised at once, because the gateway does the waiting."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

import aiohttp

from adapters.contract import RetryAfter
from adapters.recent import Recent


@dataclass(slots=True)
class _Bucket:
    remaining: int
    resets_at: float


class RateLimits:
    """Holds back a request that Discord's last answer on its route left no room for."""

    def __init__(self) -> None:
        self._buckets: Recent[_Bucket] = Recent(4096)

    def spend(self, route: str) -> None:
        if (bucket := self._buckets.get(route)) and (wait := bucket.resets_at - time.monotonic()) > 0:
            if bucket.remaining <= 0:
                raise RetryAfter(wait)
            bucket.remaining -= 1

    def learn(self, route: str, headers: Mapping[str, str]) -> None:
        if seconds := headers.get("X-RateLimit-Reset-After"):
            remaining = int(headers.get("X-RateLimit-Remaining", 1))
            self._buckets[route] = _Bucket(remaining, time.monotonic() + float(seconds))


async def raise_if_retryable(response: aiohttp.ClientResponse) -> None:
    if response.status == 429:
        async with response:
            if response.content_type == "application/json":
                raise RetryAfter(float((await response.json()).get("retry_after", 1)))
            seconds = response.headers.get("Retry-After", "")  # This is Cloudflare's page, not the API's.
            raise RetryAfter(int(seconds) if seconds.isdecimal() else 60)
    if response.status >= 500:
        response.raise_for_status()
