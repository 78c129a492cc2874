"""MCP servers, kept connected, as tools."""

import asyncio
import base64
import hashlib
import importlib
import json
import logging
import os
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from core.files import images
from core.model.types import Image, ToolSpec
from core.support.clock import Clock
from core.support.http import tls
from core.support.secrets import Redactor
from core.tools.tool import Context, Output, Tool, ToolError

if TYPE_CHECKING:
    import httpx2
    from mcp import Client, types

log = logging.getLogger(__name__)

_ANSWER_SECONDS = 60  # `npx` and `uvx` download a server when they first start it
_CHECK_SECONDS = 30
_CALL_SECONDS = 300
_LONGEST_BACKOFF = 120
_TOOLS = 500
_DESCRIPTION_CHARACTERS = 4000
_NAME_CHARACTERS = 64
_IMAGES = 8


@dataclass(frozen=True, slots=True)
class McpServer:
    """Has either a `command` or a `url`."""

    name: str
    command: str | None = None
    args: Sequence[str] = field(default=(), repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    cwd: Path | None = None
    url: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    read_only: bool | tuple[str, ...] = False
    """All its tools, or those named. What a server claims about itself doesn't count."""


class McpError(Exception):
    """Why a server can't be used. Holds none of its secrets."""


class McpServers:
    def __init__(self, servers: Sequence[McpServer], clock: Clock) -> None:
        self._links = [_Link(server, clock) for server in sorted(servers, key=lambda server: server.name)]

    async def run(self) -> None:
        """Keep every server connected, until cancelled."""
        async with asyncio.TaskGroup() as group:
            for link in self._links:
                group.create_task(link.run())
            try:
                await asyncio.Event().wait()
            finally:
                for link in self._links:
                    link.stopping = True

    def tools(self) -> Sequence[Tool]:
        """A dead server's tools stay, so that the providers' prefix caches do too."""
        return [tool for link in self._links for tool in link.tools]

    def problems(self) -> Mapping[str, str]:
        """The cause for each server that is down."""
        return {link.server.name: link.problem for link in self._links if link.problem}


async def probe(server: McpServer) -> int:
    """Connect once and count the tools, or raise `McpError`."""
    clock = Clock()
    async with _connect(server, clock) as client:
        return len(await _list(client, clock))


class _Link:
    """One server's supervisor."""

    def __init__(self, server: McpServer, clock: Clock) -> None:
        self.server = server
        self.tools: list[Tool] = []
        self.problem = ""
        self.stopping = False  # an error in the SDK's clean-up can take the place of a cancellation
        self._clock = clock
        self._client: Client | None = None
        self._calls = 0
        self._suspect = asyncio.Event()

    async def run(self) -> None:
        backoff = 1
        while True:
            try:
                async with _connect(self.server, self._clock) as client:
                    await self._refresh(client)
                    log.info("MCP server %s is connected, with %d tools", self.server.name, len(self.tools))
                    self.problem, backoff = "", 1
                    await self._watch(client)
            except McpError as error:
                if self.stopping:
                    return
                if not self.problem:
                    log.warning("MCP server %s is down, and will be retried: %s", self.server.name, error)
                self.problem = str(error)
            await self._clock.sleep(backoff)
            backoff = min(2 * backoff, _LONGEST_BACKOFF)

    async def _watch(self, client: "Client") -> None:
        """The protocol has no ping. Listing the tools shows that the server lives, and what has changed."""
        self._client = client
        try:
            while True:
                await self._clock.wait(self._suspect, self._clock.now() + _CHECK_SECONDS)
                if not self._calls:  # many servers answer nothing else while they work
                    await self._refresh(client)
        finally:
            self._client = None

    async def _refresh(self, client: "Client") -> None:
        self.tools = [self._offer(listed) for listed in await _list(client, self._clock)]

    def _offer(self, listed: "types.Tool") -> Tool:
        name, marked = _tool_name(self.server.name, listed.name), self.server.read_only
        read_only = marked if isinstance(marked, bool) else listed.name in marked or name in marked
        description = (listed.description or "")[:_DESCRIPTION_CHARACTERS]
        spec = ToolSpec(name, description, {"type": "object", "properties": {}} | listed.input_schema)
        return Tool(spec, partial(self._call, listed.name), read_only, read_only, _CALL_SECONDS)

    async def _call(self, name: str, arguments: dict[str, Any], context: Context) -> Output:
        from mcp.shared.exceptions import ConnectionClosedError

        server = f"The MCP server {self.server.name}"
        if not self._client:
            raise ToolError(f"{server} is down ({self.problem or 'connection lost'}). Try again later.")
        self._calls += 1
        try:
            result = await self._client.call_tool(name, arguments)
        except Exception as error:
            self._suspect.set()
            if isinstance(error, ConnectionClosedError):
                raise ToolError(
                    f"{server} went down. Check if the call took effect before retrying."
                ) from None
            raise ToolError(f"{server} failed the call: {_redactor(self.server)(_cause(error))}") from None
        finally:
            self._calls -= 1
        output = await asyncio.to_thread(_output, result, context.model.vision)
        if result.is_error:
            raise ToolError(output.text)
        return output


class _Clues(asyncio.Protocol):
    """What the SDK's errors leave out: a child's last words, or an HTTP status."""

    text = ""

    def data_received(self, data: bytes) -> None:
        self.text = (self.text + data.decode(errors="replace"))[-8000:]

    async def response_received(self, response: "httpx2.Response") -> None:
        if response.request.method == "POST":
            self.text = f"HTTP {response.status_code} {response.reason_phrase}" if response.is_error else ""


@asynccontextmanager
async def _connect(server: McpServer, clock: Clock) -> AsyncIterator["Client"]:
    """Any failure, also one inside the block, comes out as `McpError`."""
    await asyncio.to_thread(importlib.import_module, "mcp.client.client")  # takes most of a second
    from mcp import Client

    clues = _Clues()
    try:
        async with AsyncExitStack() as stack:
            transport = await (_over_http if server.url else _over_stdio)(server, clues, stack)
            client = Client(transport, cache=None, validate_tool_results=False)
            async with clock.deadline(clock.now() + _ANSWER_SECONDS):
                await stack.enter_async_context(client)
            yield client
    except Exception as error:
        redact = _redactor(server)
        cause, said = redact(_cause(error))[:300], " ".join(redact(clues.text).split())[-300:]
        raise McpError(f"{cause}; it said: {said}" if said else cause) from None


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


async def _over_http(server: McpServer, clues: _Clues, stack: AsyncExitStack) -> Any:
    import httpx2  # the SDK takes no other client
    from mcp.client.streamable_http import streamable_http_client

    def build() -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            headers=server.headers,
            timeout=httpx2.Timeout(30, read=None),  # each request has its own deadline
            verify=tls(),
            event_hooks={"response": [clues.response_received]},
        )

    http = await stack.enter_async_context(await asyncio.to_thread(build))
    # An image comes as one event, so the default limit on those is too low.
    return streamable_http_client(server.url or "", http_client=http, max_sse_event_size=50_000_000)


