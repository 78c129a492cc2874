"""Serves what an outside agent asks during a turn: permissions, forms, and Sidegate's own tools."""

import asyncio
import hashlib
import json
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from difflib import unified_diff

from core.agents.acp import forms, wire
from core.agents.acp.connection import is_withdrawal
from core.agents.acp.mirror import as_text, served_tool
from core.agents.acp.process import AgentProcess
from core.agents.acp.tool_server import tool_result
from core.agents.acp.unasked import needs_no_approval
from core.agents.acp.wire import Json, ToolCall
from core.agents.builtin.executor import execute
from core.agents.builtin.profile import Profiles
from core.engine.agent import TurnFailed, TurnHandle
from core.engine.ports import CallRef
from core.engine.questions import answers
from core.engine.transcript import clip
from core.model.types import Call
from core.store.questions import Approval, Question
from core.support.clock import Clock
from core.support.secrets import Redactor
from core.tools.tool import Context, ToolError, TurnOver
from core.workspace.protocols import Workspace

PENDING_AFTER_SECONDS = 45
"""Claude Code and OpenCode give up on an MCP call after a minute."""

_SHOWN_CHARACTERS = 100_000
_COMPARED_LINES = 5000
_COMMAND_KEYS = {"command", "description", "cwd", "workdir", "timeout", "run_in_background"}


@dataclass
class AgentRequests:
    turn: TurnHandle
    profiles: Profiles
    clock: Clock
    redact: Redactor
    passing_on: set[asyncio.Task[object]] = field(default_factory=set)
    """These tasks have taken a person's answer, which is lost unless they get it to the agent."""
    _granted: list[Question] = field(default_factory=list)
    """These approvals were given to a process that was ended before it heard of them."""

    async def await_forms(self) -> None:
        """Waits for the open forms, since an agent that was resumed sooner would only ask again."""
        for question in await self.turn.calls.awaited():
            if not question.approval:
                await self.turn.calls.ask(self.turn.calls.ref(question.call), question.items, None)

    async def recover(self) -> list[str]:
        """Wait for the approvals that an ended process left open, and return what to tell the agent."""
        news, self._granted = [], []
        for question in sorted(await self.turn.calls.awaited(), key=lambda each: bool(each.approval)):
            call = self.turn.calls.ref(question.call)
            if not (approval := question.approval):
                # An answered one stays awaited, so that its answer is kept if this turn fails too.
                if question.state == "open":
                    question = await self.turn.calls.end(call) or question
                asked = json.dumps({each.id: each.text for each in question.items}, ensure_ascii=False)
                named = f"Your question #{question.id}, {asked},"  # A form's number means nothing to it.
                pending = f"{named} is still open. Its answer will come as a message."
                done = f"{named} is {question.state}: {answers(question)}"
                news.append(pending if question.state == "open" else done)
                continue
            try:
                await self.turn.calls.require(call, approval, "")
                self._granted.append(question)
                fate = "it is approved, but has not run. Make exactly that call again."
            except ToolError as refusal:
                fate = str(refusal)
            news.append(f"You asked leave for {json.dumps(approval.command, ensure_ascii=False)}: {fate}")
        return news

    async def permit(self, request: wire.PermissionRequest, call: ToolCall, process: AgentProcess) -> Json:
        """Answers an agent's request for permission, with a card if it needs one.

        An agent's own "always" is never chosen, since Sidegate could neither show nor revoke it.
        """
        state = await self.turn.state()
        allowed, sandboxed = True, process.sandboxed
        is_bounded = sandboxed and not process.launch.program.always_ask
        is_free = is_bounded and needs_no_approval(call, state.rights.tools)
        if not (is_free or served_tool(call, self.profiles.served())):
            workspace = str(state.rights.workspace)
            approval = await asyncio.to_thread(_approval, call, workspace, self.redact, sandboxed=sandboxed)
            given = call.raw_input if isinstance(call.raw_input, dict) else {}
            purpose = " ".join(self.redact(str(given.get("description") or "")).split())[:200]
            allowed = await self._approve(approval, purpose)
        await self.turn.check_caps()  # Rights can be lost in mid-turn, and while a card waits.
        wanted = "allow_once" if allowed else "reject_once"
        if option := next((each for each in request.options if each.kind == wanted), None):
            return {"outcome": {"outcome": "selected", "optionId": option.option_id}}
        return {"outcome": {"outcome": "cancelled"}}

    async def elicit(self, form: wire.Elicitation) -> Json:
        call = self._new_call()
        try:
            async with self._withdrawable(call):
                question = await self.turn.calls.ask(call, forms.items_of(form, self.redact), None)
        except ToolError:
            return {"action": "cancel"}
        self._note_answered()
        await self.turn.calls.end(call)
        return forms.response(form, question, self.redact) if question.blocking else {"action": "cancel"}

    async def call_tool(self, params: Json, workspace: Workspace, is_running: Callable[[], bool]) -> Json:
        name, arguments, ref = str(params.get("name")), params.get("arguments") or {}, self._new_call()
        if name == "ask_user_question" and isinstance(arguments, dict):
            wait = arguments.get("timeout", self.profiles.config.question_wait)
            short = isinstance(wait, int | float) and 0 <= wait < PENDING_AFTER_SECONDS
            arguments["timeout"] = wait if short else PENDING_AFTER_SECONDS
        try:
            await self.turn.check_caps()
            state = await self.turn.state()
            profile = self.profiles.of(state.lineage, state.rights)
            profile = replace(profile, tools={k: v for k, v in profile.tools.items() if v.for_outside_agents})
            context = Context(
                conversation=ref.conversation,
                turn=ref.turn,
                call=ref.call,
                workspace=workspace,
                model=state.rights.models[0],
                account=state.turn.actor.account,
                owner=state.turn.actor.owner,
                tools=profile.tools,
            )
            call, limit = (
                Call(ref.call, name, self.redact(json.dumps(arguments, ensure_ascii=False))),
                self.profiles.config.max_tool_output_chars,
            )
            result = await execute(call, profile, context, self.clock, self.redact, limit)
            await self.turn.calls.end(ref)
        except asyncio.CancelledError:
            if is_running():  # The agent has given the call up, so an answer must reach it as a message.
                with suppress(TurnOver):
                    await self.turn.calls.end(ref)
            raise
        except TurnOver:
            return tool_result("Error: the turn is over.", failed=True)
        except TurnFailed:
            return tool_result("Error: this turn has lost its rights or reached a cap. End it.", failed=True)
        return tool_result(result.text, failed=bool(result.failed))

    async def _approve(self, approval: Approval, purpose: str) -> bool:
        """Gets an approval, and returns whether it was given.

        It is used up on disk before the agent hears of it, so no crash lets it count twice.
        """
        call = self._new_call()
        if granted := next((each for each in self._granted if each.approval == approval), None):
            self._granted.remove(granted)
            call = self.turn.calls.ref(granted.call)
        try:
            async with self._withdrawable(call):
                await self.turn.calls.require(call, approval, purpose)
        except ToolError as refusal:
            self._note_answered()
            question = await self.turn.calls.end(call)
            if question and any(each.custom for each in question.answers):
                await self.turn.steering.tell(
                    f"[About your last request: {refusal}]"
                )  # The protocol has no reasons.
            return False
        self._note_answered()
        await self.turn.calls.end(call)
        return True

    @asynccontextmanager
    async def _withdrawable(self, call: CallRef) -> AsyncIterator[None]:
        try:
            yield
        except asyncio.CancelledError as cancellation:
            if is_withdrawal(cancellation):
                await self.turn.calls.withdraw(call)
            raise

    def _note_answered(self) -> None:
        if task := asyncio.current_task():
            self.passing_on.add(task)
            task.add_done_callback(self.passing_on.discard)

    def _new_call(self) -> CallRef:
        return self.turn.calls.ref(f"acp:{secrets.token_hex(12)}")


