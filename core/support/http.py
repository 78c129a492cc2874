"""The one place where the engine's HTTP clients are built, and what their callers share."""

import ssl
from functools import cache, partial

import httpx

from core.support.proxies import proxy_for
from core.support.transport import AiohttpTransport

_IDLE_SECONDS = 60
"""A connection is kept this long, so that a person's next message needs no new TLS handshake."""

FAILURES = (httpx.HTTPError, httpx.InvalidURL, UnicodeError, OSError)
"""These are all the errors that a request raises for a bad address, network or server."""


@cache
def tls() -> ssl.SSLContext:
    """The context is shared, because loading the certificates takes tens of milliseconds."""
    return httpx.create_ssl_context()


def transport(proxy: str | None = None) -> httpx.AsyncBaseTransport:
    return AiohttpTransport(tls(), _IDLE_SECONDS, partial(proxy_for, proxy))


def client(proxy: str | None = None) -> httpx.AsyncClient:
    """Build a client for the servers that the operator chose: models, search and speech."""
    return httpx.AsyncClient(
        transport=transport(proxy),
        timeout=httpx.Timeout(30, connect=10),
        event_hooks={"request": [_check_port]},
    )


async def _check_port(request: httpx.Request) -> None:
    if not 0 <= (request.url.port or 0) < 65536:  # httpx would let an OverflowError through
        raise httpx.InvalidURL("the port is out of range")


def bearer(key: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {key.strip()}"} if key.strip() else {}


async def read(response: httpx.Response, limit: int) -> bytes:
    """Read the start of a streamed body, up to `limit` bytes."""
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) >= limit:
            break
    return bytes(body[:limit])


def address(url: str) -> str:
    """Return the URL as it may be shown: without a password or a query."""
    scheme, separator, rest = url.partition("://")
    return (scheme + separator + rest.rpartition("@")[2]).partition("?")[0]


def cause(error: Exception) -> str:
    """Put one of `FAILURES` into words."""
    if isinstance(error, httpx.TimeoutException):
        return str(error) or "timed out"
    if isinstance(error, httpx.LocalProtocolError | UnicodeEncodeError):  # Their texts quote the header.
        return "the key or the address holds a character that can't be sent"
    return str(error) or "the connection broke"


def excerpt(text: str, key: str) -> str:
    """Shorten a server's words to one line, without the key, which some servers repeat."""
    if key := key.strip():
        text = text.replace(key, "[key]")
    line = "".join(filter(str.isprintable, " ".join(text[:2000].split())))
    return line if len(line) <= 300 else line[:299] + "…"
