"""One running outside agent, and its session."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from core.agents.acp import unasked, wire
from core.agents.acp.connection import LINE_BYTES, AgentConnection, AgentError
from core.agents.acp.late import LateWords
from core.agents.acp.programs import AgentProgram
from core.agents.acp.usage import Estimate
from core.agents.acp.wire import Json
from core.host.belongings import Circumstances, look_over
from core.host.errors import ProgramMissing
from core.host.policy import Command, Program
from core.host.sandbox import seeds
from core.store.agents import AgentOption
from core.support.clock import Clock, Moment
from core.support.errors import ToolError
from core.support.secrets import Redactor
from core.workspace.protocols import Process
from core.workspace.workspaces import Binding, Workspaces

START_SECONDS = 90
_LAST_WORDS_SECONDS = 1
_MOST_OFFERED = 200
_MOST_PAGES = 200
_NEVER_OFFERED = ("login", "logout")
_STREAMED = ("agent_message_chunk", "agent_thought_chunk", "user_message_chunk")
_HELLO = {
    "protocolVersion": wire.VERSION,
    "clientCapabilities": {"elicitation": {"form": {}}},
    "clientInfo": {"name": "sidegate", "version": "1"},
}


@dataclass(frozen=True, slots=True)
class AgentLaunch:
    """A process serves only the turns that would start it in just this way."""

    name: str
    program: AgentProgram
    binding: Binding
    circumstances: Circumstances = field(default_factory=Circumstances)
    session: str = field(default="", compare=False)
    """This session is fetched from the operator's desk if it is there. `*` fetches some to list."""

    @property
    def wary(self) -> bool:
        """Whether the workspace's configuration could be a user's."""
        return not self.owner or self.binding.open_to_users or self.circumstances.had_users

    @property
    def workspace(self) -> Path:
        return self.binding.id.path

    @property
    def owner(self) -> bool:
        return self.binding.owner


class SessionListener(Protocol):
    async def update(self, update: Json) -> None: ...

    async def serve(self, method: str, params: Json) -> Json | None: ...

    def spare_at(self) -> Moment:
        """Returns when its wait for a person lets it give way, which is never while it works."""

    def give_way(self) -> None:
        """Leave the process to be ended, since another turn needs its room."""


