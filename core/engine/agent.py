"""The seam between the engine, which owns a turn's life, and the agent that carries the turn out."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol, TypeVar

from core.engine.checkpoints import Checkpoints, Pause, author_of
from core.engine.engine import Engine
from core.engine.history import History
from core.engine.inputs import move_to_log
from core.engine.ports import CallRef, Notice, Rights, TurnProgress
from core.model.types import Model, Reply, Usage
from core.store.agents import AgentSession
from core.store.conversations import Conversation, Input, Turn
from core.store.events import Event, Replied, Returned, Told
from core.store.plans import Todo
from core.store.questions import Approval, Item, Question
from core.store.transaction import Tx
from core.workspace.protocols import Workspace
from core.workspace.workspaces import Binding

T = TypeVar("T")


class TurnFailed(Exception):
    """Ends the turn, and tells its person why."""

    def __init__(self, notice: Notice) -> None:
        self.notice = notice


@dataclass(frozen=True, slots=True)
class TurnState:
    """The turn's circumstances at one moment. Rights and modes can change while it runs."""

    conversation: Conversation
    turn: Turn
    lineage: Sequence[Conversation]
    rights: Rights
    progress: TurnProgress

    @property
    def binding(self) -> Binding:
        return self.rights.binding(self.turn.actor, self.lineage)


