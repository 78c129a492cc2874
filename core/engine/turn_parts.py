"""The parts of a `TurnHandle`: its log, its tool calls, and the messages that steer it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from core.engine.engine import Engine
from core.engine.history import History
from core.engine.inputs import move_to_log
from core.engine.ports import CallRef, Notice, Rights, TurnProgress
from core.store.agents import AgentSession
from core.store.conversations import Conversation, Input, Turn
from core.store.events import Event, Returned, Told
from core.store.plans import Todo
from core.store.questions import Approval, Item, Question
from core.store.transaction import Tx
from core.workspace.workspaces import Binding

T = TypeVar("T")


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


class TurnPart:
    """Acts for one turn. Each change is one transaction, and raises `TurnOver` after the turn.

    Until a turn first waits for anything, it may have a head start: see `TurnLog.stored`.
    """

    def __init__(self, engine: Engine, conversation: int, number: int) -> None:
        self._engine, self._id, self._number = engine, conversation, number

    async def _work(self, work: Callable[[Tx, Conversation, Turn], T]) -> T:
        return await self._engine.store.run(
            lambda tx: work(tx, *tx.conversations.in_turn(self._id, self._number)), ahead=True
        )


class TurnLog(TurnPart):
    async def history(self, state: TurnState) -> History:
        return await self._engine.histories.of(state.conversation)

    async def read(self, work: Callable[[Tx], T]) -> T:
        """Look at the store, without changing anything. This needs no transaction of its own."""
        return await self._engine.store.read(work, ahead=True)

    async def stored(self) -> None:
        """Waits until the turn's beginning is on disk. Only asking a model may come before that."""
        await self._engine.store.read(lambda _: None)

    async def record(self, *events: Event, notice: Notice | None = None, **fields: object) -> None:
        """Add to the log, tell the person of any `notice`, and set the conversation's `fields`."""
        await self._work(partial(self._record, events, notice, fields))

    async def plan(self, todos: Sequence[Todo]) -> None:
        await self._work(partial(self._engine.listener.planned, todos=todos))

    def _record(
        self,
        events: Sequence[Event],
        notice: Notice | None,
        fields: dict[str, object],
        tx: Tx,
        conversation: Conversation,
        turn: Turn,
    ) -> None:
        if turn.resumes and any(isinstance(event, Returned) for event in events):
            tx.conversations.change(self._id, turn=replace(turn, resumes=0))
        for event in events:
            # What an agent tells itself belongs to no turn, so `/retry` won't send it again.
            tx.log.append(self._id, 0 if isinstance(event, Told) else turn.number, event, turn.actor.account)
        if fields:
            tx.conversations.change(self._id, **fields)
        if notice:
            self._engine.listener.noticed(tx, conversation, turn.origin.language, notice)


class TurnCalls(TurnPart):
    def ref(self, key: str) -> CallRef:
        return CallRef(conversation=self._id, turn=self._number, call=key)

    async def ask(
        self, call: CallRef, items: tuple[Item, ...], wait: float | None, approval: Approval | None = None
    ) -> Question:
        return await self._engine.questions.ask(call, items, wait, approval)

    async def require(self, call: CallRef, approval: Approval, purpose: str) -> None:
        """Waits for an owner's approval, and raises `ToolError` without it."""
        await self._engine.approvals.require(call, approval, purpose)

    async def awaited(self) -> list[Question]:
        """Returns the questions and approvals whose calls have not ended."""
        return await self._engine.store.read(lambda tx: tx.questions.awaited_in(self._id))

    async def record_result(self, call: CallRef, result: Returned) -> None:
        def work(tx: Tx, _: Conversation, turn: Turn) -> None:
            tx.log.append(self._id, turn.number, result, turn.actor.account)
            self._engine.questions.call_ended(tx, call.call)

        await self._work(work)

    async def end(self, call: CallRef) -> Question | None:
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

    def release(self, call: CallRef) -> None:
        """Lets go of the call's command, whose outcome is stored or no longer wanted."""
        self._engine.jobs.call_over(call)


class TurnSteering(TurnPart):
    """An outside agent runs its own steps, and so takes waiting messages in by itself."""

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
