"""Keeps one task for each running turn, in which an agent carries that turn out."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import replace
from functools import partial

from core.engine.agent import Agent, TurnFailed, TurnHandle
from core.engine.checkpoints import Checkpoints
from core.engine.engine import Engine
from core.engine.outages import Outages
from core.engine.ports import Notice
from core.store.conversations import Turn, TurnOver
from core.store.database import NotEnoughDiskSpace
from core.store.events import Returned
from core.store.transaction import Tx

log = logging.getLogger(__name__)

MAX_RESUMES = 4
_MOST_TRIES = 3 * MAX_RESUMES
_SUSPECT_AFTER = 2
_SUSPECT_GAP_SECONDS = 1


class TurnRunner:
    def __init__(self, engine: Engine, agent: Agent, checkpoints: Checkpoints) -> None:
        self._engine = engine
        self._agent = agent
        self._checkpoints = checkpoints
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._ahead: dict[tuple[int, int], asyncio.Task[None]] = {}
        """These began before their turns were on disk. The keys are conversations and turns' numbers."""
        self._suspects = 0
        engine.inputs.on_beginning.append(self._offer_head_start)

    async def run(self) -> None:
        while True:
            change = await self._engine.turn_queue.get()
            if change.turn:
                begun = self._ahead.pop((change.conversation, change.turn.number), None)
                task = begun or self._engine.tasks.start(
                    self._carry_out(change.conversation, change.turn, change.resumed)
                )
                self._tasks[change.conversation] = task
                task.add_done_callback(partial(self._forget, change.conversation))
            else:
                self._agent.release(change.conversation)
                if running := self._tasks.pop(change.conversation, None):
                    running.cancel()

    def _offer_head_start(self, tx: Tx, conversation: int, turn: Turn) -> None:
        """Lets a person's turn ask the model while its message is still on the way to the disk.

        A first turn waits, since a rollback would give its conversation's number to another.
        """

        def start() -> asyncio.Task[None]:
            key = conversation, turn.number
            self._ahead[key] = self._engine.tasks.start(self._carry_out(conversation, turn, resumed=False))
            tx.on_rollback(partial(self._ahead.pop, key))
            tx.on_rollback(partial(self._engine.histories.forget, conversation))
            return self._ahead[key]

        if turn.by_person and turn.number > 1 and conversation not in self._tasks:
            self._engine.store.head_start(start)

    async def _carry_out(self, conversation: int, turn: Turn, resumed: bool) -> None:
        """Runs a turn, which ends in an answer or in a notice that says why not, whatever happens."""
        handle = TurnHandle(self._engine, self._checkpoints, conversation, turn, resumed=resumed)
        with suppress(TurnOver):
            try:
                if resumed and not await self._resume(conversation, turn):
                    await self._keep_outcomes(handle, conversation, turn)
                    await handle.finish(Notice("set_aside", retryable=True), crashed=True)
                elif turn.only_compacts:
                    async with Outages(self._engine, conversation, turn).watched():
                        compacted = await self._agent.compact(handle)
                    await handle.finish(Notice("compacted" if compacted else "nothing_to_compact"))
                else:
                    async with Outages(self._engine, conversation, turn).watched():
                        await self._run_in_time(handle, conversation, turn)
            except TurnFailed as failure:
                await handle.finish(failure.notice)
            except NotEnoughDiskSpace:
                await handle.finish(Notice("no_room"), crashed=True)
            except TurnOver:
                raise
            except Exception as error:
                log.exception("A turn failed unexpectedly")
                await handle.finish(Notice("broken", {"error": type(error).__name__}), crashed=True)

    async def _keep_outcomes(self, handle: TurnHandle, conversation: int, turn: Turn) -> None:
        """Records what a turn's commands did before it is set aside. This too is tried only so often."""
        jobs = self._engine.jobs
        if turn.resumes >= _MOST_TRIES or not await jobs.began_any(conversation, turn.number):
            return
        history = await handle.log.history(await handle.state())
        for call, ref in [
            (each, handle.calls.ref(f"{history.step}:{each.id}")) for each in history.calls_out
        ]:
            if text := await jobs.last_word(ref):
                await handle.calls.record_result(ref, Returned(call.id, text))
            handle.calls.release(ref)

    async def _run_in_time(self, handle: TurnHandle, conversation: int, turn: Turn) -> None:
        if not turn.origin.topic:  # Only research has a topic, and only research has a time limit.
            return await self._agent.run(handle)
        limit = self._engine.config.temp_timeout
        try:
            async with asyncio.timeout(None) as timeout:
                alarm = self._engine.tasks.start(self._time_out(conversation, limit, timeout))
                try:
                    await self._agent.run(handle)
                finally:
                    alarm.cancel()
        except TimeoutError:
            await handle.finish(Notice("timed_out", {"seconds": f"{limit:g}"}), crashed=True)

    async def _time_out(self, conversation: int, limit: float, timeout: asyncio.Timeout) -> None:
        """Ends the turn once its time is up.

        A person may take their time over an approval, so the limit begins anew after each.
        """
        store, clock, counted = self._engine.store, self._engine.clock, 0
        while True:
            await clock.sleep(limit)
            asked = await store.read(lambda tx: tx.questions.count_in(conversation))
            if asked == counted:
                return timeout.reschedule(0)
            counted = await store.until("*", partial(_count_once_closed, conversation)) or 0

    async def _resume(self, conversation_id: int, turn: Turn) -> bool:
        """Counts the crash against the turn, and returns whether it may go on.

        Suspects start one by one, so that only the guilty one is blamed. One that is being set aside waits
        ever longer, so that others' crashes don't use up its tries at recording what its commands did.
        """
        if turn.resumes >= _SUSPECT_AFTER:
            self._suspects += 1
            tries = min(turn.resumes, _MOST_TRIES) - MAX_RESUMES
            await self._engine.clock.sleep(
                self._suspects * _SUSPECT_GAP_SECONDS + (2**tries if tries > 0 else 0)
            )

        def count(tx: Tx) -> bool:
            conversation, current = tx.conversations.in_turn(conversation_id, turn.number)
            if self._engine.questions.blocked(
                tx, conversation
            ):  # A turn that waits for a person crashed nothing.
                return True
            tx.conversations.change(conversation_id, turn=replace(current, resumes=current.resumes + 1))
            return current.resumes < MAX_RESUMES

        return await self._engine.store.run(count)

    def _forget(self, conversation: int, task: asyncio.Task[None]) -> None:
        self._checkpoints.turn_ended(conversation)
        if self._tasks.get(conversation) is task:
            del self._tasks[conversation]


def _count_once_closed(conversation: int, tx: Tx) -> int | None:
    return None if tx.questions.open_in(conversation) else tx.questions.count_in(conversation)
