"""How an adapter's aiohttp session reaches its platform, with or without a proxy."""

import ssl
from functools import cache

import aiohttp
import certifi
from aiohttp_socks import ProxyConnector


@cache
def tls() -> ssl.SSLContext:
    """Trusts certifi beside the system's store and `SSL_CERT_FILE`, since some Pythons come with no store."""
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    return context


def connector(proxy: str | None) -> aiohttp.TCPConnector:
    if proxy and proxy.startswith("socks"):
        return ProxyConnector.from_url(proxy, limit=0, ssl=tls())
    return aiohttp.TCPConnector(limit=0, ssl=tls())


def http_proxy(proxy: str | None) -> str | None:
    """Returns the proxy unless it is SOCKS.

    aiohttp takes an HTTP proxy with each request, and a SOCKS proxy as the connector.
    """
    return None if proxy and proxy.startswith("socks") else proxy
