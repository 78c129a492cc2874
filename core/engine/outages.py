"""Has a turn wait for its workspace's machine, and tells its people so."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial

from core.engine.agent import TurnFailed
from core.engine.engine import Engine
from core.engine.ports import Notice
from core.store.conversations import Turn, TurnOver
from core.store.transaction import Tx
from core.workspace.errors import Unusable
from core.workspace.far.placing import Berth
from core.workspace.far.workspaces import FarWorkspaces

QUIET_SECONDS = 3.0
"""A link that is back within this time is not worth a message."""
_LOOK_SECONDS = 0.5


@dataclass(frozen=True)
class Outages:
    engine: Engine
    conversation: int
    turn: Turn

    @asynccontextmanager
    async def watched(self) -> AsyncIterator[None]:
        """Waits until the turn's machine answers, and watches it meanwhile.

        With no other machine in the settings, this costs nothing.
        """
        workspaces = self.engine.workspaces
        if not (workspaces.has_others and (name := await self.engine.store.read(self._machine))):
            yield
            return
        try:
            await self._wait(far := workspaces.link(name))
        except Unusable as error:
            details = {"machine": far.name, "cause": str(error)}
            raise TurnFailed(Notice("machine_unusable", details, retryable=True)) from None
        watching = self.engine.tasks.start(self._watch(far))
        try:
            yield
        finally:
            watching.cancel()

    def _machine(self, tx: Tx) -> str:
        """Returns the name of the machine to watch, if any.

        Pure chat needs no machine, and a subagent's parent does the telling.
        """
        conversation, turn = tx.conversations.in_turn(self.conversation, self.turn.number)
        if conversation.pure or conversation.kind == "subagent":
            return ""
        return self.engine.machine_of(tx, conversation, turn.actor)

    async def _watch(self, far: FarWorkspaces | Berth) -> None:
        with suppress(Unusable, TurnOver):  # The turn's next call says what is wrong.
            while True:
                await asyncio.sleep(_LOOK_SECONDS)
                await self._wait(far)

    async def _wait(self, far: FarWorkspaces | Berth) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(QUIET_SECONDS):
                return await far.wait()
        is_away, details = far.report.reach == "unreachable", {"machine": far.name}
        awaited = Notice("pod_awaited" if isinstance(far, Berth) else "machine_awaited", details)
        notice = Notice("machine_away", details) if is_away else awaited
        await self.engine.store.run(partial(self._tell, notice))
        await far.wait()
        if is_away:
            await self.engine.store.run(partial(self._tell, Notice("machine_back", details)))

    def _tell(self, notice: Notice, tx: Tx) -> None:
        conversation, turn = tx.conversations.in_turn(self.conversation, self.turn.number)
        self.engine.listener.noticed(tx, conversation, turn.origin.language, notice)
