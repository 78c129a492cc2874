"""Opens and closes a task. Its state is stored at once, and its worktree follows as deferred work."""

from dataclasses import dataclass, field

from core.store.conversations import Conversation, Origin
from core.store.tasks import Task
from core.store.transaction import Tx
from gateway.chat.declare import Hook
from gateway.chat.request import ChatRequest, Refusal
from gateway.support.deferred import WorkKind


@dataclass(frozen=True, slots=True, kw_only=True)
class WorktreeWork:
    """The task's state says whether its worktree is to be made or removed."""

    task: int
    origin: Origin = field(default_factory=Origin)
    report_to: str = ""
    """This place hears how it went."""
    key: str = ""
    """This is the key of the `/task` command, while the task has no thread yet."""
    start: str = ""
    """This folder has the commit to begin from."""
    discard: bool = False


WORKTREE = WorkKind("worktree", WorktreeWork)
"""One kind does both, so that making and removing a worktree never overlap."""

on_task_open = Hook[[Tx, Task, Conversation, str], None]()
"""Hears of a task with a worktree that has opened or reopened, and of the language, before its first turn."""
on_task_close = Hook[[Tx, Task], None]()
"""Hears of a task that has closed, before its chat is told."""


def reopen(request: ChatRequest, task: Task) -> None:
    if task.state == "closing":
        raise Refusal("task.closing")
    if task.state == "closed":
        work = WorktreeWork(task=task.id, origin=request.origin, report_to=request.place.key)
        schedule_open(request.tx, work)


def schedule_open(tx: Tx, work: WorktreeWork) -> None:
    tx.tasks.change(work.task, state="opening")
    WORKTREE.schedule(tx, work.task, work)


def schedule_close(tx: Tx, work: WorktreeWork) -> None:
    tx.tasks.change(work.task, state="closing")
    WORKTREE.schedule(tx, work.task, work)
