"""Removes the gateway's copy of a remote once its workspace is gone."""

from dataclasses import dataclass
from pathlib import Path

from core.git.remotes import Remotes
from core.store.database import Store
from core.store.transaction import Tx
from gateway.chat.declare import on_due
from gateway.conversation import hooks
from gateway.features.workspaces.adding import WORKSPACE_REMOVED
from gateway.people.policy import RightsPolicy
from gateway.support.deferred import Finish, WorkKind

PRUNE = WorkKind("prune_remotes", int)


@dataclass(frozen=True)
class StrayCopies:
    store: Store
    policy: RightsPolicy
    remotes: Remotes

    @hooks.in_background
    async def run(self) -> None:
        await self.store.repeat(WORKSPACE_REMOVED, self._look)

    @hooks.on_reload
    def reloaded(self) -> None:
        self.store.wake(WORKSPACE_REMOVED)

    @on_due(PRUNE)
    async def prune(self, _: int, __: int) -> Finish:
        for copy in await self.store.read(self._strays):
            await self.remotes.remove(copy)
        return None

    def _look(self, tx: Tx) -> None:
        if self._strays(tx):
            PRUNE.schedule(tx, 0, 0)

    def _strays(self, tx: Tx) -> list[Path]:
        return self.remotes.strays(self.policy.workspaces.folders(tx).values())
