"""Spells a proxy's address in the one way that every client library takes."""

from urllib.parse import urlsplit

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
    """Returns a proxy's address in its usual form.

    Its `ValueError` does not repeat the address, which may hold a password.
    """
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