class TurnHandle:
    """All that an agent may do. Each method is one transaction, and raises `TurnOver` after the turn."""

    def __init__(
        self, engine: Engine, checkpoints: Checkpoints, conversation: int, turn: Turn, *, resumed: bool
    ) -> None:
        self.resumed = resumed
        """An earlier process began this turn, so the log may end with calls that have no result."""
        self.timezone, self.clock = engine.config.timezone, engine.clock
        self._engine, self._checkpoints = engine, checkpoints
        self._id, self._number = conversation, turn.number
        self._may_have_changes = resumed or not turn.by_person
        """A person's turn that only talks never waits for git, even while a job runs."""
        self._has_replied = False

    def call(self, key: str) -> CallRef:
        return CallRef(conversation=self._id, turn=self._number, call=key)

    def workspace(self, state: TurnState) -> Workspace:
        return self._engine.workspaces.open(state.binding)

    async def state(self) -> TurnState:
        return await self._work(self._state)

    async def rights(self) -> Rights:
        def look(tx: Tx) -> Rights:
            conversation, turn = tx.conversations.in_turn(self._id, self._number)
            return self._engine.policy.rights(tx, conversation, turn.actor)

        return await self.read(look)

    async def read(self, work: Callable[[Tx], T]) -> T:
        """Look at the store, without changing anything. This needs no transaction of its own."""
        return await self._engine.store.read(work)

    async def history(self, state: TurnState) -> History:
        return await self._engine.histories.of(state.conversation)

    async def next_step(self) -> TurnState:
        """Check the caps and the limit on steps, and let steering messages into the log."""
        return await self._work(self._next_step)

    async def next_input(self, known: Collection[int]) -> Input:
        """Wait for another input that may steer the turn. It stays waiting until it is given to `join`."""

        def look(tx: Tx) -> Input | None:
            joining = self._engine.inputs.may_join(tx, *tx.conversations.in_turn(self._id, self._number))
            return next((each for each in joining if each.id not in known), None)

        found = await self._engine.store.until(f"input:{self._id}", look)
        assert found
        return found

    async def join(
        self, steered: Sequence[Input], revise: Callable[[AgentSession], AgentSession]
    ) -> AgentSession:
        """Log the inputs that an outside agent has been sent, and revise what is kept of its session."""

        def work(tx: Tx, conversation: Conversation, turn: Turn) -> AgentSession:
            session = revise(conversation.session or AgentSession())
            for each in steered:
                if tx.inputs.find(each.id) == each:  # One that has been edited since must be sent again.
                    move_to_log(tx, each, turn.number)
                    session = replace(session, heard=tx.log.end(self._id))
            tx.conversations.change(self._id, session=session)
            return session

        return await self._work(work)

    async def tell(self, text: str) -> None:
        """Send the agent a message, which steers this turn or else begins the next."""
        wake = self._engine.inputs.wake
        await self._work(lambda tx, _, turn: wake(tx, self._id, text, turn.actor, turn.origin))

    async def plan(self, todos: Sequence[Todo]) -> None:
        await self._work(partial(self._engine.listener.planned, todos=todos))

    async def check_caps(self) -> None:
        await self._work(self._check_caps)

    async def say(self, reply: Reply, model: Model, *, overlaps: bool = False) -> None:
        """Record a reply, show it and charge for it. One with no calls is the answer, and ends the turn."""
        try:
            if self._may_have_changes and not reply.calls:
                await self._checkpoints.count(self._id, self._number)
            await self._work(partial(self._say, reply, model, overlaps))
        finally:
            self._checkpoints.totals.pop(self._id, None)
        self._has_replied = True
        self._may_have_changes = True

    @asynccontextmanager
    async def changing(self, state: TurnState) -> AsyncIterator[Pause]:
        """Whatever may change the workspace runs within this, so that it can be shown and taken back."""
        workspace, self._may_have_changes = state.rights.workspace, True
        async with self._checkpoints.changing(workspace, author_of(state.lineage[-1])) as pause:
            if self._checkpoints.folder(workspace).problem:
                await self._work(
                    lambda tx, conversation, turn: self._checkpoints.warn_once(
                        tx, conversation, workspace, turn.origin.language
                    )
                )
            yield pause

    async def record(self, *events: Event, notice: Notice | None = None, **changes: object) -> None:
        """Add to the log, tell the person of any `notice`, and make any `changes` to the conversation."""
        await self._work(partial(self._record, events, notice, changes))

    async def record_result(self, call: CallRef, result: Returned) -> None:
        def work(tx: Tx, _: Conversation, turn: Turn) -> None:
            tx.log.append(self._id, turn.number, result, turn.actor.account)
            self._engine.questions.call_ended(tx, call.call)

        await self._work(work)

    async def ask(
        self, call: CallRef, items: tuple[Item, ...], wait: float | None, approval: Approval | None = None
    ) -> Question:
        return await self._engine.questions.ask(call, items, wait, approval)

    async def require(self, call: CallRef, approval: Approval, purpose: str) -> None:
        """Raises `ToolError` unless an owner approves."""
        await self._engine.approvals.require(call, approval, purpose)

    async def awaited(self) -> list[Question]:
        """Returns the questions and approvals whose calls have not ended."""
        return await self.read(lambda tx: tx.questions.awaited_in(self._id))

    async def call_ended(self, call: CallRef) -> Question | None:
        """Ends a call that is not in the log under this name, and returns its question."""

        def work(tx: Tx, _: Conversation, __: Turn) -> Question | None:
            self._engine.questions.call_ended(tx, call.call)
            return tx.questions.of_call(call.call)

        return await self._work(work)

    async def withdraw(self, call: CallRef) -> None:
        """Ends a call whose agent no longer wants an answer, and closes its question."""

        def work(tx: Tx, _: Conversation, __: Turn) -> None:
            if question := tx.questions.of_call(call.call):
                self._engine.questions.close(tx, question, "withdrawn")
            self._engine.questions.call_ended(tx, call.call)

        await self._work(work)

    async def outcome_after_crash(self, call: CallRef) -> str | None:
        """Returns the result of a call that is unsafe to repeat, or None if it may begin or be rejoined."""
        if await self._engine.jobs.has_begun(call):
            return None
        return await self._engine.approvals.after_crash(call)

    def call_over(self, call: CallRef) -> None:
        """Lets go of the call's command, whose outcome is stored or no longer wanted."""
        self._engine.jobs.call_over(call)

    def charge(self, state: TurnState, model: Model, usage: Usage) -> asyncio.Future[None]:
        """This alone also works after the turn has ended, and without being awaited."""
        return self._engine.store.run(partial(self._charge, model, usage, state.turn))

    async def finish(self, notice: Notice | None = None, *, crashed: bool = False) -> None:
        """With `crashed`, the calls that are still out get stand-in results."""
        finish = partial(self._engine.finish, notice=notice, interruption="crash" if crashed else None)
        await self._work(lambda tx, conversation, _: finish(tx, conversation))

    async def _work(self, work: Callable[[Tx, Conversation, Turn], T]) -> T:
        return await self._engine.store.run(
            lambda tx: work(tx, *tx.conversations.in_turn(self._id, self._number))
        )

    def _state(self, tx: Tx, conversation: Conversation, turn: Turn) -> TurnState:
        rights = self._engine.policy.rights(tx, conversation, turn.actor)
        progress = self._engine.listener.progress(tx, conversation, turn)
        return TurnState(conversation, turn, tx.conversations.lineage(conversation), rights, progress)

    def _check_caps(self, tx: Tx, conversation: Conversation, turn: Turn) -> None:
        if refusal := self._engine.policy.refusal(tx, turn.actor, conversation):
            raise TurnFailed(refusal)

    def _next_step(self, tx: Tx, conversation: Conversation, turn: Turn) -> TurnState:
        self._check_caps(tx, conversation, turn)
        if turn.steps >= self._engine.config.max_steps:
            raise TurnFailed(Notice("out_of_steps", {"steps": turn.steps}))
        if turn.resumes and self._has_replied:  # It has finished a step, so earlier crashes no longer count.
            tx.conversations.change(self._id, turn=replace(turn, resumes=0))
        self._engine.inputs.steer(tx, conversation, turn)
        return self._state(tx, conversation, turn)

    def _say(
        self, reply: Reply, model: Model, overlaps: bool, tx: Tx, conversation: Conversation, turn: Turn
    ) -> None:
        event = Replied(replace(reply, model=model.name), overlaps)
        tx.log.append(self._id, turn.number, event, turn.actor.account)
        self._engine.listener.replied(tx, conversation, turn, reply)
        self._charge(model, reply.usage, turn, tx)
        context = reply.usage.input + reply.usage.output
        tx.conversations.change(self._id, context=context, turn=replace(turn, steps=turn.steps + 1))
        if not reply.calls:
            notice = Notice(f"cut_by_{reply.cut}", answered=True) if reply.cut else None
            self._engine.finish(tx, conversation, notice, answer=reply.text)

    def _record(
        self,
        events: Sequence[Event],
        notice: Notice | None,
        changes: dict[str, object],
        tx: Tx,
        conversation: Conversation,
        turn: Turn,
    ) -> None:
        if turn.resumes and any(isinstance(event, Returned) for event in events):
            tx.conversations.change(self._id, turn=replace(turn, resumes=0))
        for event in events:
            # What an agent tells itself belongs to no turn, so `/retry` won't send it again.
            tx.log.append(self._id, 0 if isinstance(event, Told) else turn.number, event, turn.actor.account)
        if changes:
            tx.conversations.change(self._id, **changes)
        if notice:
            self._engine.listener.noticed(tx, conversation, turn.origin.language, notice)

    def _charge(self, model: Model, usage: Usage, turn: Turn, tx: Tx) -> None:
        warnings = self._engine.policy.charge(tx, turn.actor, model, usage)
        if conversation := tx.conversations.find(self._id):
            old = conversation.usage
            total = Usage(
                old.input + usage.input,
                old.cached + usage.cached,
                old.output + usage.output,
                old.cache_written + usage.cache_written,
            )
            tx.conversations.change(self._id, usage=total)
            for warning in warnings:
                self._engine.listener.noticed(tx, conversation, turn.origin.language, warning)


class Agent(Protocol):
    """An agent keeps nothing that a turn needs in memory alone, so any step can follow a restart."""

    async def run(self, turn: TurnHandle) -> None:
        """Carry the turn to its answer, or raise `TurnFailed`. A stop cancels the task."""

    async def compact(self, turn: TurnHandle) -> bool:
        """Summarise the older part of the conversation, and return whether there was any."""

    def release(self, conversation: int) -> None:
        """End whatever it keeps running between turns, since the conversation was stopped or erased."""
