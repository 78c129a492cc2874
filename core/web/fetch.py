"""Downloads a page from an address that the model chose, within bounds."""

import asyncio
from collections.abc import Collection

import httpx

from core.support import http as web
from core.support.errors import ToolError
from core.web import links
from core.web.addresses import resolve
from core.web.page import Page, check_size

MAX_REDIRECTS = 8
SECONDS = 30

_HEADERS = {
    "User-Agent": "Mozilla/5.0 (compatible; Sidegate)",
    "Accept": "text/html,application/xhtml+xml,text/*;q=0.9,*/*;q=0.8",
    "Accept-Encoding": "gzip",
}


async def fetch(url: httpx.URL, allowed_hosts: Collection[str], *, fake_ip: bool, only_host: bool) -> Page:
    """Fetches a page, and follows its redirects.

    With `only_host` no redirect leaves the host, since an open one would pass the address's data on.
    """
    try:
        async with asyncio.timeout(SECONDS):
            for _ in range(MAX_REDIRECTS + 1):
                found = await _visit(url, allowed_hosts, fake_ip=fake_ip)
                if isinstance(found, Page):
                    return found
                if only_host and links.host_of(found) != links.host_of(url):
                    target = str(found)[: links.LONGEST]
                    raise ToolError(f"The page redirects to another host. To go on, fetch {target}")
                url = found
    except TimeoutError:
        raise ToolError(f"The page did not arrive within {SECONDS} s. Try another source.") from None
    except (httpx.InvalidURL, ValueError) as error:
        raise ToolError(f"The URL is not valid: {error}. Give a whole http or https URL.") from None
    except web.FAILURES as error:
        raise ToolError(f"Fetching {url.host} failed: {web.cause(error)}. Try another source.") from None
    raise ToolError(f"The page redirects more than {MAX_REDIRECTS} times. Try another source.")


async def _visit(url: httpx.URL, allowed_hosts: Collection[str], *, fake_ip: bool) -> Page | httpx.URL:
    """Makes one request, and returns the page or where it redirects to."""
    links.check(url)
    addresses = await resolve(url, allowed_hosts, fake_ip=fake_ip)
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
            kind, encoding = (response.headers.get(f"content-{each}", "") for each in ("type", "encoding"))
            return Page(str(url), kind, encoding.lower(), await _body(response))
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
    if (length := response.headers.get("content-length", "")).isdecimal():
        check_size(int(length))
    body = bytearray()
    async for chunk in response.aiter_raw():  # httpx's own decompression has no bound
        body += chunk
        check_size(len(body))
    return bytes(body)
