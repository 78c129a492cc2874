"""Makes a task's worktree when it opens, and saves and removes it when it closes or is erased."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from core.engine.engine import Engine
from core.git import starts, worktrees
from core.git.remotes import Remotes
from core.git.starts import Start
from core.host.errors import GitError
from core.host.repositories.starts import branch_commit
from core.host.repositories.tasks import TaskState, commit_at, exists
from core.store.conversations import Actor
from core.store.places import NOTHING
from core.store.tasks import Task
from core.store.transaction import Tx
from core.support.errors import ToolError
from core.workspace.protocols import Workspace, WorkspaceId
from core.workspace.workspaces import Binding
from gateway import texts
from gateway.chat.declare import Hooks, on_due
from gateway.conversation import hooks, task_states
from gateway.conversation.task_states import WORKTREE, WorktreeWork
from gateway.delivery.outbox import Outbox
from gateway.delivery.payload import Payload
from gateway.features.tasks.opening import OPEN_TASK_THREAD, TASK_ADDED
from gateway.features.tasks.setup import TaskSetup
from gateway.people.access import Access
from gateway.people.policy import RightsPolicy
from gateway.support import places
from gateway.support.deferred import Finish

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 3600
_ATTEMPTS_AFTER_CRASH = 5
"""The git of a process that was killed may still be at work, and be in the way for a moment."""

TaskHook = Callable[[Task, WorktreeWork], Awaitable[None]]


@dataclass(frozen=True)
class TaskWorktrees:
    engine: Engine
    outbox: Outbox
    policy: RightsPolicy
    access: Access
    remotes: Remotes
    setup: TaskSetup
    heard: Hooks
    after_creation: list[TaskHook] = field(default_factory=list)
    before_removal: list[TaskHook] = field(default_factory=list)
    """These run once the work is saved. After a kill they may run again."""
    after_removal: list[TaskHook] = field(default_factory=list)

    async def state(self, task: Task) -> TaskState:
        if not await self._is_there(task):
            return TaskState()
        workspace = self.engine.workspaces.open(await self._creators(task))
        return await worktrees.state(workspace, Path(task.repository))

    async def _creators(self, task: Task) -> Binding:
        """Returns the binding of the task's creator.

        What is left in a task is the work of whoever began it, and is committed with their rights.
        """

        def look(tx: Tx) -> Binding:
            account, where = (
                self.access.account(tx, task.creator),
                WorkspaceId(self.policy.workspaces.worktree(task)),
            )
            owner = self.access.role(account) == "owner"
            return Binding(where, Path(task.repository), account.id, owner, name=account.name)

        return await self.engine.store.run(look)

    def _for_hooks(self, task: Task, creators: Binding, tx: Tx) -> Binding:
        """Returns the binding of the closing commit, whose hooks may run what a user wrote."""
        main = next(iter(tx.conversations.of_task(task.id)), None)
        if self.policy.unasked(tx, main, Actor(creators.account, creators.name, creators.owner)).lowered:
            return replace(creators, owner=False, for_owner=True)
        return creators

    async def _is_there(self, task: Task) -> bool:
        """Whether the task's worktree exists. Opening it as a person would make a folder that is missing."""
        return task.has_worktree and await self._own(self.policy.workspaces.worktree(task)).call(exists)

    def _own(self, folder: Path) -> Workspace:
        return self.engine.workspaces.open_with(WorkspaceId(folder), ())

    @hooks.in_background
    async def run(self) -> None:
        await self.engine.store.repeat(TASK_ADDED, self.sweep)

    @hooks.on_forget
    def forget(self, tx: Tx, _: str) -> None:
        self.sweep(tx)

    def sweep(self, tx: Tx) -> float | None:
        """Clears up after the tasks whose conversations were erased, and returns when to look again."""
        closing = {work.task for work in WORKTREE.pending(tx)}
        for task in tx.tasks.abandoned():
            if not (task.state == "closing" and task.id in closing):
                task_states.schedule_close(tx, WorktreeWork(task=task.id))
        return tx.now + _SWEEP_SECONDS if tx.tasks.exist() else None

    @on_due(WORKTREE)
    async def settle(self, work: WorktreeWork, attempts: int) -> Finish:
        task = await self.engine.store.run(lambda tx: tx.tasks[work.task])
        opening = task.state == "opening"
        try:
            return await (self._create if opening else self._remove)(task, work)
        except (ToolError, OSError) as error:
            if 0 < attempts < _ATTEMPTS_AFTER_CRASH:
                raise
            log.warning(
                "The worktree %s could not be made or removed: %s",
                self.policy.workspaces.worktree(task),
                error,
            )
            cause = texts.shorten(str(error), 300)
            return partial(self._not_created if opening else self._not_removed, task, work, cause)

    async def _create(self, task: Task, work: WorktreeWork) -> Finish:
        repository, start = self._own(Path(task.repository)), None
        if made := bool(await repository.call(commit_at)):
            # A reopened task whose branch was merged and deleted begins afresh.
            if work.key or not await repository.call(branch_commit, task.branch):
                start = await self._start(task, work, repository)
                if not await self.engine.store.run(partial(self._may_push, task, start.upstream)):
                    raise GitError(texts.plain(work.origin.language, "ready.owners_branch"))
            folder = self._own(self.policy.workspaces.worktree(task))
            await worktrees.create(folder, repository.path, task.branch, start.commit if start else "")
            for hook in self.after_creation:
                await hook(task, work)
        elif work.wanted.ref:
            raise GitError("The workspace is no git repository with a commit.")

        def finish(tx: Tx) -> None:
            tx.tasks.change(task.id, has_worktree=made)
            if start:
                tx.tasks.change(task.id, base=start.base, upstream=start.upstream, pull=start.pull)
                if start.how != "task":
                    tx.tasks.change(task.id, from_fork=start.how == "fork")
            conversations, begun = tx.conversations.of_task(task.id), replace(work, began=start)
            if work.key and conversations:
                return OPEN_TASK_THREAD.schedule(tx, task.id, begun, conversation=conversations[0].id)
            self._report(tx, work, "task.reopened")
            return self.setup.begin(tx, begun)

        return finish

    def _may_push(self, task: Task, upstream: str, tx: Tx) -> bool:
        """A push has the operator's rights, so a user goes on only with a branch of their own tasks."""
        if not upstream or self.access.role(self.access.account(tx, task.creator)) == "owner":
            return True
        person = {task.creator, *(each.id for each in self.access.person(tx, task.creator))}
        return tx.tasks.creator_of(task.repository, upstream) in person

    async def _start(self, task: Task, work: WorktreeWork, repository: Workspace) -> Start:
        is_in_task = work.start not in ("", task.repository)
        if is_in_task and (commit := await self._own(Path(work.start)).call(commit_at)):
            return Start(commit=commit, source=commit[:8], base=task.base, how="task")
        return await starts.choose(self.remotes, self.engine.clock, repository, work.wanted)

    def _not_created(self, task: Task, work: WorktreeWork, cause: str, tx: Tx) -> None:
        tx.tasks.change(task.id, state="closed")
        if not work.key:
            return self._report(tx, work, "task.not_reopened", cause=cause)
        for each in tx.conversations.of_task(task.id):
            self.engine.erase(tx, each)
        self._report(tx, work, "task.not_opened", cause=cause, words=texts.block_quote(work.origin.question))
        self.sweep(tx)

    async def _remove(self, task: Task, work: WorktreeWork) -> Finish:
        repository, folder, branch = Path(task.repository), self.policy.workspaces.worktree(task), task.branch
        if await self._is_there(task):
            binding = await self._creators(task)
            workspace = self.engine.workspaces.open(binding)
            if not work.discard:
                await worktrees.save(
                    workspace,
                    repository,
                    self.engine.workspaces.open(
                        await self.engine.store.run(partial(self._for_hooks, task, binding))
                    ),
                )
            branch = await worktrees.keep_commits(workspace, repository, branch)
            if work.report_to:  # One that is being erased keeps nothing else.
                await self.engine.workspaces.pods.save_for_good(folder, or_drop=work.discard)
            for hook in self.before_removal:
                await hook(task, work)
        await worktrees.remove(self._own(folder), repository)
        await self.engine.workspaces.erase(folder)
        for hook in self.after_removal:
            await hook(task, work)
        has_branch = False
        with suppress(GitError):  # A hook deletes a branch that is merged, and the repository may be gone.
            has_branch = task.has_worktree and bool(await self._own(repository).call(branch_commit, branch))
        return partial(self._removed, replace(task, branch=branch), work, has_branch)

    def _removed(self, task: Task, work: WorktreeWork, has_branch: bool, tx: Tx) -> None:
        if not (conversations := tx.conversations.of_task(task.id)):
            if has_branch:
                self._report(tx, work, "task.thread_gone", branch=task.branch)
            tx.tasks.remove(task.id)
            return tx.scrub()
        tx.tasks.change(task.id, state="closed", branch=task.branch, has_worktree=False)
        for hear in self.heard[task_states.on_task_close]:
            hear(tx, tx.tasks[task.id])
        if work.thread_gone:
            if has_branch:
                self._report(tx, work, "task.thread_gone", branch=task.branch)
            return tx.scrub()
        self._report(tx, work, "task.closed_on_branch" if has_branch else "task.closed", branch=task.branch)
        known = tx.places[conversations[0].place]
        if known.task_thread and known.conversation in [each.id for each in conversations]:
            self.outbox.add(tx, Payload(place=places.place_of(known), action="close_thread"))

    def _not_removed(self, task: Task, work: WorktreeWork, cause: str, tx: Tx) -> None:
        tx.tasks.change(task.id, state="open")
        self._report(tx, work, "task.not_closed", cause=cause, name=task.name)

    def _report(self, tx: Tx, work: WorktreeWork, key: str, **values: object) -> None:
        if known := tx.places.find(work.report_to):
            language, conversations = work.origin.language, tx.conversations.of_task(work.task)
            self.outbox.post(
                tx,
                Payload(place=places.place_of(known), language=language),
                texts.text(language, key, **values),
                about=places.about(conversations[0]) if conversations else NOTHING,
                interaction=work.origin.interaction,
            )
