"""discord.py sleeps through rate limits and outages. Here they are raised, for the gateway to handle."""

from typing import Self

import aiohttp
from discord.http import HTTPClient, Ratelimit

from adapters.contract import RetryAfter


class _Bucket(Ratelimit):
    """discord.py's own also holds back the response that empties it, until it has filled again."""

    async def __aenter__(self) -> Self:
        now = self._last_request = self._loop.time()
        if self.remaining <= 0 and self.expires and self.expires > now:
            raise RetryAfter(self.expires - now)
        self.remaining -= 1
        return self

    async def __aexit__(self, *_: object) -> None:
        pass


class ImpatientClient(HTTPClient):
    """Its `max_ratelimit_timeout` won't do: that refuses any bucket that resets late, even a full one."""

    _swept_to = 0

    def get_ratelimit(self, key: str) -> Ratelimit:
        if key not in self._buckets:
            if len(self._buckets) > 2 * self._swept_to:  # a sweep looks at every bucket, so it must be rare
                self._try_clear_expired_ratelimits()
                self._swept_to = len(self._buckets)
            self._buckets[key] = _Bucket(None)
        return self._buckets[key]


def one_attempt() -> aiohttp.TraceConfig:
    """Raises before discord.py sees a response that it would sleep on and repeat."""
    trace = aiohttp.TraceConfig()
    trace.on_request_end.append(_raise_if_repeatable)
    return trace


async def _raise_if_repeatable(
    _session: object, _context: object, end: aiohttp.TraceRequestEndParams
) -> None:
    response = end.response
    if response.status == 429:
        async with response:
            if response.content_type == "application/json":
                raise RetryAfter(float((await response.json()).get("retry_after", 1)))
            seconds = response.headers.get("Retry-After", "")  # Cloudflare's page
            raise RetryAfter(int(seconds) if seconds.isdecimal() else 60)
    if response.status >= 500:
        response.raise_for_status()