def _approval(call: ToolCall, workspace: str, redact: Callable[[str], str], *, sandboxed: bool) -> Approval:
    """Turns an agent's request into an approval.

    It counts as a command only if the card for one would show all that it asks.
    """
    given = call.raw_input if isinstance(call.raw_input, dict) else {}
    folder = redact(str(given.get("cwd") or given.get("workdir") or workspace))
    command = given.get("command") if given else call.title
    if call.kind == "execute" and isinstance(command, str) and given.keys() <= _COMMAND_KEYS:
        return Approval("command" if sandboxed else "unsandboxed", _bounded(redact(command)), folder)
    changes = [_diff(each) for each in call.content or () if each.new_text is not None]
    shown = "\n".join(changes) if call.kind == "edit" and changes else as_text(call.raw_input)
    return Approval("tool", _bounded(redact(shown)), workspace, redact(call.title or call.kind or "?"))


def _bounded(text: str) -> str:
    """Clips a long text and adds its digest, which keeps apart two that differ only in what is left out."""
    if len(text) <= _SHOWN_CHARACTERS:
        return text
    return f"{clip(text, _SHOWN_CHARACTERS)}\n[SHA-256 {hashlib.sha256(text.encode()).hexdigest()}]"


def _diff(change: wire.CallContent) -> str:
    old, new = (change.old_text or "").splitlines(), (change.new_text or "").splitlines()
    if len(old) + len(new) > _COMPARED_LINES:  # Comparing takes quadratic time at worst.
        old = []
    return "\n".join(unified_diff(old, new, change.path, change.path, n=1, lineterm="")) or change.path
