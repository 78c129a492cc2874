"""Connects to one MCP server, over stdio or HTTP."""

import asyncio
import importlib
import os
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING, Any

from core.support.clock import Clock
from core.tools.mcp.server import McpError, McpServer

if TYPE_CHECKING:
    from mcp import Client

    from core.tools.mcp.oauth import Login

ANSWER_SECONDS = 60
"""This is long, because `npx` and `uvx` download a server when they first start it."""


class _Clues(asyncio.Protocol):
    """Keeps what the SDK's errors leave out: a child's last words, or an HTTP status."""

    text = ""

    def data_received(self, data: bytes) -> None:
        self.text = (self.text + data.decode(errors="replace"))[-8000:]

    def note(self, text: str) -> None:
        self.text = text


async def login_for(server: McpServer, on_secrets: Callable[[list[str]], None]) -> "Login | None":
    """Returns a server's OAuth login, if it can have one.

    A server that is given an `Authorization` header is never signed in to.
    """
    if (
        server.fault
        or not (server.url and server.logins)
        or "authorization" in map(str.lower, server.headers)
    ):
        return None
    await asyncio.to_thread(importlib.import_module, "core.tools.mcp.oauth")
    from core.tools.mcp.oauth import Login

    return Login(server, server.logins, on_secrets)


@asynccontextmanager
async def connect(server: McpServer, clock: Clock, login: "Login | None" = None) -> AsyncIterator["Client"]:
    """Connects to a server. Any failure, also one inside the block, comes out as `McpError`."""
    if server.fault:
        raise McpError(server.fault)
    await asyncio.to_thread(importlib.import_module, "core.tools.mcp.mending")  # This takes most of a second.
    from mcp import Client

    from core.tools.mcp.mending import mend

    clues = _Clues()
    try:
        async with AsyncExitStack() as stack:
            transport = await (
                _over_http(server, clues, stack, login) if server.url else _over_stdio(server, clues, stack)
            )
            client = Client(transport, cache=None, validate_tool_results=False, middleware=[mend])
            async with clock.deadline(clock.now() + ANSWER_SECONDS):
                await stack.enter_async_context(client)
            yield client
    except Exception as error:
        if login and (refused := sign_in_error(error)):
            raise refused from None
        why, said = server.redact(cause(error))[:300], " ".join(server.redact(clues.text).split())[-300:]
        raise McpError(f"{why}; it said: {said}" if said else why) from None


async def _over_stdio(server: McpServer, clues: _Clues, stack: AsyncExitStack) -> Any:
    from mcp.client.stdio import StdioServerParameters, stdio_client

    ours, theirs = os.pipe()
    errors = stack.enter_context(os.fdopen(theirs, "w"))
    pipe, _ = await asyncio.get_running_loop().connect_read_pipe(lambda: clues, os.fdopen(ours, "rb"))
    stack.callback(pipe.close)
    # To `env` the SDK adds only HOME, PATH and the like.
    parameters = StdioServerParameters(
        command=server.command or "", args=list(server.args), env=dict(server.env), cwd=server.cwd
    )
    return stdio_client(parameters, errors)


async def _over_http(server: McpServer, clues: _Clues, stack: AsyncExitStack, login: "Login | None") -> Any:
    from mcp.client.streamable_http import streamable_http_client

    from core.tools.mcp.http import sdk_client

    auth = login.auth if login else None
    http = await stack.enter_async_context(await asyncio.to_thread(sdk_client, server, clues.note, auth))
    # An image comes as one event, so the default limit on those is too low.
    return streamable_http_client(server.url or "", http_client=http, max_sse_event_size=50_000_000)


def sign_in_error(error: BaseException) -> McpError | None:
    from mcp.client.oauth import AuthorizationRequiredError

    if not isinstance(error := _first(error), AuthorizationRequiredError):
        return None
    refused = McpError("it wants a sign-in, which an owner begins from /status, or else a key in its headers")
    refused.refusal = error
    return refused


def _first(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def cause(error: BaseException) -> str:
    error = _first(error)
    if isinstance(error, TimeoutError):
        return f"no answer within {ANSWER_SECONDS} s"
    details = getattr(error, "data", None)  # A server often gives only "Invalid params" as its message.
    return (str(error) or type(error).__name__) + (f" ({details})" if details else "")