class AgentProcess:
    def __init__(self, launch: AgentLaunch, workspaces: Workspaces, clock: Clock, redact: Redactor) -> None:
        self.launch, self._redact = launch, redact
        self.session = ""
        self.listener: SessionListener | None = None
        """Between turns there is none. Updates then go to `late`, and requests are refused."""
        self.late: LateWords | None = None
        self.options: dict[str, AgentOption] = {}
        self.commands: tuple[str, ...] = ()
        self.sandboxed = True
        home = f"{launch.name} desk" if launch.session == "*" else launch.name
        self.workspace, self._clock = workspaces.open(replace(launch.binding, program=home)), clock
        self._process: Process | None = None
        self._connection: AgentConnection | None = None
        self._watched: Program | None = None
        self._streaming = False
        self.estimate = Estimate()

    @property
    def connection(self) -> AgentConnection:
        assert self._connection
        return self._connection

    @property
    def alive(self) -> bool:
        return bool(self._connection and not self._connection.failure)

    async def start(self) -> None:
        """Starts the process and greets it. The caller must `close` it, also if this fails."""
        self._process = await self._spawn()
        streams = await self._process.stdio(LINE_BYTES)
        self._connection = AgentConnection(streams, self._notified, self._asked, self._before)
        hello = wire.Initialized.model_validate(await self._request("initialize", _HELLO))
        if hello.protocol_version != wire.VERSION:
            raise AgentError("garbled", f"protocol version {hello.protocol_version}")
        self.capabilities = hello.agent_capabilities
        self.steers = bool((hello.meta or {}).get("steering"))

    async def open(self, earlier: str, servers: Sequence[Json]) -> None:
        """Take up the earlier session, or else begin a new one."""
        can, launch = self.capabilities, self.launch
        params: Json = {"cwd": str(self.workspace.path), "mcpServers": servers}
        if launch.program.wary_meta and launch.wary:
            params["_meta"] = launch.program.wary_meta
        if earlier and (can.has("resume") or can.load_session):
            method = "session/resume" if can.has("resume") else "session/load"
            try:
                return self._opened(await self._request(method, params | {"sessionId": earlier}), earlier)
            except AgentError as error:
                if error.fault != "refused":
                    raise
        self._opened(await self._request("session/new", params), "")

    async def choose(self, category: str, value: str) -> None:
        """Set its `model` or its `mode`. It may have changed that by itself, so this always asks."""
        if not (option := self.options.get(category)):
            raise AgentError("refused", value)
        method, params = "session/set_config_option", {"configId": option.id, "value": value}
        if not option.id:
            method, params = f"session/set_{category}", {f"{category}Id": value}
        await self._request(method, {"sessionId": self.session, **params})
        self.options[category] = AgentOption(option.id, value, option.values)

    async def set_mode(self, mode: str) -> None:
        """Sets the agent's mode, or raises.

        An agent that won't take the mode must not run, since its default may be never to ask.
        """
        try:
            if mode:
                await self.choose("mode", mode)
        except AgentError as error:
            raise (AgentError("mode", mode) if error.fault == "refused" else error) from None

    async def sessions(self) -> list[wire.ListedSession]:
        """Returns its conversations in the workspace, the latest first."""
        if not self.capabilities.has("list"):
            return []
        folder = str(self.workspace.path)
        params, here = {"cwd": folder}, dict[str, wire.ListedSession]()
        for _ in range(_MOST_PAGES):  # Codex filters each page by folder, so an empty one is not the end.
            page = wire.SessionList.model_validate(await self._request("session/list", params))
            here |= {each.session_id: each for each in page.sessions if each.cwd == folder}
            if not page.next_cursor or page.next_cursor == params.get("cursor"):
                break
            params["cursor"] = page.next_cursor
        return sorted(here.values(), key=lambda each: each.updated_at or "", reverse=True)

    async def expose(self, port: int) -> int:
        """Returns the port on which the agent reaches this one of the gateway's."""
        assert self._process
        try:
            return await self._process.expose(port)
        except ToolError:
            raise AgentError("died") from None

    async def look_over(self) -> None:
        """Ends it if a mask has come off. With no sandbox, this learns the tokens that it has refreshed."""
        if not (self._watched and self._process):
            return
        try:
            self._redact.add_keys(await self.workspace.call(look_over, self._watched))
        except ToolError as error:
            self.connection.fail(AgentError("refused", str(error)))
            await self._process.kill()

    async def _before(self, message: wire.RpcMessage) -> None:
        """Looks it over before anything that it says is used. It learns no token while its words stream."""
        update = (message.params or {}).get("update")
        if isinstance(update, dict) and self.session:
            self.estimate.heard(update)
        streams = isinstance(update, dict) and update.get("sessionUpdate") in _STREAMED
        if not (streams and self._streaming):
            await self.look_over()
        self._streaming = streams
        if self.connection.failure:
            raise self.connection.failure

    async def last_words(self) -> str:
        """Returns the end of what a process that has died wrote to standard error."""
        if not self._process:
            return ""
        with suppress(TimeoutError, ToolError):
            await asyncio.wait_for(self._process.wait(), _LAST_WORDS_SECONDS)
        await self.look_over()
        return self._process.output.read()[0].strip()

    async def close(self) -> None:
        self.listener = None
        try:
            if self._process:
                await self._process.kill()
        finally:
            if self._connection:
                await self._connection.close()
            if self.late:
                await self.late.finish()

    async def _spawn(self) -> Process:
        launch, program, workspace = self.launch, self.launch.program, self.workspace
        needs_mounts = launch.wary and program.masked
        try:
            # Without a sandbox, a user's turn would have the operator's home, and so their login.
            if (problem := await workspace.problem()) and not (
                program.unsandboxed and launch.owner and not needs_mounts
            ):
                raise AgentError("no_sandbox", problem)
            self.sandboxed = not problem
            if self.sandboxed:
                caches = unasked.CACHES if launch.binding.origin else {}
                program = replace(program, env={**caches, **program.env, **program.sandbox_env})
            if self.sandboxed and program.home_files:
                await workspace.call(seeds.write, dict(program.home_files))
            hosted = program.for_host(owner=launch.owner, wary=launch.wary, session=launch.session)
            if hosted.masked or not self.sandboxed:
                self._watched = replace(hosted, env={})
            network, keys = await unasked.reach_of(program, workspace, owner=launch.owner)
            command = Command(
                program.command,
                where="bare" if problem else "sandbox",
                network=network,
                program=replace(hosted, keys=keys) if self.sandboxed else hosted,
            )
            return await workspace.start("agent", command)
        except ProgramMissing:
            raise AgentError("missing", program.command) from None
        except ToolError as error:
            raise AgentError("refused", str(error)) from None

    async def _request(self, method: str, params: Json) -> Json:
        try:
            async with self._clock.deadline(self._clock.now() + START_SECONDS):
                return await self.connection.request(method, params)
        except TimeoutError:
            raise AgentError("silent") from None

    def _opened(self, result: Json, session: str) -> None:
        opened = wire.OpenedSession.model_validate(result)
        if not (session := session or opened.session_id):
            raise AgentError("garbled", "no sessionId")
        self.session = session
        self._note_options(opened)

    def _note_options(self, opened: wire.OpenedSession) -> None:
        if (models := opened.models) and models.available_models:
            values = tuple(each.model_id for each in models.available_models)
            self.options["model"] = AgentOption("", models.current_model_id, values[:_MOST_OFFERED])
        if modes := opened.modes:
            values = tuple(each.id for each in modes.available_modes)
            self.options["mode"] = AgentOption("", modes.current_mode_id, values[:_MOST_OFFERED])
        for option in reversed(opened.config_options or ()):
            if option.category in ("model", "mode"):
                values = tuple(each.value for group in option.options for each in group.options or [group])
                current = str(option.current_value)
                self.options[option.category] = AgentOption(option.id, current, values[:_MOST_OFFERED])

    async def _notified(self, method: str, params: Json) -> None:
        if method != "session/update":
            return
        news = wire.SessionNotification.model_validate(params)
        if news.update.get("sessionUpdate") == "available_commands_update":
            names = (each.name for each in wire.CommandsUpdate.model_validate(news.update).available_commands)
            self.commands = tuple(name for name in names if name not in _NEVER_OFFERED)[:_MOST_OFFERED]
        elif news.session_id != self.session:
            return
        elif news.update.get("sessionUpdate") == "config_option_update":
            self._note_options(wire.OpenedSession.model_validate(news.update))
        elif self.listener:
            await self.listener.update(news.update)
        elif self.late:
            self.late.update(news.update)

    async def _asked(self, method: str, params: Json) -> Json | None:
        if self.listener:
            return await self.listener.serve(method, params)
        return {"outcome": {"outcome": "cancelled"}} if method == "session/request_permission" else None
