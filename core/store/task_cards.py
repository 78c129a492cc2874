"""How far each task's work has come on its way to the base, and who may merge it."""

from dataclasses import dataclass
from typing import Literal

from core.store.table import Table

Stage = Literal["working", "open", "merged", "closed"]
Checks = Literal["none", "pending", "passed", "failed"]
Review = Literal["none", "approved", "changes"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Work:
    """The task's branch, as last measured against its base."""

    way: Literal["forge", "remote", "local"] = "local"
    """It lands by a pull request, by a push to the base, or in the operator's repository."""
    base: str = ""
    against: str = ""
    """This is the base's ref in the operator's repository."""
    head: str = ""
    commits: int = 0
    behind: int = 0
    files: int = 0
    added: int = 0
    removed: int = 0
    uncommitted: int = 0
    offered: str = ""
    """A command named a remote at this address, which is not used until an owner accepts it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Remark:
    """A comment on a pull request, cut to a length that a chat can show."""

    id: str
    author: str
    writer: bool
    text: str
    path: str = ""
    line: int | None = None
    lines: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class PullState:
    """What the forge said last."""

    repo: str
    number: int
    url: str = ""
    state: Literal["open", "merged", "closed"] = "open"
    head: str = ""
    conflicts: bool = False
    checks: Checks = "none"
    failed: tuple[str, ...] = ()
    review: Review = "none"
    reviewers: tuple[str, ...] = ()
    remarks: tuple[Remark, ...] = ()
    """Only the latest are kept."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Pushes:
    tip: str = ""
    """The remote's branch was last seen here."""
    sending: str = ""
    """Sidegate was about to push this, and has not seen it arrive."""
    removed: tuple[str, ...] = ()
    """The branch was at these commits when someone else rewrote it."""
    theirs: str = ""
    """This is the last commit that someone else pushed to the branch. Every push must contain it."""
    held: str = ""
    """This is a digest of the changes to workflow files that wait for an owner."""
    allowed: str = ""
    offered: str = ""
    """The owners were asked in private to accept the remote at this address."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Following:
    seen: tuple[str, ...] = ()
    """These comments have been passed on."""
    failed_at: str = ""
    """The failure of this commit has been passed on."""
    rounds: int = 0
    """This counts the failures in a row that the agent was woken for."""
    wakes: int = 0
    """This counts the wakes for comments since a person last wrote."""
    waiting: tuple[str, ...] = ()
    """The agent was woken with these, and has not worked on them yet."""
    pinged: str = ""
    changed_at: float = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class Shown:
    number: int = 0
    """This counts the card's moves to the end of its thread."""
    head: str = ""
    """The branch was here when it last moved."""
    digest: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class TaskCard:
    task: int
    language: str
    work: Work = Work()
    pull: PullState | None = None
    pushes: Pushes = Pushes()
    following: Following = Following()
    merged: str = ""
    """This commit of the task's was merged."""
    deleting: bool = False
    problem: str = ""
    """This names the text of what holds the work up."""
    cause: str = ""
    asked: str = ""
    """The owners were asked in private for the merge that has this tag."""
    shown: Shown = Shown()

    @property
    def stage(self) -> Stage:
        """Returns how far the task's work has come. Work that is committed after a merge begins again."""
        if self.pull and self.pull.state != "merged":
            return self.pull.state
        return "merged" if self.merged and self.merged == self.work.head else "working"


class TaskCardTable(Table[TaskCard]):
    """`find(task)` gives a task's size, checks and review. One outside a git repository has no card."""

    name = "task_cards"
    key = "task"
    record = TaskCard


@dataclass(frozen=True, slots=True)
class MergeRight:
    workspace: str
    account: str


class MergeRightTable(Table[MergeRight]):
    name = "merge_rights"
    record = MergeRight

    def of(self, account: str) -> list[str]:
        return [each.workspace for each in self._all("account = ?", account)]

    def take_back(self, workspace: str, account: str) -> None:
        self._delete("workspace = ? AND account = ?", workspace, account)

    def forget_workspace(self, workspace: str) -> None:
        self._delete("workspace = ?", workspace)

    def forget_account(self, account: str) -> None:
        self._delete("account = ?", account)
