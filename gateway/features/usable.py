"""Whether a person may work in a conversation: its workspace must be theirs to use, and its task open."""

from dataclasses import dataclass, field

from core.store.conversations import Conversation, Origin
from core.store.tasks import Task
from core.store.transaction import Tx
from gateway.chat.request import ChatRequest, Refusal
from gateway.people.policy import RightsPolicy
from gateway.settings import Settings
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


def check(policy: RightsPolicy, request: ChatRequest, conversation: Conversation) -> None:
    check_workspace(policy, request, conversation)
    if notice := policy.task_refusal(request.tx, conversation):
        raise Refusal(f"notice.{notice.kind}")


def check_workspace(policy: RightsPolicy, request: ChatRequest, conversation: Conversation) -> None:
    """An owner may still read a conversation whose workspace is gone, but nobody can work in it."""
    if notice := policy.workspace_refusal(request.tx, request.read(conversation), request.actor):
        raise request.refusal(notice)


def check_agent(policy: RightsPolicy, request: ChatRequest, conversation: Conversation) -> None:
    """Words that are refused here stay out of the log, where the agent would read them in another's turn."""
    if notice := policy.agent_refusal(request.tx, conversation, request.actor):
        raise Refusal(f"notice.{notice.kind}", **notice.details)


def check_own_history(policy: RightsPolicy, conversation: Conversation) -> None:
    """Sidegate can neither rewind nor summarise a history that an agent keeps for itself."""
    if not policy.abilities(conversation).shares_history:
        raise Refusal("notice.agent_cannot", agent=policy.chosen_agent(conversation))


def check_model(settings: Settings) -> None:
    if not settings.has_model:
        raise Refusal("notice.no_model")


def reopen(request: ChatRequest, task: Task) -> None:
    if task.state == "closing":
        raise Refusal("task.closing")
    if task.state == "closed":
        work = WorktreeWork(task=task.id, origin=request.origin, report_to=request.place.key)
        change(request.tx, "opening", work)


def change(tx: Tx, state: str, work: WorktreeWork) -> None:
    tx.tasks.change(work.task, state=state)
    WORKTREE.schedule(tx, work.task, work)
