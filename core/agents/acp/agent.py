"""Carries a main conversation's turn out with an outside agent."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from pydantic import ValidationError

from core.agents.acp import prompts
from core.agents.acp.asking import AgentRequests
from core.agents.acp.connection import AgentError, AgentFault
from core.agents.acp.content import AgentFile, Courier, in_words
from core.agents.acp.late import LateWords
from core.agents.acp.mirror import PROVIDER, TurnMirror
from core.agents.acp.news import SessionNews, shown_options, usual_mode
from core.agents.acp.pool import AgentPool
from core.agents.acp.process import AgentLaunch, AgentProcess
from core.agents.acp.programs import AgentProgram
from core.agents.acp.prompting import GaveWay, PromptRun
from core.agents.acp.tool_server import ToolServer
from core.agents.acp.wire import Json, ListedSession
from core.agents.builtin import notes
from core.agents.builtin.profile import Profiles
from core.engine.agent import TurnFailed, TurnHandle
from core.engine.ports import Notice
from core.engine.turn_parts import TurnState
from core.host.belongings import Circumstances
from core.model.types import Reply
from core.store.agents import AgentSession
from core.store.events import Entry, Told
from core.store.transaction import Tx
from core.support.clock import Clock
from core.support.errors import ToolError
from core.support.secrets import Redactor
from core.workspace.workspaces import Workspaces

log = logging.getLogger(__name__)

_CUTS: dict[str, Literal["length", "filter"]] = {
    "max_tokens": "length",
    "max_turn_requests": "length",
    "refusal": "filter",
}
_DETAIL_CHARACTERS = 300
_SANDBOX_NOTE = (
    "[If your sandbox refuses a host, an owner is asked, and you are told. "
    "The command `screenshot URL` photographs a local page.]"
)
_WARY_NOTE = "[This workspace's configuration is not loaded. Read its AGENTS.md or CLAUDE.md, if it has one.]"


@dataclass(frozen=True)
class AcpAgent:
    programs: Callable[[], Mapping[str, AgentProgram]]
    may_address: Callable[[Tx, str, str], bool]
    """This says whether an account's words may reach the agent of a name."""
    pool: AgentPool
    server: ToolServer
    profiles: Profiles
    clock: Clock
    redact: Redactor
    workspaces: Workspaces
    courier: Courier

    async def run(self, turn: TurnHandle) -> None:
        requests = AgentRequests(turn, self.profiles, self.clock, self.redact)
        news = await requests.recover() if turn.resumed else None
        try:
            while True:
                try:
                    name, mirror, reason = await self._attempt(turn, requests, news)
                    break
                except GaveWay:
                    await requests.await_forms()
                    news = await requests.recover()
        except TurnFailed as failure:  # The next turn must inherit neither its request nor its approvals.
            return await turn.finish(failure.notice, crashed=True)
        for question in await turn.calls.awaited():
            await turn.calls.end(turn.calls.ref(question.call))
        if not await mirror.answer(_CUTS.get(reason)):
            await turn.finish(Notice("agent_no_answer", {"agent": name}))

    async def compact(self, turn: TurnHandle) -> bool:
        raise TurnFailed(Notice("agent_cannot", {"agent": (await turn.state()).rights.agent}))

    def release(self, conversation: int) -> None:
        self.pool.release(conversation)

    async def sessions(self, launch: AgentLaunch) -> list[ListedSession] | Notice:
        """Returns the conversations that the agent itself has kept in a workspace, or why it can't."""
        key, launch = object(), replace(launch, circumstances=Circumstances(had_users=True), session="*")
        try:
            async with self.pool.using(key, launch) as process:
                try:
                    await process.start()
                    return await process.sessions()
                except (AgentError, ValidationError) as error:
                    return await _notice(error, process, self.redact)
        finally:
            self.pool.release(key)

    async def _attempt(
        self, turn: TurnHandle, requests: AgentRequests, news: list[str] | None
    ) -> tuple[str, TurnMirror, str]:
        """Runs the turn once in an agent's process.

        `news` is None unless an earlier process was cut off in this turn.
        """
        await turn.check_caps()
        state = await turn.state()
        name = state.rights.agent
        if not (program := self.programs().get(name)):
            raise TurnFailed(Notice("agent_gone", {"agent": name}))
        try:
            circumstances = await self.workspaces.circumstances(state.binding)
        except ToolError as error:
            raise TurnFailed(Notice("agent_refused", {"agent": name, "detail": str(error)})) from None
        earlier = state.conversation.session
        launch = AgentLaunch(name, program, state.binding, circumstances, earlier.id if earlier else "")
        on_full = partial(turn.log.record, notice=Notice("agents_busy"))
        state.progress.requesting(state.turn.steps)
        async with self.pool.using(state.conversation.id, launch, on_full) as process:
            try:
                return name, *await self._prompt(turn, process, requests, news)
            except (AgentError, ValidationError) as error:
                raise TurnFailed(await _notice(error, process, self.redact)) from None

    async def _prompt(
        self, turn: TurnHandle, process: AgentProcess, requests: AgentRequests, news: list[str] | None
    ) -> tuple[TurnMirror, str]:
        session, known = await self._open(turn, process)
        await turn.check_caps()  # Rights may have changed while it waited for its process.
        state = await turn.state()
        blocks, heard = await self._blocks(turn, state, process, session, news, known=known)
        limit = self.profiles.config.max_tool_output_chars
        send = partial(self.courier, state.conversation.id, state.turn)
        earlier, process.late = process.late, LateWords(partial(self._say_late, turn, state))
        if earlier:
            await earlier.finish()
        async with turn.changing(state) as pause:
            mirror = TurnMirror(
                turn, state, self.profiles.served(), process.launch.name, self.redact, limit, send
            )
            changes = SessionNews(turn, process, usual_mode(process, session), self.redact)
            run = PromptRun(turn, process, mirror, changes, requests, pause, heard)
            return mirror, str(await run.run(blocks))

    async def _say_late(self, turn: TurnHandle, state: TurnState, part: str | AgentFile) -> None:
        text = self.redact(in_words(part)).strip()
        await turn.add_late(state.turn, Reply(text=text, provider=PROVIDER, model=state.rights.agent))
        await self.courier(state.conversation.id, state.turn, part)

    async def _open(self, turn: TurnHandle, process: AgentProcess) -> tuple[AgentSession, bool]:
        """Opens the session in the right mode.

        Returns it, and whether the agent has met this conversation before.
        """
        launch, old = process.launch, (await turn.state()).conversation.session or AgentSession()
        # Each workspace has its own store of sessions, and so have users.
        earlier = old.id if (old.workspace, old.owner) == (str(launch.workspace), launch.owner) else ""
        if not process.session:
            await process.start()
            serves = process.capabilities.mcp_capabilities.get("http")
            await process.open(earlier, [await self.server.admit(process)] if serves else [])
        known = process.session == earlier
        await process.set_mode(usual_mode(process, old))
        if model := old.chosen.get("model"):
            with suppress(AgentError):  # It may no longer have that model, and `/status` shows which it uses.
                await process.choose("model", model)

        def revised(current: AgentSession) -> AgentSession:
            return replace(
                current,
                id=process.session,
                workspace=str(launch.workspace),
                owner=launch.owner,
                heard=current.heard if known else 0,
                steers=process.steers,
                options=shown_options(process, self.redact),
            )

        lost = Notice("agent_forgot", {"agent": launch.name}) if earlier and not known else None
        await turn.log.record(notice=lost, agent=launch.name)
        return await turn.steering.join([], revised), known

    async def _blocks(
        self,
        turn: TurnHandle,
        state: TurnState,
        process: AgentProcess,
        session: AgentSession,
        news: list[str] | None,
        *,
        known: bool,
    ) -> tuple[list[Json], int]:
        """Returns the prompt, and the position of the log up to which the agent will then know all."""
        number = state.conversation.id
        entries, told = await turn.log.read(
            lambda tx: (tx.log.latest(number, session.heard, prompts.MOST_ENTRIES), tx.log.last_turn(number))
        )
        commands = session.commands if state.turn.actor.owner and news is None else ()
        if command := prompts.own_command(told, commands):
            alone = sum(entry.event.kind == "told" for entry in entries) == 1
            return [{"type": "text", "text": command}], entries[-1].position if alone else session.heard
        new = not (known and session.heard)
        if await notes.tell_outside_agent(turn, state, new=new):
            entries = await turn.log.read(
                lambda tx: tx.log.latest(number, session.heard, prompts.MOST_ENTRIES)
            )
        note = _SANDBOX_NOTE + process.launch.program.sandbox_note if process.sandboxed else ""
        if process.launch.wary and (process.launch.program.wary_meta or process.launch.program.wary_env):
            note = f"{note} {_WARY_NOTE}".strip()
        allowed = await turn.log.read(partial(self._allowed, entries, process.launch.name))
        messages = prompts.catch_up(allowed, turn.timezone, new=new, note=note)
        if news is not None:
            messages.append(prompts.cut_off(told, await turn.log.history(state), news))
        images = bool(process.capabilities.prompt_capabilities.get("image"))
        return prompts.blocks(messages, images=images), entries[-1].position if entries else session.heard

    def _allowed(self, entries: Sequence[Entry], agent: str, tx: Tx) -> list[Entry]:
        """Leaves out the messages of those who may not address this agent.

        A refused turn leaves its message in the log, as when rights were lost while it waited.
        """
        accounts = {each.account for each in entries if each.account}
        barred = {each for each in accounts if not self.may_address(tx, each, agent)}
        return [each for each in entries if not (isinstance(each.event, Told) and each.account in barred)]


async def failure_of(
    error: AgentError | ValidationError, process: AgentProcess, redact: Redactor
) -> tuple[AgentFault, str]:
    """Returns the fault, and a short line on its cause."""
    fault, detail = (error.fault, error.detail) if isinstance(error, AgentError) else ("garbled", error.title)
    if fault == "died":
        detail = redact(await process.last_words())[-_DETAIL_CHARACTERS:]
    return fault, " ".join(redact(detail).split())[:_DETAIL_CHARACTERS] or "–"


async def _notice(error: AgentError | ValidationError, process: AgentProcess, redact: Redactor) -> Notice:
    fault, detail = await failure_of(error, process, redact)
    log.warning("The agent %s failed (%s)", process.launch.name, fault)
    return Notice(f"agent_{fault}", {"agent": process.launch.name, "detail": detail})
