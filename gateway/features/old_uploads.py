"""Moves the uploads that formats 1 and 2 kept in workspaces to their conversations, once."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from core.engine.engine import Engine
from core.engine.ports import shelves_of, topic_shelf
from core.host.files import uploads
from core.host.policy import UPLOADS, Mount
from core.store.conversations import Actor
from core.store.transaction import Tx
from core.workspace.protocols import WorkspaceId
from gateway.chat.declare import on_due
from gateway.features.uploads import SWEEP
from gateway.support.deferred import Finish, WorkKind

_NOTE = re.compile(r"^\[A file was sent, and is now uploads/([^/\s\0.][^/\s\0]{0,200})\]$", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Announcement:
    conversation: int
    account: str
    topic: int
    text: str


ADOPT = WorkKind("adopt_uploads", list[Announcement])


@dataclass(frozen=True)
class OldUploads:
    engine: Engine

    @on_due(ADOPT)
    async def adopt(self, announcements: list[Announcement], _: int) -> Finish:
        workspaces = self.engine.workspaces
        found, scheduled = await self.engine.store.run(partial(self._sort, announcements))
        for (folder, shelf), names in found.items():
            needed = [name for name in names if name in scheduled]
            mount = Mount(workspaces.shelf(shelf), UPLOADS, writable=True)
            await workspaces.open_with(WorkspaceId(folder), [mount]).call(uploads.adopt, names, needed)
        return lambda tx: SWEEP.schedule(tx, "", 0)

    def _sort(self, found: list[Announcement], tx: Tx) -> tuple[dict[tuple[Path, str], list[str]], str]:
        """Also returns the schedules' words, since their runs find a file only in the workspace."""
        names: dict[tuple[Path, str], list[str]] = {}
        for each in found:
            if not (conversation := tx.conversations.find(each.conversation)):
                continue
            shelf = shelves_of(tx.conversations.lineage(conversation))[0]
            if each.topic:
                current = tx.research_topics.of(each.conversation, each.account).number
                shelf = topic_shelf(each.conversation, each.account, current)
            folder = self.engine.policy.rights(tx, conversation, Actor("", "", owner=True)).workspace
            names.setdefault((folder, shelf), []).extend(_NOTE.findall(each.text))
        return names, "\n".join(tx.schedules.texts())
