"""What a closed task leaves that no commit holds. It can be had back for a week."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from adapters.contract import Act, Button
from core.engine.checkpoints import BY_HAND, Checkpoints
from core.engine.engine import Engine
from core.host import housekeeping
from core.host.policy import Mount
from core.host.repositories import starts
from core.host.snapshots import leftovers
from core.host.snapshots.leftovers import DISCARDED, IGNORED, KEPT
from core.model.text import valid
from core.store.conversations import Conversation
from core.store.places import NOTHING
from core.store.tasks import Task
from core.store.transaction import Tx
from core.support.errors import ToolError
from core.workspace.protocols import Workspace, WorkspaceId
from gateway import texts
from gateway.chat.declare import OnButton, on_due
from gateway.chat.request import ChatRequest, ChatRequests, Refusal
from gateway.conversation import hooks, task_states, usable
from gateway.conversation.task_states import WorktreeWork
from gateway.delivery.outbox import Rows
from gateway.delivery.payload import Payload
from gateway.features.tasks.worktree import TaskWorktrees
from gateway.support import places
from gateway.support.deferred import Finish, WorkKind

log = logging.getLogger(__name__)

KEPT_SECONDS = 7 * 24 * 3600
_NAMED = 5


@dataclass(frozen=True, slots=True, kw_only=True)
class Leftover:
    task: int
    creator: str
    source: str
    """This names its folder under the host's state folder."""
    told: bool = False
    ignored: tuple[str, ...] = ()
    """These come back by themselves when the task is opened again."""
    discarded: tuple[str, ...] = ()
    """These come back when someone asks."""
    until: float
    machine: str = ""
    is_back: bool = False
    """The ignored files are in a folder that is still being made, which a kill would begin afresh."""


@dataclass(frozen=True, slots=True)
class BringBack:
    task: int
    act: Act


EXPIRY = WorkKind("leftovers", Leftover, timed=True)
"""The work that will erase a task's leftovers is also the record of them."""
BRING_BACK = WorkKind("bring_back", BringBack)


