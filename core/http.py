"""The one place where the engine's HTTP clients are built."""

import ssl
from functools import cache

import httpx

# httpx's pool slows steeply with queued requests and with idle connections, so it gets few of either.
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=20)


@cache
def tls() -> ssl.SSLContext:
    """Shared, because loading the certificates takes tens of milliseconds."""
    return httpx.create_ssl_context()


def client(proxy: str | None = None) -> httpx.AsyncClient:
    """For servers that the operator chose: models, search and speech."""
    return httpx.AsyncClient(limits=_LIMITS, timeout=httpx.Timeout(30, connect=10), proxy=proxy, verify=tls())
