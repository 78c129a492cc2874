"""Seeing what the agent changed in files, taking that back, and running a command by hand."""

from dataclasses import dataclass

from core.engine.checkpoint_sweeps import CheckpointSweeper
from core.store.transaction import Tx
from core.tools.changes import changes_tool
from gateway.conversation import hooks
from gateway.features.changes.restoring import Restoring
from gateway.features.changes.running import RunCommand
from gateway.features.changes.showing import Diffs
from gateway.parts import Parts, Wiring
from gateway.parts.base import Base


@dataclass(frozen=True)
class _Sweeping:
    sweeper: CheckpointSweeper

    @hooks.in_background
    async def run(self) -> None:
        await self.sweeper.run()

    @hooks.on_forget
    def wake(self, tx: Tx, _: str) -> None:
        self.sweeper.wake(tx)


def wire(base: Base, parts: Parts) -> Wiring:
    engine, requests, talk, checkpoints = parts.engine, parts.requests, parts.talk, parts.checkpoints
    features = [
        Diffs(
            base.store,
            checkpoints,
            base.policy,
            requests,
            talk,
            base.workers,
            base.platforms,
            base.spool,
            base.redact,
            base.remotes,
        ),
        Restoring(engine, checkpoints, base.policy, requests, parts.tools, base.spool, base.redact),
        RunCommand(engine, checkpoints, requests, parts.outbox, talk, base.spool, base.redact),
        _Sweeping(CheckpointSweeper(base.store, base.clock, checkpoints)),
    ]
    return Wiring(features=features, tools=[changes_tool(base.store, checkpoints, base.remotes)])
