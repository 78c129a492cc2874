"""Which proxy serves an address, and the one spelling of it that every client library takes."""

from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_SOCKS_PORT = 1080
# Desktops export socks://. The aiohttp connector leaves names to a SOCKS5 proxy, which is what socks5h asks.
_SCHEMES = {
    "http": "http",
    "https": "https",
    "socks": "socks5",
    "socks5": "socks5",
    "socks5h": "socks5",
    "socks4": "socks4",
}


def normalised(proxy: str) -> str:
    """Raises a `ValueError` that does not repeat the address, which may hold a password."""
    try:
        parts = urlsplit(proxy)
        scheme, port = _SCHEMES.get(parts.scheme), parts.port
        sound = parts.hostname and port != 0 and proxy.isprintable() and " " not in proxy
    except ValueError:
        scheme, sound = None, False
    if not (scheme and sound):
        starts = "http://, https://, socks5:// or socks4://"
        raise ValueError(f"Should be an address that starts with {starts}, with a valid host and port")
    login, at, host = parts.netloc.rpartition("@")
    usual_port = f":{_SOCKS_PORT}" if port is None and scheme.startswith("socks") else ""
    return f"{scheme}://{login}{at}{host.lower().removesuffix(':')}{usual_port}"


def proxy_for(chosen: str | None, url: httpx.URL) -> str | None:
    """The operator's choice comes before the environment's. Raises `httpx.ProxyError` if it is unusable."""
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
