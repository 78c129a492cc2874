"""`/workspace add` and `/workspace remove`."""

import asyncio
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from adapters.contract import Act, Button
from core.git.run import clone_repository, run_git
from core.git.trees import remove_tree
from core.host.errors import GitError
from core.host.git_layout import real_path
from core.store.database import Store
from core.store.notes import about_workspace
from core.store.tasks import AddedWorkspace
from core.store.transaction import Tx
from core.support.secrets import MASK
from gateway import texts
from gateway.chat.declare import on_due, tag_of
from gateway.chat.parse import pick
from gateway.chat.request import ChatRequest, ChatRequests, Refusal
from gateway.conversation import hooks
from gateway.people.policy import RightsPolicy
from gateway.settings import Settings
from gateway.settings.fitness import faults
from gateway.settings.sections.agent import WorkspaceEntry
from gateway.support.deferred import Finish, WorkKind

WORKSPACE_REMOVED = "workspace removed"
_URL = re.compile(r"(https?|ssh|git|file)://\S+|[\w.-]+@[\w.-]+:\S+", re.IGNORECASE)
_CREDENTIALS = re.compile(r"(?i)(?<=^http://)\S*@|(?<=^https://)\S*@|:[^/@]*(?=@)|[?#].*")
"""Over HTTP a token may stand alone as the name, or in the query. Over SSH the name is no secret."""
_QUOTES = "\"'`“”‘’<>"
_LONGEST_ADDRESS = 2000


@dataclass(frozen=True, slots=True)
class Cloning:
    name: str
    url: str
    act: Act


CLONE = WorkKind("clone", Cloning)


@dataclass(frozen=True)
class WorkspaceAdding:
    store: Store
    policy: RightsPolicy
    requests: ChatRequests
    settings: Settings
    settings_files: Sequence[Path]

    @hooks.in_background
    async def run(self) -> None:
        await self.store.run(self.policy.workspaces.note_added)

    def add(self, request: ChatRequest, typed: str) -> None:
        if not 0 < len(source := typed.strip().strip(_QUOTES)) <= _LONGEST_ADDRESS:
            raise Refusal("usage.workspace")
        if _URL.fullmatch(source):
            name = self._unused_name(request.tx, _CREDENTIALS.sub("", source))
            CLONE.schedule(request.tx, name, Cloning(name, source, request.act))
            return request.tell("workspace.cloning", name=name)
        if not os.path.isabs(path := os.path.expanduser(source)) or not path.isprintable():
            raise Refusal(
                "usage.workspace"
            )  # It is not repeated, since it may be a mistyped URL with a token.
        folder = real_path(Path(path))
        trial = self.settings.model_copy(update={"workspaces": {"new": WorkspaceEntry(path=folder)}})
        for setting, objection in faults(trial, self.settings_files):
            if setting[0] == "workspaces":
                raise Refusal("workspace.unfit", cause=objection)
        for name, known in self.policy.workspaces.folders(request.tx).items():
            if known == folder:
                raise Refusal("workspace.known", name=name)
        self._store(request, self._unused_name(request.tx, folder.name), folder, str(folder))

    def remove(self, request: ChatRequest, typed: str) -> None:
        """Removes an added workspace, with its grants and notes.

        Its files stay, since they may be the only copy of someone's work.
        """
        if not (name := pick(typed, (each.name for each in request.tx.added_workspaces.every()))):
            raise Refusal("workspace.not_added")
        request.tx.added_workspaces.remove(name)
        request.tx.workspace_grants.forget_workspace(name)
        request.tx.workspace_setups.remove(name)
        request.tx.notes.forget(about_workspace(name))
        self.policy.workspaces.note_added(request.tx)
        request.tx.audit.note(request.actor, "workspace_removed", name)
        request.tx.merge_rights.forget_workspace(name)
        request.tx.signal(WORKSPACE_REMOVED)
        request.tell("workspace.removed", name=name)

    @on_due(CLONE)
    async def clone(self, cloning: Cloning, _: int) -> Finish:
        folder, cause = self.policy.workspaces.clones / cloning.name, ""
        partial_clone = folder.with_name(f".{folder.name}")
        try:
            if not await asyncio.to_thread(folder.exists):  # Otherwise a crash came just after the clone.
                await remove_tree(partial_clone)
                await clone_repository(cloning.url, partial_clone, secrets=self.settings.secrets())
                # The agent can read the repository's configuration.
                public = _CREDENTIALS.sub("", cloning.url)
                await run_git("config", "remote.origin.url", public, folder=partial_clone)
                await asyncio.to_thread(partial_clone.rename, folder)
        except GitError as error:
            cause = texts.shorten(_without_credentials(str(error), cloning.url), 400)
        return partial(self._cloned, cloning, folder, cause)

    def _cloned(self, cloning: Cloning, folder: Path, cause: str, tx: Tx) -> None:
        tx.scrub()
        if not ((request := self.requests.of(tx, cloning.act)) and request.actor.owner):
            return
        if cause:
            request.tell("workspace.not_cloned", cause=cause)
        else:
            self._store(request, cloning.name, folder, _CREDENTIALS.sub("", cloning.url))
        if request.message and _CREDENTIALS.search(cloning.url):
            request.tell("workspace.delete_credentials")

    def _store(self, request: ChatRequest, name: str, folder: Path, source: str) -> None:
        request.tx.audit.note(request.actor, "workspace_added", name, source)
        request.tx.added_workspaces.add(AddedWorkspace(name, str(folder)))
        request.tx.workspace_grants.forget_workspace(name)  # The settings may once have had that name.
        request.tx.merge_rights.forget_workspace(name)
        request.tx.workspace_setups.remove(name)
        request.tx.notes.forget(about_workspace(name))
        self.policy.workspaces.note_added(request.tx)
        button = Button(f"workspace:{tag_of(name)}", request.plain("button.use_here"))
        request.post(request.text("workspace.added", name=name), buttons=((button,),))

    def _unused_name(self, tx: Tx, source: str) -> str:
        last = re.split("[/:]", source.rstrip("/").removesuffix(".git").rstrip("/"))[-1]
        stem = "-".join(re.findall(r"\w+", last))[:40] or "workspace"
        taken = ["default", *self.policy.workspaces.folders(tx), *(each.name for each in CLONE.pending(tx))]
        name, number = stem, 1
        while pick(name, taken) or (self.policy.workspaces.clones / name).exists():
            name = f"{stem}-{(number := number + 1)}"
        return name


def _without_credentials(text: str, url: str) -> str:
    parts = {part for found in _CREDENTIALS.findall(url) for part in re.split("[:@?#&=]", found) if part}
    for part in sorted({*parts, *map(unquote, parts)}, key=len, reverse=True):
        text = text.replace(part, MASK)
    return text
