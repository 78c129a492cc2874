"""What a person and the agent are told of a task as it opens."""

from core.git.starts import Start
from core.store.conversations import Conversation
from core.store.tasks import Task
from gateway import texts

_ORIGINS = {
    "fetched": "ready.fetched",
    "local": "ready.local",
    "ahead": "ready.ahead",
    "diverged": "ready.diverged",
    "unreachable": "ready.unreachable",
    "task": "ready.from_task",
    "fork": "ready.fork",
}
_BRIEF = (
    "[You work in a checkout of your own of the repository {repository}, on the branch {branch}{base}. "
    "Test your work, and commit it there. Scratch files go in /tmp. `git fetch` works. Don't push or open "
    "a pull request: {landing}.]"
)
_LANDING = "the person does that from the task's card, and from then on Sidegate pushes each commit"


def origin(language: str, task: Task, conversation: Conversation, start: Start | None) -> str:
    """Names the repository, the base and the branch."""
    if not task.has_worktree:
        return texts.text(language, "task.shares_folder")
    name = conversation.workspace or texts.plain(language, "card.default_workspace")
    lines = [texts.text(language, "task.on_branch", repository=name, branch=task.branch)]
    if start:
        detail = texts.shorten(start.detail, 200)
        lines.append(texts.text(language, _ORIGINS[start.how], source=start.source, detail=detail))
    if task.upstream:
        key = "ready.on_pull" if task.pull else "ready.on_upstream"
        lines.append(texts.text(language, key, pull=task.pull, upstream=task.upstream, base=task.base))
    elif start and task.base and start.how in ("task", "fork"):
        lines.append(texts.text(language, "ready.lands_in", base=task.base))
    return " ".join(lines)


def brief(task: Task, conversation: Conversation) -> str:
    return _BRIEF.format(
        repository=conversation.workspace or "in this workspace",
        branch=task.branch,
        base=task.base and f", which is to be merged into {task.base}",
        landing=f"Sidegate pushes each commit to pull request #{task.pull}" if task.pull else _LANDING,
    )