@dataclass(frozen=True)
class Leftovers:
    engine: Engine
    checkpoints: Checkpoints
    requests: ChatRequests
    worktrees: TaskWorktrees
    root: str
    """They are kept in this folder, under the host's state folder."""

    async def keep(self, task: Task, work: WorktreeWork) -> None:
        """Keeps a task's ignored and discarded files before its folder goes.

        One that is being erased keeps nothing.
        """
        store, folder = self.engine.store, self.worktrees.policy.workspaces.worktree(task)
        if not work.report_to:
            return await store.run(lambda tx: _expire(tx, _of(tx, task.id)))
        if not (task.has_worktree and await self.checkpoints.folder(folder).snapshots.has_workspace()):
            return None
        await self.checkpoints.catch_up(folder)
        try:
            state = await self.worktrees.state(task)
            ignored, discarded = state.ignored, list(dict.fromkeys((*state.uncommitted, *state.left_out)))
        except ToolError:
            ignored, discarded = ["."], []
        if ignored or discarded:
            kept = await store.run(partial(self._begin, task))
            workspace = self._open(folder, kept)
            ignored = await workspace.call(leftovers.keep, IGNORED, ignored)
            discarded = await workspace.call(leftovers.keep, DISCARDED, discarded)
            kept = replace(kept, ignored=_storable(ignored), discarded=_storable(discarded))
            await store.run(lambda tx: _record(tx, kept) if ignored or discarded else _expire(tx, [kept]))
        return None

    async def removed(self, task: Task, work: WorktreeWork) -> None:
        def tell(tx: Tx) -> None:
            found = [each for each in _of(tx, task.id) if each.discarded or each.ignored]
            if untold := [each for each in found if work.thread_gone or not each.told]:
                names = [name for each in untold for name in (*each.discarded, *each.ignored)]
                key = "leftovers.thread_gone" if work.thread_gone else "leftovers.kept"
                self._post(tx, work, key, (), names=named(names))
            for each in untold:
                _record(tx, replace(each, told=True))
            for heir in tx.conversations.of_task(task.id) if work.thread_gone and not found else ():
                self.engine.erase(tx, heir)

        await self.engine.store.run(tell)
        try:
            await self.checkpoints.shrink(self.worktrees.policy.workspaces.worktree(task))
        except ToolError as error:
            log.warning("The checkpoints of the task %s were not cut down: %s", task.name, error)

    async def put_back(self, task: Task, work: WorktreeWork) -> None:
        """Puts a task's kept files back once its folder is made again. What can't be put back stays kept."""
        store, folder = self.engine.store, self.worktrees.policy.workspaces.worktree(task)
        for kept in await store.read(lambda tx: _of(tx, task.id)):
            try:
                if kept.ignored:
                    workspace = self._open(folder, kept)
                    await workspace.call(leftovers.put_back_rules, kept.ignored)
                    still_ignored = await workspace.call(starts.ignored, list(kept.ignored), by_rules=True)
                    names = await workspace.call(leftovers.put_back_ignored, still_ignored)
                    await store.run(partial(self._ignored_are_back, work, kept, names))
            except ToolError as error:
                await store.run(partial(_record, kept=replace(kept, is_back=False)))
                await store.run(partial(self._post, work=work, key="leftovers.failed", rows=(), cause=error))
        await store.run(partial(self._offer, work))

    @task_states.on_task_open
    def opened(self, tx: Tx, task: Task, _: Conversation, __: str) -> None:
        for kept in _of(tx, task.id):
            if kept.is_back:
                _record(tx, replace(kept, ignored=(), is_back=False)) if kept.discarded else _expire(
                    tx, [kept]
                )

    @hooks.on_forget
    def forget(self, tx: Tx, account: str) -> None:
        _expire(tx, [each for each in EXPIRY.pending(tx) if each.creator == account])

    @OnButton("bringback", int)
    def pressed(self, request: ChatRequest, number: int) -> None:
        tx = request.tx
        if not (
            here := [each for each in tx.conversations.of_task(number) if each.place == request.place.key]
        ):
            raise Refusal("refusal.stale")
        if not (request.actor.owner or tx.tasks[number].creator in request.person()):
            raise Refusal("refusal.not_yours")
        usable.check(self.worktrees.policy, request, here[0])
        if not any(each.discarded for each in _of(tx, number)):
            raise Refusal("leftovers.gone")
        for each in here:
            usable.check_rank(self.engine, request, each)
            if each.turn:
                raise Refusal("refusal.busy")
        BRING_BACK.schedule(tx, number, BringBack(number, request.act), conversation=here[0].id)

    @on_due(BRING_BACK)
    async def bring_back(self, asked: BringBack, _: int) -> Finish:
        task, found = await self.engine.store.read(lambda tx: (tx.tasks[asked.task], _of(tx, asked.task)))
        folder, names, failure = self.worktrees.policy.workspaces.worktree(task), [], ""
        try:
            async with self.checkpoints.changing(folder, BY_HAND):
                for kept in (each for each in found if each.discarded):
                    state = await self.worktrees.state(task)
                    precious = [*state.uncommitted, *state.left_out, *state.ignored]
                    names += await self._open(folder, kept).call(leftovers.put_back_discarded, precious)
        except ToolError as error:
            failure = str(error)

        def report(tx: Tx) -> None:
            for kept in () if failure else found:
                _record(tx, replace(kept, discarded=())) if kept.ignored else _expire(tx, [kept])
            if request := self.requests.of(tx, asked.act):
                key = "leftovers.failed" if failure else "leftovers.back"
                about = places.about(tx.conversations.of_task(task.id)[0])
                request.post(request.text(key, cause=failure, names=named(names)), about=about)

        return report

    @on_due(EXPIRY)
    async def erase(self, kept: Leftover, _: int) -> Finish:
        await self.engine.workspaces.reached(kept.machine)
        host = self.engine.workspaces.open_with(WorkspaceId.on(kept.machine, Path("/")), ())
        await host.call(housekeeping.remove, kept.source)
        return None

    def _begin(self, task: Task, tx: Tx) -> Leftover:
        """Records where a task's leftovers will be kept.

        The record comes first, or a kill could leave copies that nothing would erase.
        """
        _expire(tx, [each for each in _of(tx, task.id) if not each.told])
        source = f"{self.root}/{task.name}-{os.urandom(4).hex()}"
        kept = Leftover(task=task.id, creator=task.creator, source=source, until=tx.now + KEPT_SECONDS)
        kept = replace(kept, machine=WorkspaceId(Path(task.repository)).machine)
        _record(tx, kept)
        return kept

    def _open(self, folder: Path, kept: Leftover) -> Workspace:
        return self.engine.workspaces.open_with(
            WorkspaceId(folder), [Mount(kept.source, KEPT, writable=True)]
        )

    def _ignored_are_back(self, work: WorktreeWork, kept: Leftover, names: list[str], tx: Tx) -> None:
        _record(tx, replace(kept, is_back=True))
        if not kept.is_back:
            self._post(tx, work, "leftovers.back", (), names=named(names))

    def _offer(self, work: WorktreeWork, tx: Tx) -> None:
        if names := [name for each in _of(tx, work.task) for name in each.discarded]:
            button = Button(f"bringback:{work.task}", texts.plain(work.origin.language, "button.bring_back"))
            self._post(tx, work, "leftovers.offer", ((button,),), names=named(names))

    def _post(self, tx: Tx, work: WorktreeWork, key: str, rows: Rows, **values: object) -> None:
        if known := tx.places.find(work.report_to):
            language, conversations = work.origin.language, tx.conversations.of_task(work.task)
            self.worktrees.outbox.post(
                tx,
                Payload(place=places.place_of(known), language=language),
                texts.text(language, key, **values),
                about=places.about(conversations[0]) if conversations else NOTHING,
                buttons=rows,
            )


def named(paths: Sequence[str]) -> str:
    more = f" (+{len(paths) - _NAMED})" if paths[_NAMED:] else ""
    return ", ".join(texts.shorten(valid(each), 60) for each in paths[:_NAMED]) + more


def _storable(paths: Sequence[str]) -> tuple[str, ...]:
    return tuple(map(valid, paths))


def _of(tx: Tx, task: int) -> list[Leftover]:
    """Returns a task's leftovers that have not expired, the latest first."""
    found = (each for each in EXPIRY.pending(tx) if each.task == task and each.until > tx.now)
    return sorted(found, key=lambda each: -each.until)


def _record(tx: Tx, kept: Leftover) -> None:
    EXPIRY.schedule(tx, kept.source, kept, delay=kept.until - tx.now)


def _expire(tx: Tx, found: Sequence[Leftover]) -> None:
    for kept in found:
        _record(tx, replace(kept, until=tx.now))
