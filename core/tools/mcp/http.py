"""The MCP SDK takes only an httpx2 client, so this one hands its requests to our own transport.

MCP servers thereby get the same proxies, certificates and error texts as the models do.
"""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager

import httpx
import httpx2

from core.support import http as web
from core.tools.mcp.server import McpServer


def sdk_client(
    server: McpServer, on_status: Callable[[str], None], auth: httpx2.Auth | None
) -> httpx2.AsyncClient:
    """Builds the HTTP client for the SDK.

    `on_status` gets the HTTP status of each failed call, and an empty text for each other one.
    """

    async def note(response: httpx2.Response) -> None:
        if response.request.method == "POST":
            on_status(f"HTTP {response.status_code} {response.reason_phrase}" if response.is_error else "")

    return httpx2.AsyncClient(
        transport=_Bridge(web.transport(server.proxy)),
        headers=server.headers,
        auth=auth,
        timeout=httpx2.Timeout(30, read=None),  # Each request has its own deadline.
        event_hooks={"response": [note]},
    )


def oauth_client(server: McpServer) -> httpx2.AsyncClient:
    """Builds the HTTP client for signing in.

    It has none of the server's headers, since the server chooses where its requests go.
    """
    return httpx2.AsyncClient(transport=_Bridge(web.transport(server.proxy)))


class _Bridge(httpx2.AsyncBaseTransport):
    def __init__(self, transport: httpx.AsyncBaseTransport) -> None:
        self._transport = transport

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        ours = httpx.Request(
            request.method,
            str(request.url),
            headers=request.headers.raw,
            content=await request.aread(),
            extensions={"timeout": request.extensions["timeout"]},
        )
        with _as_httpx2_errors():
            response = await self._transport.handle_async_request(ours)
        return httpx2.Response(
            response.status_code, headers=response.headers.raw, stream=_BridgedBody(response)
        )

    async def aclose(self) -> None:
        await self._transport.aclose()


class _BridgedBody(httpx2.AsyncByteStream):
    def __init__(self, response: httpx.Response) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with _as_httpx2_errors():
            async for chunk in self._response.aiter_raw():
                yield chunk

    async def aclose(self) -> None:
        await self._response.aclose()


@contextmanager
def _as_httpx2_errors() -> Iterator[None]:
    try:
        yield
    except httpx.TransportError as error:  # The two libraries give their errors the same names.
        raise getattr(httpx2, type(error).__name__)(web.cause(error)) from error
