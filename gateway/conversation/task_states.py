"""Opens and closes a task. Its state is stored at once, and its worktree follows as deferred work."""

from dataclasses import dataclass, field, replace

from core.git.starts import Start, Wanted
from core.store.conversations import Actor, Conversation, Origin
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
    """This folder of another task has the commit to begin from."""
    wanted: Wanted = field(default_factory=Wanted)
    began: Start | None = None
    """This is set once a new branch has been made."""
    discard: bool = False
    thread_gone: bool = False
    """The task's only conversation is an empty one, through which what it leaves can be reached."""


WORKTREE = WorkKind("worktree", WorktreeWork)
"""One kind does both, so that making and removing a worktree never overlap."""


@dataclass(frozen=True, slots=True, kw_only=True)
class SetupWork:
    """A task stays `opening` until this is done, so that no turn begins in a half-made folder."""

    task: int
    actor: Actor
    language: str
    command: str
    copy: tuple[str, ...]
    stopped: bool = False


SETUP = WorkKind("task_setup", SetupWork)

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


def stop_setup(request: ChatRequest, conversation: Conversation) -> bool:
    """Stops the task's setup, if it is the person's own or they are an owner, and returns whether it did."""
    for work in SETUP.pending(request.tx):
        if work.task == conversation.task and (request.actor.owner or work.actor.account in request.person()):
            SETUP.schedule(request.tx, work.task, replace(work, stopped=True), conversation=conversation.id)
            return True
    return False
