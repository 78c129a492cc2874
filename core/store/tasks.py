"""Tasks, and the workspaces that owners add and grant from a chat."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from core.store.table import Table, slots


@dataclass(frozen=True, slots=True, kw_only=True)
class Task:
    """Its conversations point to it. There can be several, since `/new` works in its thread."""

    id: int = 0
    creator: str
    state: Literal["opening", "open", "closing", "closed"] = "opening"
    repository: str
    """This is the folder of the workspace in which it was begun."""
    name: str
    """This names its worktree's folder."""
    branch: str
    has_worktree: bool = False
    """Outside a git repository, a task works in the workspace itself."""
    base: str = ""
    """Its work lands in this branch. A task of format 2, or one begun on no branch, has none."""
    upstream: str = ""
    """It goes on with this branch of the remote, and so is pushed there and not under its own name."""
    pull: int = 0
    """It goes on with this pull request."""
    from_fork: bool = False
    """It holds a stranger's code, so it never gets the workspace's `setup` or `copy` files."""


class TaskTable(Table[Task]):
    name = "tasks"
    record = Task

    def abandoned(self) -> list[Task]:
        """Returns those whose conversations have all been erased."""
        return self._all("NOT EXISTS (SELECT 1 FROM conversations WHERE task = tasks.id AND kind = 'main')")

    def exist(self) -> bool:
        return bool(self._one("1"))

    def open_of(self, accounts: Collection[str]) -> list[Task]:
        return self._all(
            f"creator IN ({slots(tuple(accounts))}) AND state = 'open' ORDER BY id DESC", *accounts
        )

    def open_elsewhere(self) -> list[Task]:
        """Returns the open tasks on other machines."""
        return self._all("state = 'open' AND repository LIKE '//%' ORDER BY id")

    def unclosed_of(self, accounts: Collection[str]) -> list[Task]:
        return self._all(
            f"creator IN ({slots(tuple(accounts))}) AND state != 'closed' ORDER BY id", *accounts
        )

    def creator_of(self, repository: str, branch: str) -> str:
        """Returns the account whose task made this branch, if any did."""
        found = self._one("repository = ? AND branch = ?", repository, branch)
        return found.creator if found else ""

    def open_by(self, account: str) -> int:
        return self._count("creator = ? AND state != 'closed'", account)


@dataclass(frozen=True, slots=True)
class AddedWorkspace:
    name: str
    path: str


class AddedWorkspaceTable(Table[AddedWorkspace]):
    name = "added_workspaces"
    key = "name"
    record = AddedWorkspace

    def every(self) -> list[AddedWorkspace]:
        return self._all("1 ORDER BY name")


@dataclass(frozen=True, slots=True)
class WorkspaceSetup:
    """What an owner has set from a chat for a workspace's new tasks. The settings overrule it."""

    workspace: str
    setup: str = ""
    copy: tuple[str, ...] = ()


class WorkspaceSetupTable(Table[WorkspaceSetup]):
    name = "workspace_setups"
    key = "workspace"
    record = WorkspaceSetup


@dataclass(frozen=True, slots=True)
class WorkspaceGrant:
    workspace: str
    account: str


class WorkspaceGrantTable(Table[WorkspaceGrant]):
    name = "workspace_grants"
    record = WorkspaceGrant

    def of(self, *grantees: str) -> list[str]:
        return [each.workspace for each in self._all(f"account IN ({slots(grantees)})", *grantees)]

    def every(self) -> list[WorkspaceGrant]:
        return self._all("true ORDER BY workspace, account")

    def holders(self, workspace: str) -> list[str]:
        return [each.account for each in self._all("workspace = ? ORDER BY account", workspace)]

    def take_back(self, workspace: str, account: str) -> None:
        self._delete("workspace = ? AND account = ?", workspace, account)

    def forget_account(self, account: str) -> None:
        self._delete("account = ?", account)

    def forget_workspace(self, workspace: str) -> None:
        self._delete("workspace = ?", workspace)
