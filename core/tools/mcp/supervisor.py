"""Keeps each MCP server connected, and calls its tools."""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from core.model.types import ToolSpec
from core.support.clock import Clock
from core.tools.mcp import resources
from core.tools.mcp.catalogue import McpCatalogue, catalogue, is_read_only, list_tools
from core.tools.mcp.connection import cause, connect, login_for, sign_in_error
from core.tools.mcp.results import output_of
from core.tools.mcp.server import McpError, McpServer
from core.tools.tool import Context, Output, Tool, ToolError
from core.workers.pool import Workers

if TYPE_CHECKING:
    from mcp import Client, types

    from core.tools.mcp.oauth import Login

log = logging.getLogger(__name__)

_CHECK_SECONDS = 30
_CALL_SECONDS = 300
_LONGEST_BACKOFF = 120


@dataclass(frozen=True, slots=True, kw_only=True)
class McpTool(Tool):
    server: str
    """Only those who may use the server of this name are shown the tool."""


class McpServers:
    def __init__(self, servers: Sequence[McpServer], clock: Clock, workers: Workers) -> None:
        self._clock, self._workers = clock, workers
        self.on_secrets: Callable[[list[str]], None] = lambda _: None
        """This is told each token and filled-in value before it is used."""
        self._supervisors: list[_Supervisor] = []
        self._changed = asyncio.Event()
        self.use(servers)

    def use(self, servers: Sequence[McpServer]) -> None:
        """Takes in the servers to run. One whose entry is unchanged stays connected."""
        self._supervisors = [
            next((each for each in self._supervisors if each.server == server), None)
            or _Supervisor(server, self._clock, self._workers, lambda secrets: self.on_secrets(secrets))
            for server in sorted(servers, key=lambda server: server.name)
        ]
        self._changed.set()

    async def run(self) -> None:
        """Keep every server connected, until cancelled."""
        running: dict[_Supervisor, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as group:
            try:
                while True:
                    await self._clock.wait(self._changed, None)
                    for each in running.keys() - set(self._supervisors):
                        each.stopping = True
                        running.pop(each).cancel()
                    for each in set(self._supervisors) - running.keys():
                        running[each] = group.create_task(each.run())
            finally:
                for each in running:
                    each.stopping = True

    def tools(self) -> Sequence[Tool]:
        """Returns every server's tools. A dead server's stay, so that the providers' prefix caches do too."""
        return [tool for each in self._supervisors for tool in each.tools]

    def problems(self) -> Mapping[str, str]:
        """Give the cause for each server that is down."""
        return {each.server.name: each.problem for each in self._supervisors if each.problem}

    def signed_out(self) -> list[str]:
        """Name the servers that want a sign-in."""
        return [each.server.name for each in self._supervisors if each.refusal]

    async def sign_in_link(self, name: str) -> str:
        for each in self._supervisors:
            if each.server.name == name and each.login:
                return await each.login.link(each.refusal)
        raise McpError("it is no longer in the settings")

    async def finish_sign_in(self, address: str) -> str | None:
        """Finishes the sign-in that an address ends, and returns its server's name, if there is one."""
        for each in self._supervisors:
            if (login := await each.prepared()) and await login.finish(address):
                each.signed_in()
                return each.server.name
        return None


async def probe(server: McpServer) -> McpCatalogue:
    """Connect once and list the tools, or raise `McpError`."""
    clock = Clock()
    async with connect(server, clock, await login_for(server, lambda _: None)) as client:
        listed = await list_tools(client, clock)
        return catalogue(server, [*listed, *resources.reader(client, listed)], client.instructions)


class _Supervisor:
    """Keeps one server connected, and its list of tools fresh."""

    def __init__(
        self, server: McpServer, clock: Clock, workers: Workers, on_secrets: Callable[[list[str]], None]
    ) -> None:
        self.server = server
        self.login: Login | None = None
        self.refusal: BaseException | None = None
        self._on_secrets = on_secrets
        self._retry = asyncio.Event()
        self.tools: list[Tool] = []
        self.problem = ""
        self.stopping = False  # An error in the SDK's clean-up can take the place of a cancellation.
        self._clock = clock
        self._workers = workers
        self._client: Client | None = None
        self._calls = 0
        self._added: Sequence[types.Tool] = ()
        self._notes: Sequence[str] = ()
        self._suspect = asyncio.Event()

    async def prepared(self) -> "Login | None":
        self.login = self.login or await login_for(self.server, self._on_secrets)
        return self.login

    def signed_in(self) -> None:
        self.refusal = None
        self._retry.set()

    async def run(self) -> None:
        self._on_secrets(list(self.server.secrets))
        backoff = 1
        while True:
            try:
                async with connect(self.server, self._clock, await self.prepared()) as client:
                    await self._refresh(client)
                    log.info("MCP server %s is connected, with %d tools", self.server.name, len(self.tools))
                    self.problem, self.refusal, backoff = "", None, 1
                    await self._watch(client)
            except McpError as error:
                if self.stopping:
                    return
                if not self.problem:
                    log.warning("MCP server %s is down, and will be retried: %s", self.server.name, error)
                self.problem, self.refusal = str(error), error.refusal
            await self._clock.wait(self._retry, self._clock.now() + backoff)
            backoff = min(2 * backoff, _LONGEST_BACKOFF)

    async def _watch(self, client: "Client") -> None:
        """Lists the tools now and then, which shows that the server lives and what has changed.

        The protocol has no ping.
        """
        self._client = client
        try:
            while True:
                await self._clock.wait(self._suspect, self._clock.now() + _CHECK_SECONDS)
                if not self._calls:  # Many servers answer nothing else while they work.
                    await self._refresh(client)
        finally:
            self._client = None

    async def _refresh(self, client: "Client") -> None:
        listed = await list_tools(client, self._clock)
        self._added = resources.reader(client, listed)
        found = catalogue(self.server, [*listed, *self._added], client.instructions)
        self.tools = [self._tool(name, spec) for name, spec in found.specs.items()]
        for note in found.notes:
            if note not in self._notes:
                log.warning("MCP server %s: %s", self.server.name, note)
        self._notes = found.notes

    def _tool(self, name: str, spec: ToolSpec) -> Tool:
        read_only = is_read_only(self.server, name, spec)
        call = partial(self._call, name)
        return McpTool(
            spec,
            call,
            read_only,
            read_only,
            _CALL_SECONDS,
            changes_files=not read_only,
            server=self.server.name,
        )

    async def _call(self, name: str, arguments: dict[str, Any], context: Context) -> Output:
        from mcp.shared.exceptions import ConnectionClosedError

        server = f"The MCP server {self.server.name}"
        if not self._client:
            raise ToolError(f"{server} is down ({self.problem or 'connection lost'}). Try again later.")
        self._calls += 1
        try:
            if self._added and name == resources.NAME:
                result = await resources.read(self._client, arguments.get("uri"))
            else:
                result = await self._client.call_tool(name, arguments)
        except Exception as error:
            self._suspect.set()
            if self.login and (refused := sign_in_error(error)):  # It may want more scopes for this tool.
                self.refusal = refused.refusal
                raise ToolError(f"{server} refused the call: {refused}.") from None
            if isinstance(error, ConnectionClosedError):
                raise ToolError(
                    f"{server} went down. Check if the call took effect before retrying."
                ) from None
            raise ToolError(f"{server} failed the call: {self.server.redact(cause(error))}") from None
        finally:
            self._calls -= 1
        output = await output_of(result, context, self._workers)
        if result.is_error:
            raise ToolError(output.text)
        return output
