"""The gateway's half of `sidegate checkout`: names the tasks, and takes the operator's commits in."""

from dataclasses import dataclass
from pathlib import Path

from adapters.desk.wire import OpenTask, Refused
from core.engine.engine import Engine
from core.git import worktrees
from core.git.forwarding import fast_forward
from core.host.repositories.positions import BRANCHES
from core.host.repositories.starts import branch_commit
from core.store.conversations import Actor, Input, Origin
from core.store.events import Told
from core.store.people import Account
from core.store.tasks import Task
from core.store.transaction import Tx
from core.support.errors import ToolError
from core.workspace.protocols import WorkspaceId
from core.workspace.workspaces import Binding
from gateway.parts.base import Base


@dataclass(frozen=True)
class Branches:
    base: Base
    engine: Engine
    owner: Account

    async def listed(self) -> tuple[OpenTask, ...]:
        """Lists the open tasks that have a branch.

        This tells only what the operator's own `git branch` does, and the numbers.
        """

        def look(tx: Tx) -> tuple[OpenTask, ...]:
            return tuple(
                OpenTask(
                    id=task.id,
                    numbers=tuple(each.id for each in tx.conversations.of_task(task.id)),
                    name=task.name,
                    branch=task.branch,
                    repository=task.repository,
                )
                for task in tx.tasks.open_of([each.id for each in tx.accounts.everyone()])
                if task.has_worktree
            )

        return await self.base.store.read(look)

    async def locate(self, number: int) -> str:
        """Returns a repository here that has the task's branch. From another machine it is fetched first."""
        if not (task := await self.base.store.read(lambda tx: tx.tasks.find(number))):
            raise Refused("The task is gone.")
        if not WorkspaceId(path := Path(task.repository)).machine:
            return task.repository
        repository, relay = self.base.remotes.repository(path), self.base.remotes.relay(path)
        try:
            commit = await repository.call(branch_commit, task.branch)
            async with relay.lock:
                await relay.prepare("sha256" if len(commit) == 64 else "sha1")
                await relay.take(repository, commit)
                await relay("update-ref", BRANCHES + task.branch, commit)
        except (ToolError, OSError) as error:
            raise Refused(f"The task could not be fetched from {repository.id.machine}: {error}") from None
        return str(relay.folder)

    async def advance(self, number: int, commit: str) -> None:
        """Fast-forwards a task's branch to the operator's commit."""

        def look(tx: Tx) -> tuple[Task, Binding]:
            task, actor = _idle(tx, number), Actor(self.owner.id, self.owner.name, True)
            conversation = tx.conversations.of_task(number)[0]
            rights = self.base.policy.rights(tx, conversation, actor)
            if rights.workspace != self.base.policy.workspaces.worktree(task):
                raise Refused("The task's workspace is no longer set up.")
            return task, rights.binding(actor, [conversation])

        task, binding = await self.base.store.read(look)
        workspace, repository = self.engine.workspaces.open(binding), Path(task.repository)
        try:
            if stopped := (await worktrees.state(workspace, repository)).stopped:
                raise Refused(f"A {stopped} has stopped half-way in the task. Have it finished or aborted.")
            if workspace.id.machine:
                remotes = self.base.remotes
                await remotes.relay(repository).give(remotes.repository(repository), {"HEAD": commit})
            await fast_forward(workspace, self.engine.clock, task.branch, commit)
        except ToolError as error:
            raise Refused(f"In the task's folder: {error}") from None

        def tell_agent(tx: Tx) -> None:
            told = Told(f"[The operator has added commits to your branch, which is now at {commit[:12]}.]")
            actor = Actor(self.owner.id, self.owner.name, False)  # A note never waits behind a lower rank.
            for each in tx.conversations.of_task(number):
                note = Input(conversation=each.id, told=told, actor=actor, origin=Origin(), mode="note")
                self.engine.inputs.send(tx, note)

        await self.base.store.run(tell_agent)


def _idle(tx: Tx, number: int) -> Task:
    if not (task := tx.tasks.find(number)) or task.state != "open" or not tx.conversations.of_task(number):
        raise Refused("The task is closed. Write to it to open it again.")
    own = [each.id for each in tx.conversations.of_task(number)]
    for each in tx.conversations.at_work():
        if each.kind in ("main", "subagent") and tx.conversations.lineage(each)[-1].id in own:
            raise Refused("The task is at work. Let its turn end, or stop it.")
    return task
