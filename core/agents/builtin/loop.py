"""The loop that carries out one turn. All that it needs is stored, so any step can follow a restart."""

import asyncio
import json
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from core.agents.builtin import compaction, prompt
from core.agents.builtin.executor import execute
from core.agents.builtin.profile import Profile
from core.engine import approvals
from core.engine.history import History, weigh
from core.engine.ports import Notice, Watcher
from core.model.types import Call, Message, Model, ModelError, OnText, Reply, Request, Usage
from core.store.conversations import Conversation, Turn
from core.store.events import Compacted, Replied, Returned, Told
from core.store.transaction import Tx
from core.tools.tool import Context, TurnOver

if TYPE_CHECKING:
    from core.engine.engine import Engine

log = logging.getLogger(__name__)

T = TypeVar("T")

MAX_RESUMES = 4
MAX_CALLS = 32
_MAX_OVERFLOWS = 3
_BILLED_FAULTS = ("stalled", "garbled")


class _Halt(Exception):
    def __init__(self, kind: str, **details: object) -> None:
        self.notice = Notice(kind, details)


@dataclass(frozen=True, slots=True)
class _State:
    conversation: Conversation
    turn: Turn
    profile: Profile
    watcher: Watcher


class TurnRunner:
    def __init__(self, engine: "Engine", conversation: int, number: int) -> None:
        self._engine = engine
        self._id = conversation
        self._number = number
        self._failed: set[str] = set()
        self._blind: set[str] = set()
        self._overflows = 0
        self._counted: int | None = None
        """How much of the history, in estimated tokens, `Conversation.context` covers."""

    async def run(self, resume_in: float | None) -> None:
        with suppress(TurnOver):
            try:
                if resume_in is not None:
                    await self._resume(resume_in)
                await self._steps()
                return
            except _Halt as halt:
                notice = halt.notice
            except ModelError as error:
                log.warning("A turn failed: %s", error)
                notice = Notice(f"model_{error.fault}", {"model": error.model.name, "detail": error.detail})
            except TurnOver:
                raise
            except Exception as error:
                log.exception("A turn failed unexpectedly")
                notice = Notice("broken", {"error": type(error).__name__})
            await self._work(partial(self._end, notice))

    async def _steps(self) -> None:
        engine = self._engine
        state = await self._work(self._prepare)
        if state.turn.only_compacts:
            compacted = await self._compact(state, await engine.histories.of(state.conversation), squeeze=4)
            raise _Halt("compacted" if compacted else "nothing_to_compact")
        limit = engine.config.temp_timeout if state.conversation.kind == "research" else None
        try:
            async with engine.clock.deadline(limit and engine.clock.now() + limit):
                state = await self._brief(state)
                while await self._step(state):
                    state = await self._work(self._prepare)
        except TimeoutError:
            raise _Halt("timed_out", seconds=f"{limit:g}") from None

    async def _step(self, state: _State) -> bool:
        """False once the turn has its answer."""
        history = await self._engine.histories.of(state.conversation)
        model = self._model(state)
        unseen = history.tokens - (history.tokens if self._counted is None else self._counted)
        size = max(history.tokens, state.conversation.context + unseen)
        try:
            if compaction.due(history, size, model.window) and await self._compact(state, history):
                return True
            reply = await self._request(state, history, model)
        except ModelError as error:
            await self._adapt(state, history, error)
            return True
        self._counted, self._overflows = history.tokens + reply.usage.output, 0
        await self._work(partial(self._record, model, reply))
        if reply.calls:
            await self._call_tools(state, resumed=False)
        return bool(reply.calls)

    def _model(self, state: _State) -> Model:
        models = state.profile.models
        model = next((each for each in models if each.name not in self._failed), models[0])
        return replace(model, vision=False) if model.name in self._blind else model

    async def _request(self, state: _State, history: History, model: Model) -> Reply:
        engine, conversation = self._engine, state.conversation
        tools = state.profile.offered if conversation.toolless != model.name else ()
        system = prompt.system(conversation, state.profile, engine.config, tools=bool(tools))
        on_text = state.watcher.requesting(state.turn.steps)
        return await self._complete(state, Request(model, system, history.messages, tools), on_text)

    async def _complete(self, state: _State, request: Request, on_text: OnText | None = None) -> Reply:
        """A provider bills for a request that it has read, though no reply comes to say how much."""
        try:
            return await self._engine.completer.complete(request, on_text)
        except (asyncio.CancelledError, ModelError) as error:
            if not isinstance(error, ModelError) or error.fault in _BILLED_FAULTS:
                charge = partial(self._charge, request.model, _estimate(request))
                # Neither awaited nor `_work`: the task may be cancelled, and the turn over.
                self._engine.store.run(lambda tx: charge(tx, state.conversation, state.turn))
            raise

    async def _adapt(self, state: _State, history: History, error: ModelError) -> None:
        """Change something so that the next request may work, or else raise the error."""
        name = error.model.name
        if error.fault == "overflow":
            self._overflows += 1
            if self._overflows > _MAX_OVERFLOWS or not await self._compact(
                state, history, 2**self._overflows
            ):
                raise error
        elif error.fault == "no_tools" and state.conversation.toolless != name:
            await self._work(partial(self._go_toolless, name))
        elif error.fault == "no_images" and name not in self._blind:
            self._blind.add(name)
            await self._work(partial(self._tell, Notice("no_images", {"model": name})))
        else:
            self._failed.add(name)
            if (following := self._model(state).name) in self._failed:
                raise error
            details = {"model": name, "detail": error.detail, "following": following}
            await self._work(partial(self._tell, Notice("fallback", details)))

    async def _compact(self, state: _State, history: History, squeeze: int = 1) -> bool:
        """`squeeze` is for when the window has proved smaller than the settings say, or a person asks."""
        model = self._model(state)
        room = model.window if squeeze == 1 else min(model.window, history.tokens) * 2 // squeeze

        async def ask(system: str, message: Message) -> Reply:
            await self._work(self._admit)
            reply = await self._complete(state, Request(model, system, [message]))
            await self._work(partial(self._charge, model, reply.usage))
            return reply

        if compacted := await compaction.compact(history, model.window, room // 5, ask):
            await self._work(partial(self._record_summary, compacted))
            self._counted = None
        return bool(compacted)

    async def _call_tools(self, state: _State, *, resumed: bool) -> None:
        history = await self._engine.histories.of(state.conversation)
        if calls := history.calls_out:
            state.watcher.calling(calls)
        async with asyncio.TaskGroup() as group:
            for index, call in enumerate(calls):
                group.create_task(self._call(call, f"{history.step}:{call.id}", index, resumed))
        if state.turn.resumes and not resumed:
            await self._work(partial(self._count_resumes, 0))

    async def _call(self, call: Call, key: str, index: int, resumed: bool) -> None:
        with suppress(TurnOver):
            state = await self._work(self._state)
            tool = state.profile.tools.get(call.name)
            workspace, model = state.profile.workspace, self._model(state)
            context = Context(
                conversation=self._id,
                turn=self._number,
                call=key,
                workspace=workspace,
                model=model,
                account=state.turn.actor.account,
                owner=state.turn.actor.owner,
            )
            risky = resumed and not (tool and tool.repeatable)
            if index >= MAX_CALLS:
                result = Returned(call.id, f"Error: not run. Make at most {MAX_CALLS} calls in one step.")
            elif risky and (outcome := await approvals.after_crash(self._engine, context)):
                result = Returned(call.id, outcome)
            else:
                limit = self._engine.config.max_tool_output_chars
                result = await execute(
                    call, state.profile, context, self._engine.clock, self._engine.redact, limit
                )
            await self._work(partial(self._record_result, key, result))

    async def _resume(self, delay: float) -> None:
        if delay:
            await self._engine.clock.sleep(delay)
        state = await self._work(self._state)
        if not await self._work(lambda tx, conversation, _: self._engine.questions.blocked(tx, conversation)):
            if state.turn.resumes >= MAX_RESUMES:
                raise _Halt("set_aside")
            await self._work(partial(self._count_resumes, state.turn.resumes + 1))
        await self._call_tools(state, resumed=True)

    async def _brief(self, state: _State) -> _State:
        engine, conversation = self._engine, state.conversation
        if conversation.kind == "research":
            return state
        briefing = engine.redact(await prompt.briefing(state.profile.workspace, engine.config.skills_dir))
        # With no context measured, as after an undo, the latest news may be gone from the history.
        if briefing == conversation.briefed and (conversation.context or briefing == conversation.briefing):
            return state
        await self._work(partial(self._record_briefing, briefing))
        return await self._work(self._state)

    async def _work(self, work: Callable[[Tx, Conversation, Turn], T]) -> T:
        """One transaction, if this turn is still the conversation's own. Each method below is such work."""
        return await self._engine.store.run(
            lambda tx: work(tx, *self._engine.current(tx, self._id, self._number))
        )

    def _state(self, tx: Tx, conversation: Conversation, turn: Turn) -> _State:
        profile = self._engine.profile(tx, conversation, turn.actor)
        return _State(conversation, turn, profile, self._engine.listener.watcher(tx, conversation, turn))

    def _admit(self, tx: Tx, conversation: Conversation, turn: Turn) -> None:
        if refusal := self._engine.policy.refusal(tx, turn.actor):
            raise _Halt(refusal.kind, **refusal.details)

    def _prepare(self, tx: Tx, conversation: Conversation, turn: Turn) -> _State:
        self._admit(tx, conversation, turn)
        if turn.steps >= self._engine.config.max_steps:
            raise _Halt("out_of_steps", steps=turn.steps)
        if not turn.only_compacts:
            self._engine.steer(tx, conversation, turn)
        return self._state(tx, conversation, turn)

    def _record(self, model: Model, reply: Reply, tx: Tx, conversation: Conversation, turn: Turn) -> None:
        tx.log.append(self._id, turn.number, Replied(reply))
        self._engine.listener.replied(tx, conversation, turn, reply)
        self._charge(model, reply.usage, tx, conversation, turn)
        context = reply.usage.input + reply.usage.output
        tx.conversations.change(self._id, context=context, turn=replace(turn, steps=turn.steps + 1))
        if not reply.calls:
            notice = Notice(f"cut_by_{reply.cut}") if reply.cut else None
            self._engine.finish(tx, conversation, notice, answer=reply.text)

    def _record_result(self, key: str, result: Returned, tx: Tx, _: Conversation, turn: Turn) -> None:
        tx.log.append(self._id, turn.number, result)
        self._engine.questions.call_ended(tx, key)

    def _record_summary(self, compacted: Compacted, tx: Tx, conversation: Conversation, turn: Turn) -> None:
        tx.log.append(self._id, turn.number, compacted)
        tx.conversations.change(self._id, briefing=conversation.briefed, context=0, keeps_prefix=False)
        if conversation.kind in ("main", "side") and not turn.only_compacts:
            self._tell(Notice("compacted"), tx, conversation, turn)

    def _record_briefing(self, briefing: str, tx: Tx, conversation: Conversation, turn: Turn) -> None:
        tx.conversations.change(self._id, briefed=briefing)
        if not conversation.context:  # else a new system prompt would cost the provider's cache
            tx.conversations.change(self._id, briefing=briefing)
        if conversation.context or conversation.briefed != conversation.briefing:  # older news must yield
            news = f"[The workspace's instructions and skills are now:]\n{briefing or 'None.'}"
            tx.log.append(self._id, 0, Told(news))  # in no turn, so that a retry doesn't repeat it

    def _charge(self, model: Model, usage: Usage, tx: Tx, conversation: Conversation, turn: Turn) -> None:
        if kept := tx.conversations.find(self._id):
            old = kept.usage
            total = Usage(
                old.input + usage.input,
                old.cached + usage.cached,
                old.output + usage.output,
                old.cache_written + usage.cache_written,
            )
            tx.conversations.change(self._id, usage=total)
        self._engine.policy.charge(tx, conversation, turn, model, usage)

    def _go_toolless(self, model: str, tx: Tx, conversation: Conversation, turn: Turn) -> None:
        tx.conversations.change(self._id, toolless=model)
        self._tell(Notice("no_tools", {"model": model}), tx, conversation, turn)

    def _count_resumes(self, resumes: int, tx: Tx, _: Conversation, turn: Turn) -> None:
        tx.conversations.change(self._id, turn=replace(turn, resumes=resumes))

    def _tell(self, notice: Notice, tx: Tx, conversation: Conversation, turn: Turn) -> None:
        self._engine.listener.noticed(tx, conversation, turn.origin.language, notice)

    def _end(self, notice: Notice, tx: Tx, conversation: Conversation, _: Turn) -> None:
        crashed = notice.kind in ("set_aside", "broken", "timed_out")
        self._engine.finish(tx, conversation, notice, interruption="crash" if crashed else None)


def _estimate(request: Request) -> Usage:
    tools = json.dumps([(tool.name, tool.description, tool.parameters) for tool in request.tools])
    preamble = Message(role="user", text=request.system + tools)
    return Usage(input=sum(map(weigh, (preamble, *request.messages))))
