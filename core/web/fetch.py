"""Downloads a page from an address that the model chose, within bounds."""

import asyncio
import zlib
from collections.abc import Collection
from dataclasses import dataclass

import httpx

from core.support import http as web
from core.support.errors import ToolError
from core.web.addresses import resolve

MAX_BYTES = 16 * 2**20
"""As sent, and again once decompressed."""
MAX_REDIRECTS = 8
SECONDS = 30

_HEADERS = {
    "User-Agent": "Mozilla/5.0 (compatible; Sidegate)",
    "Accept": "text/html,application/xhtml+xml,text/*;q=0.9,*/*;q=0.8",
    "Accept-Encoding": "gzip",
}


@dataclass(frozen=True, slots=True)
class Page:
    url: str
    """After any redirects."""
    content_type: str
    body: bytes


async def fetch(address: str, allowed_hosts: Collection[str]) -> Page:
    address = address.strip().strip("<>\"'")
    try:
        url = httpx.URL(address if "://" in address else f"https://{address}")
        async with asyncio.timeout(SECONDS):
            for _ in range(MAX_REDIRECTS + 1):
                found = await _visit(url, allowed_hosts)
                if isinstance(found, Page):
                    return found
                url = found
    except TimeoutError:
        raise ToolError(f"The page did not arrive within {SECONDS} s. Try another source.") from None
    except (httpx.InvalidURL, ValueError) as error:
        raise ToolError(f"The URL is not valid: {error}. Give a whole http or https URL.") from None
    except web.FAILURES as error:
        raise ToolError(f"Fetching {url.host} failed: {web.cause(error)}. Try another source.") from None
    raise ToolError(f"The page redirects more than {MAX_REDIRECTS} times. Try another source.")


async def _visit(url: httpx.URL, allowed_hosts: Collection[str]) -> Page | httpx.URL:
    """The page, or where it redirects to."""
    if url.scheme not in ("http", "https") or not url.host or not 0 < (url.port or 80) < 65536:
        raise ToolError("Only http and https URLs with a valid host and port can be fetched.")
    addresses = await resolve(url, allowed_hosts)
    # A bare transport has no proxy, cookies or redirects, and its connection serves no other host.
    async with httpx.AsyncHTTPTransport(verify=web.tls()) as transport:
        response = await _connect(transport, url, addresses)
        try:
            if response.has_redirect_location:
                return url.join(response.headers["location"])
            if not response.is_success:
                raise ToolError(
                    f"{url.host} answered HTTP {response.status_code}. Try another URL or source."
                )
            return Page(str(url), response.headers.get("content-type", ""), await _body(response))
        finally:
            await response.aclose()


async def _connect(
    transport: httpx.AsyncHTTPTransport, url: httpx.URL, addresses: list[str]
) -> httpx.Response:
    def request(address: str, patience: float | None) -> httpx.Request:
        return httpx.Request(
            "GET",
            url.copy_with(host=address),
            headers=_HEADERS | {"Host": url.netloc.decode()},
            extensions={"sni_hostname": url.raw_host.decode(), "timeout": {"connect": patience}},
        )

    for address in addresses[:-1]:
        try:
            return await transport.handle_async_request(request(address, 4))
        except (httpx.ConnectError, httpx.ConnectTimeout):
            continue
    return await transport.handle_async_request(request(addresses[-1], None))


async def _body(response: httpx.Response) -> bytes:
    too_large = ToolError(f"The page is over {MAX_BYTES // 2**20} MiB. Try a smaller one.")
    length = response.headers.get("content-length", "")
    if length.isdecimal() and int(length) > MAX_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in response.aiter_raw():  # httpx's own decompression has no bound
        body += chunk
        if len(body) > MAX_BYTES:
            raise too_large
    encoding = response.headers.get("content-encoding", "identity").lower()
    if encoding in ("identity", ""):
        return bytes(body)
    try:
        plain = await asyncio.to_thread(
            zlib.decompressobj(zlib.MAX_WBITS | 32).decompress, body, MAX_BYTES + 1
        )
    except zlib.error:
        raise ToolError(f"The page's {encoding[:20]} encoding can't be read. Try another source.") from None
    if len(plain) > MAX_BYTES:
        raise too_large
    return plain
