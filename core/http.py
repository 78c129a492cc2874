"""The one place where the engine's HTTP clients are built, and what their callers share."""

import ssl
from functools import cache
from urllib.request import getproxies

import httpx

from core.transport import AiohttpTransport

_IDLE_SECONDS = 60
"""A connection is kept this long, so that a person's next message needs no new TLS handshake."""
# Proxies use httpx's pool, which slows steeply with queued requests and idle connections: so few of either.
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=20, keepalive_expiry=_IDLE_SECONDS)
_LOOPBACK = ("all://localhost", "all://127.0.0.1", "all://[::1]")

FAILURES = (httpx.HTTPError, httpx.InvalidURL, UnicodeError, OSError)
"""All that a request raises for a bad address, network or server."""


@cache
def tls() -> ssl.SSLContext:
    """Shared, because loading the certificates takes tens of milliseconds."""
    return httpx.create_ssl_context()


def client(proxy: str | None = None) -> httpx.AsyncClient:
    """For servers that the operator chose: models, search and speech."""
    return httpx.AsyncClient(
        # Given a transport, httpx would ignore the environment's proxies.
        transport=None if getproxies() else AiohttpTransport(tls(), _IDLE_SECONDS),
        limits=_LIMITS,
        timeout=httpx.Timeout(30, connect=10),
        verify=tls(),
        proxy=proxy,
        mounts=dict.fromkeys(_LOOPBACK),  # a proxy's loopback is not ours
        event_hooks={"request": [_check_port]},
    )


async def _check_port(request: httpx.Request) -> None:
    if not 0 <= (request.url.port or 0) < 65536:  # httpx would let an OverflowError through
        raise httpx.InvalidURL("the port is out of range")


def bearer(key: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {key.strip()}"} if key.strip() else {}


async def read(response: httpx.Response, limit: int) -> bytes:
    """The start of a streamed body, up to `limit` bytes."""
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) >= limit:
            break
    return bytes(body[:limit])


def address(url: str) -> str:
    """The URL as it may be shown: without a password or a query."""
    scheme, separator, rest = url.partition("://")
    return (scheme + separator + rest.rpartition("@")[2]).partition("?")[0]


def cause(error: Exception) -> str:
    """One of `FAILURES`, in words."""
    if isinstance(error, httpx.TimeoutException):
        return "timed out"
    if isinstance(error, httpx.LocalProtocolError | UnicodeEncodeError):  # their texts quote the header
        return "the key or the address holds a character that can't be sent"
    return str(error) or "the connection broke"


def excerpt(text: str, key: str) -> str:
    """A server's words as one short line, without the key, which some servers repeat."""
    if key := key.strip():
        text = text.replace(key, "[key]")
    line = "".join(filter(str.isprintable, " ".join(text[:2000].split())))
    return line if len(line) <= 300 else line[:299] + "…"
