"""After a restore, gives each other machine the tasks that it has lost since the backup."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from core.engine.engine import Engine
from core.git import saved_tasks
from core.git.trees import remove_tree
from core.host.repositories.saving import PARCELS
from core.store.tasks import Task
from core.store.transaction import Tx
from core.support.errors import ToolError
from core.workspace.protocols import Unreachable, WorkspaceId
from gateway import texts
from gateway.chat.declare import on_due
from gateway.conversation import hooks
from gateway.conversation.direct import DirectMessages
from gateway.features.machines.erasing import identity_of
from gateway.support.deferred import Finish, WorkKind

RETURN = WorkKind("return_task", str)
"""Its detail names the copy's folder."""


@dataclass(frozen=True)
class Returning:
    engine: Engine
    direct: DirectMessages
    data: Path

    @hooks.in_background
    async def run(self) -> None:
        def order(tx: Tx) -> None:
            for copy in sorted(self._copies(tx).glob("*@*")):  # A task's newest takes the others' place.
                RETURN.schedule(tx, _task_name(copy.name), copy.name)

        if (self.data / saved_tasks.SAVED).is_dir():
            await self.engine.store.run(order)

    @on_due(RETURN)
    async def give_back(self, name: str, _: int) -> Finish:
        def look(tx: Tx) -> tuple[Path, Task | None]:
            named = (each for each in tx.tasks.open_elsewhere() if each.name == _task_name(name))
            return self._copies(tx) / name, next(named, None)

        copy, task = await self.engine.store.run(look)
        finish: Finish = None
        try:
            if task and copy.is_dir() and await self._put_back(task, copy):
                finish = partial(self._tell, "machine.task_back", task)
        except Unreachable:
            raise
        except ToolError as error:
            assert task
            kept = copy.rename(self.data / saved_tasks.SAVED / name) / saved_tasks.FILES
            cause = texts.shorten(str(error), 300)
            finish = partial(self._tell, "machine.task_not_back", task, cause=cause, file=str(kept))
        for each in copy.parent.iterdir():
            if _task_name(each.name) == _task_name(name):
                await remove_tree(each)
        return finish

    async def _put_back(self, task: Task, copy: Path) -> bool:
        workspaces, repository = self.engine.workspaces, WorkspaceId(Path(task.repository))
        await workspaces.reached(repository.machine)
        folder = workspaces.open_with(WorkspaceId.of_task(repository.machine, task.name), [PARCELS])
        return await saved_tasks.put_back(folder, workspaces.open_with(repository, ()), task.branch, copy)

    def _copies(self, tx: Tx) -> Path:
        return self.data / saved_tasks.SAVED / identity_of(tx)

    def _tell(self, key: str, task: Task, tx: Tx, **values: str) -> None:
        machine = WorkspaceId(Path(task.repository)).machine
        for owner in self.direct.access.owners(tx):
            self.direct.send(tx, owner, key, (), branch=task.branch, name=machine, **values)


def _task_name(copy: str) -> str:
    return copy.rpartition("@")[0]
