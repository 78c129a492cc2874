"""Snapshots of one workspace, as trees in a git repository on its machine."""

import re
from collections.abc import Sequence

from core.host import housekeeping
from core.host.errors import GitError
from core.host.policy import Mount
from core.host.snapshots import diffs, moves, restoring, spares, taking
from core.host.snapshots.store import STORE
from core.store.checkpoints import Checkpoint
from core.workspace.protocols import WorkspaceId
from core.workspace.workspaces import Workspaces

MAX_FILES = 100_000
MAX_NEW_BYTES = 500_000_000


class SnapshotStore:
    """Only one `take` or `keep_only` may run at a time. Each method raises `ToolError`."""

    def __init__(self, workspaces: Workspaces, source: str, workspace: WorkspaceId) -> None:
        """Opens the store that `source` names under the host's state folder."""
        self.workspace = workspace
        self.grown = 0
        """About this many bytes have been added since the store was last packed."""
        self.is_bulky = False
        """The workspace has folders whose changes only a close look finds."""
        self.has_gaps = False
        """The latest snapshot may lack a copy of some file."""
        self.has_spares = False
        self._source, mounts = source, [Mount(source, STORE, writable=True)]
        self._inside = workspaces.open_with(workspace, mounts)
        self._creating = workspaces.open_with(workspace, mounts, create=True)
        self._outside = workspaces.open_with(workspace, ())
        self._tree = ""

    async def take(self, *, create: bool = False, closely: bool = False) -> str:
        """Returns the tree of the workspace as it is now. With `create`, a missing one is made."""
        known, self._tree = self._tree, ""
        workspace = self._creating if create else self._inside
        snapshot = await workspace.call(taking.take, known, MAX_FILES, MAX_NEW_BYTES, closely)
        if not re.fullmatch("[0-9a-f]{40}", snapshot.tree):
            raise GitError("The snapshot has no tree.")
        self._tree, self.grown = snapshot.tree, self.grown + snapshot.grown
        self.is_bulky, self.has_gaps = snapshot.is_bulky, snapshot.has_gaps
        return self._tree

    async def hold_spares(self, conversation: int) -> None:
        if paths := await self._inside.call(spares.wanted):
            self.has_spares = True
            await self._inside.call(spares.hold, conversation, paths)

    async def release_spares(self, at_work: list[int], owners: list[int] | None = None) -> None:
        self.has_spares = await self._inside.call(spares.release, at_work, owners)

    async def has_workspace(self) -> bool:
        return await self._inside.call(taking.has_workspace)

    async def keep_only(self, checkpoints: Sequence[Checkpoint]) -> None:
        """Erase every object that neither these checkpoints nor the workspace as it is now need."""
        self._tree = await self.take() if await self.has_workspace() else ""
        pairs = [(each.old_tree, each.new_tree) for each in checkpoints if each.new_tree]
        whole = {self._tree, *(each.old_tree for each in checkpoints if not each.new_tree)}
        await self._inside.call(taking.keep_only, pairs, list(whole - {""}))
        self.grown = 0

    async def erase(self) -> None:
        self._tree, self.grown, self.has_spares = "", 0, False
        await self._outside.call(housekeeping.remove, self._source)

    async def size(self) -> int:
        return await self._inside.call(taking.size)

    async def totals(self, checkpoints: Sequence[Checkpoint]) -> diffs.DiffTotals:
        return await self._inside.call(diffs.totals, _steps(checkpoints))

    async def patch(self, checkpoints: Sequence[Checkpoint]) -> diffs.Patch:
        return await self._inside.call(diffs.patch, _steps(checkpoints))

    async def restore(
        self, checkpoints: Sequence[Checkpoint], *, resumed: bool = False, doubtful_too: bool = False
    ) -> restoring.Outcomes:
        logs = await self._outside.call(moves.logs)
        return await self._inside.call(restoring.restore, _steps(checkpoints), logs, resumed, doubtful_too)

    async def redo(self, checkpoints: Sequence[Checkpoint], *, resumed: bool = False) -> restoring.Outcomes:
        return await self._inside.call(restoring.redo, _steps(checkpoints), resumed)


def _steps(checkpoints: Sequence[Checkpoint]) -> list[diffs.Step]:
    return [
        diffs.Step(each.old_tree, each.new_tree, each.source == "own", each.claim.paths)
        for each in checkpoints
    ]
