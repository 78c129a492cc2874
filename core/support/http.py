"""The one place where the engine's HTTP clients are built, and what their callers share."""

import ssl
from functools import cache, partial
from urllib.request import getproxies, proxy_bypass

import certifi
import httpx

from core.support.proxies import normalised
from core.support.transport import AiohttpTransport

_IDLE_SECONDS = 60
"""A connection is kept this long, so that a person's next message needs no new TLS handshake."""
_LOOPBACK = ("localhost", "127.0.0.1", "::1")

FAILURES = (httpx.HTTPError, httpx.InvalidURL, UnicodeError, OSError)
"""These are all the errors that a request raises for a bad address, network or server."""


class _Cookies(httpx.Cookies):
    def extract_cookies(self, response: httpx.Response) -> None:
        """Extracts cookies only if any are set.

        httpx would copy each response's headers into an email message, only to find no cookie there.
        """
        if "set-cookie" in response.headers:
            super().extract_cookies(response)


class _Client(httpx.AsyncClient):
    @property  # type: ignore[misc]
    def cookies(self) -> httpx.Cookies:
        return _Cookies(super().cookies.jar)


@cache
def tls() -> ssl.SSLContext:
    """Trusts certifi and the system's store, where a company's own authority lies. Loading them is slow."""
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    return context


def transport(proxy: str | None = None) -> httpx.AsyncBaseTransport:
    return AiohttpTransport(tls, _IDLE_SECONDS, partial(proxy_for, proxy))


def client(proxy: str | None = None) -> httpx.AsyncClient:
    """Build a client for the servers that the operator chose: models, search and speech."""
    return _Client(
        transport=transport(proxy),
        timeout=httpx.Timeout(30, connect=10),
        event_hooks={"request": [_check_port]},
    )


def proxy_for(chosen: str | None, url: httpx.URL) -> str | None:
    """Returns the proxy for an address, if any.

    The operator's choice comes before the environment's. Raises `httpx.ProxyError` if it is unusable.
    """
    if url.host in _LOOPBACK:  # A proxy would take this address for its own machine.
        return None
    if chosen:
        return _usable(chosen, "the proxy setting")
    proxies = getproxies()
    kind = url.scheme if proxies.get(url.scheme) else "all"
    found = proxies.get(kind, "").strip()
    if not found or proxy_bypass(url.netloc.decode()):
        return None
    return _usable(found if "://" in found else f"http://{found}", f"{kind.upper()}_PROXY")


def _usable(proxy: str, origin: str) -> str:
    try:
        return normalised(proxy)
    except ValueError as error:
        raise httpx.ProxyError(f"the proxy in {origin} can't be used. {error}") from None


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
