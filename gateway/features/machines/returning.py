"""Gives a machine the tasks that it has lost: from a restored backup, or else from their branches."""

import asyncio
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from core.engine.engine import Engine
from core.git import saved_tasks
from core.git.trees import remove_tree
from core.host.repositories import saving
from core.store.tasks import Task
from core.store.transaction import Tx
from core.support.errors import ToolError
from core.workspace.protocols import Unreachable, Workspace, WorkspaceId
from gateway import texts
from gateway.chat.declare import on_due
from gateway.conversation import task_states
from gateway.conversation.direct import DirectMessages
from gateway.features.machines.erasing import identity_of
from gateway.features.machines.parting import tasks_on
from gateway.support.deferred import Finish, WorkKind

RETURN = WorkKind("return_tasks", str)
"""Its detail names the machine."""


@dataclass(frozen=True)
class Returning:
    engine: Engine
    direct: DirectMessages
    data: Path

    def __post_init__(self) -> None:
        self.engine.workspaces.on_reached.append(self._reached)

    async def _reached(self, there: Workspace) -> None:
        def order(tx: Tx) -> None:
            if _with_folders(there.id.machine, tx):
                RETURN.schedule(tx, there.id.machine, there.id.machine)

        await self.engine.store.run(order)

    @on_due(RETURN)
    async def give_back(self, machine: str, _: int) -> Finish:
        store, workspaces = self.engine.store, self.engine.workspaces
        tasks = await store.read(partial(_with_folders, machine))
        copies = self.data / saved_tasks.SAVED / await store.run(identity_of)
        try:
            for task in tasks:
                folder = workspaces.open_with(WorkspaceId.of_task(machine, task.name), [saving.PARCELS])
                if saved := sorted(copies.glob(f"{task.name}@*")):
                    await self._from_backup(task, folder, saved[-1])
                elif not await folder.call(saving.has_files):
                    await store.run(partial(self._from_branch, task))
                for each in saved:
                    await remove_tree(each)
        except Unreachable:
            pass  # This is ordered again once the machine answers.
        return None

    async def _from_backup(self, task: Task, folder: Workspace, copy: Path) -> None:
        repository = self.engine.workspaces.open_with(WorkspaceId(Path(task.repository)), ())
        try:
            if await saved_tasks.put_back(folder, repository, task.branch, copy):
                await self.engine.store.run(partial(self._tell, "machine.task_back", task))
        except Unreachable:
            raise
        except ToolError as error:
            kept = self.data / saved_tasks.SAVED / copy.name
            said = {"cause": texts.shorten(str(error), 300), "file": str(kept / saved_tasks.FILES)}
            await remove_tree(kept)
            await asyncio.to_thread(copy.rename, kept)
            await self.engine.store.run(partial(self._tell, "machine.task_not_back", task, **said))

    def _from_branch(self, task: Task, tx: Tx) -> None:
        if tx.tasks.find(task.id) == task and (conversations := tx.conversations.of_task(task.id)):
            self._tell("machine.task_lost", task, tx)
            work = task_states.WorktreeWork(task=task.id, report_to=conversations[0].place)
            task_states.schedule_open(tx, work)

    def _tell(self, key: str, task: Task, tx: Tx, /, **values: str) -> None:
        machine, access = WorkspaceId(Path(task.repository)).machine, self.direct.access
        told = [*access.owners(tx), *([] if values else [access.account(tx, task.creator)])]
        for account in {each.id: each for each in told}.values():
            self.direct.send(tx, account, key, (), branch=task.branch, name=machine, **values)


def _with_folders(machine: str, tx: Tx) -> list[Task]:
    return [each for each in tasks_on(tx, machine) if each.has_worktree]