async def _list(client: "Client", clock: Clock) -> list["types.Tool"]:
    tools: dict[str, types.Tool] = {}
    cursor = None
    async with clock.deadline(clock.now() + _ANSWER_SECONDS):
        while True:
            page = await client.list_tools(cursor=cursor)
            tools |= {tool.name: tool for tool in page.tools}
            if len(tools) > _TOOLS:
                raise McpError(f"it lists over {_TOOLS} tools; set it to offer fewer")
            if not (cursor := page.next_cursor):
                return [tools[name] for name in sorted(tools)]


def _tool_name(server: str, tool: str) -> str:
    """Depends on no other tool, so it stays the same when others come and go."""
    wanted = f"mcp__{server}__{tool}"
    valid = re.sub(r"[^A-Za-z0-9_-]", "_", wanted)
    if valid == wanted and len(valid) <= _NAME_CHARACTERS and "__" not in f"{server}_":
        return valid
    digest = hashlib.sha256(json.dumps([server, tool]).encode()).hexdigest()[:8]
    return f"{valid[: _NAME_CHARACTERS - 9]}_{digest}"


def _output(result: "types.CallToolResult", vision: bool) -> Output:
    from mcp import types

    texts: list[str] = []
    pictures: list[Image] = []
    for block in result.content:
        match block:
            case types.TextContent(text=text):
                texts.append(text)
            case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
                texts.append(text)
            case types.ResourceLink():
                texts.append(f"{block.name}: {block.uri}")
            case types.ImageContent() if vision and len(pictures) < _IMAGES:
                try:
                    pictures.append(images.load(base64.b64decode(block.data)))
                except (ToolError, ValueError) as error:
                    texts.append(f"[An image was left out. {error}]")
            case _:
                texts.append(f"[Left out, since this model can't take it: {block.type}]")
    if not texts and result.structured_content is not None:
        texts.append(json.dumps(result.structured_content, ensure_ascii=False))
    return Output("\n".join(texts) or "[The tool returned no text.]", tuple(pictures))


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return f"no answer within {_ANSWER_SECONDS} s"
    return str(error) or type(error).__name__


def _redactor(server: McpServer) -> Redactor:
    words = [word for value in server.headers.values() for word in value.split()]
    return Redactor([server.url or "", *server.env.values(), *words])
