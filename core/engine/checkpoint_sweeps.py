"""Erases the copies of files that no checkpoint needs any more, and keeps each store within its size."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from core.engine.checkpoints import Checkpoints, TrackedFolder
from core.store.checkpoints import Checkpoint
from core.store.database import Store
from core.store.transaction import Tx
from core.support.clock import Clock
from core.support.errors import ToolError
from core.support.tasks import Tasks
from core.workspace.protocols import LOCAL, Unreachable, WorkspaceId

log = logging.getLogger(__name__)

MAX_STORE_BYTES = 1_000_000_000
MAX_CHECKPOINTS = 1000

_TOPIC = "checkpoint sweeps"
_EVERY_SECONDS = 300
_RETRY_SECONDS = 30


@dataclass(frozen=True)
class CheckpointSweeper:
    store: Store
    clock: Clock
    checkpoints: Checkpoints

    def wake(self, tx: Tx) -> None:
        tx.signal(_TOPIC)

    async def run(self) -> None:
        """Recovers the open checkpoints, and then sweeps the stores.

        Each machine is swept by itself, so that one which is away delays no other.
        """
        await self.checkpoints.recover()
        others, known = Tasks(), {LOCAL}

        def begin(machine: str) -> None:
            if machine not in known:
                known.add(machine)
                others.start(self._run_on(machine, lambda _: None))

        try:
            await self._run_on(LOCAL, begin)
        finally:
            await others.close()

    async def _run_on(self, machine: str, seen: Callable[[str], None]) -> None:
        def own(tx: Tx) -> dict[str, int] | None:
            for name in tx.checkpoints.due_sweeps():
                tx.after(partial(seen, _machine(name)))
            return sweeps_due(machine, tx) or None

        for name in await self.store.read(lambda tx: tx.checkpoints.used_workspaces()):
            seen(_machine(name))
            if _machine(name) == machine:
                await self._measure(self.checkpoints.folder(name))
        while True:
            deadline = self.clock.now() + _EVERY_SECONDS
            due = await self.store.until(_TOPIC, own, deadline)
            for folder in self.checkpoints.with_spares():
                if folder.machine == machine:
                    await folder.release_spares()
            for name, request in (due or {}).items():
                try:
                    await self._sweep(self.checkpoints.folder(name))
                except ToolError as error:
                    log.warning("The checkpoints of %s will be swept later: %s", name, error)
                    await self.clock.sleep(_RETRY_SECONDS)
                else:
                    await self.store.run(partial(_swept, name, request))

    async def _measure(self, folder: TrackedFolder) -> None:
        """Requests a sweep if a store is too large.

        Its growth is counted in memory, so frequent restarts could otherwise hide it.
        """
        await folder.release_spares()
        with suppress(ToolError):
            if await folder.snapshots.size() > MAX_STORE_BYTES:
                await self.store.run(lambda tx: tx.checkpoints.request_sweep(folder.name))

    async def _sweep(self, folder: TrackedFolder) -> None:
        """Thins out a folder's store. If that can't be done, it goes whole, since erasing was promised."""
        async with folder.lock:
            folder.last_author = None
            try:
                if await self._thin_out(folder):
                    return
            except Unreachable:
                raise
            except ToolError as error:
                log.warning("The checkpoints of %s are dropped: %s", folder.name, error)
            await self.store.run(lambda tx: tx.checkpoints.drop_all(folder.name))
            await folder.snapshots.erase()

    async def _thin_out(self, folder: TrackedFolder) -> bool:
        """Drops old checkpoints until the store fits, and returns whether anything worth keeping is left."""
        count = MAX_CHECKPOINTS
        while users := await self.store.read(lambda tx: tx.checkpoints.users_of(folder.name)):
            kept = await self.store.run(partial(_latest, folder.name, count))
            await folder.snapshots.keep_only(kept)
            await folder.snapshots.release_spares(folder.at_work, users)
            if await folder.snapshots.size() <= MAX_STORE_BYTES:
                return True
            if not count:
                break
            count = min(count, len(kept)) // 2
        return False


def sweeps_due(machine: str, tx: Tx) -> dict[str, int]:
    return {name: each for name, each in tx.checkpoints.due_sweeps().items() if _machine(name) == machine}


def are_swept(due: dict[str, int], tx: Tx) -> bool | None:
    """Whether none of these workspaces awaits a sweep any more, for `Store.until`."""
    return due.keys().isdisjoint(tx.checkpoints.due_sweeps()) or None


def _machine(workspace: str) -> str:
    return WorkspaceId(Path(workspace)).machine


def _latest(workspace: str, count: int, tx: Tx) -> list[Checkpoint]:
    tx.checkpoints.keep_latest(workspace, count)
    return tx.checkpoints.in_workspace(workspace)


def _swept(workspace: str, request: int, tx: Tx) -> None:
    tx.checkpoints.swept(workspace, request)
