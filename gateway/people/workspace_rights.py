"""Which workspaces there are, and who may use each."""

import os
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

from core.engine.ports import Notice
from core.store.conversations import Actor, Conversation
from core.store.tasks import Task
from core.store.transaction import Tx
from core.workspace.protocols import IN_STATE, WorkspaceId
from gateway.people.access import Access
from gateway.settings import Settings
from gateway.settings.folders import id_of


def stands_for_owner(access: Access, tx: Tx, actor: Actor) -> bool:
    """Whether a forge, or Sidegate itself, began this work for an owner.

    It has no owner's rights, but must still reach an owner's task.
    """
    return (actor.for_forge or actor.lowered) and access.role(access.account(tx, actor.account)) == "owner"


class WorkspaceRights:
    def __init__(self, settings: Settings, access: Access) -> None:
        self._settings, self._access = settings, access
        self.homes = Path(os.path.realpath(settings.data_dir / "workspaces"))
        self.clones = self.homes / "clones"
        self.added_folders: Sequence[Path] = ()
        """A sandbox's policy is made from these, outside any transaction."""
        self.reload()

    def reload(self) -> None:
        listed = self._settings.workspaces.items()
        self._listed = {name: id_of(self._settings, each).path for name, each in listed}

    def folders(self, tx: Tx) -> dict[str, Path]:
        """Returns every named workspace. One in the settings wins over an added one of the same name."""
        return {each.name: Path(each.path) for each in tx.added_workspaces.every()} | self._listed

    def note_added(self, tx: Tx) -> None:
        folders = [Path(each.path) for each in tx.added_workspaces.every()]
        tx.after(partial(setattr, self, "added_folders", folders))

    def usable_by(self, tx: Tx, actor: Actor) -> list[str]:
        """Returns the names of the workspaces that this person may use."""
        if actor.owner or stands_for_owner(self._access, tx, actor):
            return list(self.folders(tx))
        names = self._access.names(tx, actor.account)
        allowed = {name for name, each in self._settings.workspaces.items() if names & set(each.allow)}
        allowed.update(tx.workspace_grants.of(*names))
        return [name for name in self.folders(tx) if name in allowed]

    def may_use(self, tx: Tx, conversation: Conversation, actor: Actor) -> bool:
        return not self.refusal(tx, conversation, actor)

    def withheld(self, tx: Tx, workspaces: Collection[str], actor: Actor) -> list[str]:
        """Returns those whose contents the person may not see. One that is gone is for owners alone."""
        if actor.owner or not workspaces:
            return []
        return sorted(set(workspaces).difference(self.usable_by(tx, actor)))

    def folder_of(self, tx: Tx, conversation: Conversation) -> Path:
        """Returns the folder of the conversation's workspace.

        For a task, this is the repository and not its worktree.
        """
        name = conversation.workspace
        return self.folders(tx)[name] if name else self.homes / conversation.home

    def worktree(self, task: Task) -> Path:
        if machine := WorkspaceId(Path(task.repository)).machine:
            return WorkspaceId.on(machine, IN_STATE / "workspaces/tasks" / task.name).path
        return self.homes / "tasks" / task.name

    def refusal(self, tx: Tx, conversation: Conversation, actor: Actor) -> Notice | None:
        """Says why this person may not work in the conversation.

        That takes its workspace, and every other whose contents its history holds.
        """
        name = conversation.workspace
        if name and name not in self.usable_by(tx, actor):
            details = {"name": name, "person": actor.name}
            return Notice("workspace_barred" if name in self.folders(tx) else "workspace_gone", details)
        if withheld := self.withheld(tx, tx.conversations.workspaces_held(conversation), actor):
            return Notice("history_barred", {"name": withheld[0], "person": actor.name})
        return None
