"""The one place where the engine's HTTP clients are built, and what their callers share."""

import ssl
from functools import cache, partial
from urllib.request import getproxies, proxy_bypass

import httpx

from core.support.transport import AiohttpTransport

_IDLE_SECONDS = 60
"""A connection is kept this long, so that a person's next message needs no new TLS handshake."""
_LOOPBACK = ("localhost", "127.0.0.1", "::1")

FAILURES = (httpx.HTTPError, httpx.InvalidURL, UnicodeError, OSError)
"""All that a request raises for a bad address, network or server."""


@cache
def tls() -> ssl.SSLContext:
    """Shared, because loading the certificates takes tens of milliseconds."""
    return httpx.create_ssl_context()


def client(proxy: str | None = None) -> httpx.AsyncClient:
    """For servers that the operator chose: models, search and speech."""
    return httpx.AsyncClient(
        transport=AiohttpTransport(tls(), _IDLE_SECONDS, partial(_proxy_for, proxy)),
        timeout=httpx.Timeout(30, connect=10),
        event_hooks={"request": [_check_port]},
    )


def _proxy_for(chosen: str | None, url: httpx.URL) -> str | None:
    if url.host in _LOOPBACK:  # a proxy's loopback is not ours
        return None
    if chosen:
        return chosen
    proxies = getproxies()
    found = proxies.get(url.scheme) or proxies.get("all")
    if not found or proxy_bypass(url.netloc.decode()):
        return None
    return found if "://" in found else f"http://{found}"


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
