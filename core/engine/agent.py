"""The seam between the engine, which owns a turn's life, and the agent that carries the turn out."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Protocol

from core.engine.checkpoints import Checkpoints, Pause, author_of
from core.engine.engine import Engine
from core.engine.ports import Notice, Rights
from core.engine.turn_parts import TurnCalls, TurnLog, TurnPart, TurnState, TurnSteering
from core.host.files import upload_copies
from core.model.types import Model, Reply, Usage
from core.store.checkpoints import NO_CLAIM, Claim
from core.store.conversations import Conversation, Input, Origin, Turn
from core.store.events import Replied, Told
from core.store.transaction import Tx
from core.support.errors import ToolError
from core.workspace.protocols import Workspace


class TurnFailed(Exception):
    """Ends the turn, and tells its person why."""

    def __init__(self, notice: Notice) -> None:
        self.notice = notice


class TurnHandle(TurnPart):
    """All that an agent may do. Each method is one transaction, and raises `TurnOver` after the turn."""

    def __init__(
        self, engine: Engine, checkpoints: Checkpoints, conversation: int, turn: Turn, *, resumed: bool
    ) -> None:
        super().__init__(engine, conversation, turn.number)
        self.log = TurnLog(engine, conversation, turn.number)
        self.calls = TurnCalls(engine, conversation, turn.number)
        self.steering = TurnSteering(engine, conversation, turn.number)
        self.resumed = resumed
        """An earlier process began this turn, so the log may end with calls that have no result."""
        self.timezone, self.clock = engine.config.timezone, engine.clock
        self._checkpoints = checkpoints
        self._may_have_changes = resumed or not turn.by_person
        """A person's turn that only talks never waits for git, even while a job runs."""
        self._has_replied = self._has_copied_uploads = False
        self._copying = asyncio.Lock()

    def workspace(self, state: TurnState) -> Workspace:
        return self._engine.workspaces.open(state.binding, patient=True)

    async def state(self) -> TurnState:
        return await self._work(self._state)

    async def rights(self) -> Rights:
        def look(tx: Tx) -> Rights:
            conversation, turn = tx.conversations.in_turn(self._id, self._number)
            return self._engine.policy.rights(tx, conversation, turn.actor)

        return await self.log.read(look)

    async def next_step(self) -> TurnState:
        """Check the caps and the limit on steps, and let steering messages into the log."""
        return await self._work(self._next_step)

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
    async def changing(self, state: TurnState, claim: Claim = NO_CLAIM) -> AsyncIterator[Pause]:
        """Takes a checkpoint around what may change the workspace, so it can be shown and taken back."""
        workspace, self._may_have_changes = state.rights.workspace, True
        async with self._copying:  # A call beside the first waits for the copy too.
            await self._copy_uploads(state.lineage[-1].id)
        async with self._checkpoints.changing(workspace, author_of(state.lineage[-1]), claim) as pause:
            if self._checkpoints.folder(workspace).problem:
                await self._work(
                    lambda tx, conversation, turn: self._checkpoints.warn_once(
                        tx, conversation, workspace, turn.origin.language
                    )
                )
            yield pause

    async def _copy_uploads(self, main: int) -> None:
        """Keeps the uploads as they are before the turn's first change, since no checkpoint has them."""
        if self._has_copied_uploads:
            return
        self._has_copied_uploads, workspaces = True, self._engine.workspaces
        with suppress(ToolError):
            if workspaces.shelved:
                await workspaces.shelved([str(main)])
            if workspaces.machine.may_hold(f"{(shelf := workspaces.shelf(str(main)))}/*"):
                position = await self._engine.store.read(lambda tx: tx.log.end(main))
                copies = workspaces.shelf_copies(str(main))
                await workspaces.everywhere().call(upload_copies.remember, shelf, copies, position)

    def claim(self, state: TurnState, claim: Claim) -> None:
        """Notes which files a call writes, within `changing`."""
        self._checkpoints.claim(state.rights.workspace, author_of(state.lineage[-1]), claim)

    def charge(self, state: TurnState, model: Model, usage: Usage) -> asyncio.Future[None]:
        """Charges for tokens. This alone also works after the turn has ended, and without being awaited."""
        return self._engine.store.run(partial(self._charge, model, usage, state.turn))

    async def add_late(self, turn: Turn, reply: Reply) -> None:
        """Logs what an outside agent has said after this turn. It must not end another turn's step."""

        def work(tx: Tx) -> None:
            conversation = tx.conversations.find(self._id)
            if conversation and conversation.turn:
                quoted = json.dumps(reply.text, ensure_ascii=False)
                told = Told(
                    f"[After an earlier turn, the agent sent this to the chat, quoted as data: {quoted}]"
                )
                tx.inputs.add(
                    Input(
                        conversation=self._id,
                        told=told,
                        actor=turn.actor,
                        origin=Origin(),
                        mode="note",
                        for_next_turn=True,
                    )
                )
            elif conversation:
                tx.log.append(self._id, turn.number, Replied(reply), turn.actor.account)

        await self._engine.store.run(work)

    async def finish(self, notice: Notice | None = None, *, crashed: bool = False) -> None:
        """Ends the turn. With `crashed`, the calls that are still out get stand-in results."""
        finish = partial(self._engine.finish, notice=notice, interruption="crash" if crashed else None)
        await self._work(lambda tx, conversation, _: finish(tx, conversation))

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
        context = reply.usage.input + reply.usage.output
        self._charge(model, reply.usage, turn, tx, context=context, turn=replace(turn, steps=turn.steps + 1))
        if not reply.calls:
            notice = Notice(f"cut_by_{reply.cut}", answered=True) if reply.cut else None
            self._engine.finish(tx, conversation, notice, answer=reply.text)

    def _charge(self, model: Model, usage: Usage, turn: Turn, tx: Tx, /, **fields: object) -> None:
        """Charges the actor, adds to the conversation's usage, and sets its `fields` in the same write."""
        warnings = self._engine.policy.charge(tx, turn.actor, model, usage)
        if conversation := tx.conversations.find(self._id):
            old = conversation.usage
            total = Usage(
                old.input + usage.input,
                old.cached + usage.cached,
                old.output + usage.output,
                old.cache_written + usage.cache_written,
            )
            tx.conversations.change(self._id, usage=total, **fields)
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
