"""Moves the uploads that formats 1 and 2 kept in workspaces to their conversations, once."""

import asyncio
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from core.engine.engine import Engine
from core.engine.ports import shelves_of, topic_shelf
from core.host.files import uploads
from core.host.policy import UPLOADS, Mount
from core.store.conversations import Actor
from core.store.transaction import Tx
from core.support.errors import ToolError
from core.workspace.protocols import WorkspaceId
from gateway.chat.declare import on_due
from gateway.features.files.uploads import SWEEP, Uploads
from gateway.support.deferred import Finish, WorkKind

log = logging.getLogger(__name__)

_NOTE = re.compile(r"^\[A file was sent, and is now uploads/([^/\s\0.][^/\s\0]{0,200})\]$", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Announcement:
    conversation: int
    account: str
    topic: int
    text: str


ADOPT = WorkKind("adopt_uploads", list[Announcement])


class OldUploads:
    def __init__(self, engine: Engine, current: Uploads) -> None:
        self.engine, self._current = engine, current
        self._lock = asyncio.Lock()
        self._tried = self._moved = False

    async def shelved(self, shelves: Sequence[str]) -> None:
        """A turn waits for the move, or it would miss its own files and find those of a side chat."""
        if not self._tried:
            try:
                for announcements in await self.engine.store.run(ADOPT.pending):
                    await self._move(announcements)
            except ToolError as error:  # The stored work tries again, and no turn waits for that.
                log.warning("Not all earlier uploads have moved yet: %s", error)
            self._tried = True
        await self._current.shelved(shelves)

    @on_due(ADOPT)
    async def adopt(self, announcements: list[Announcement], _: int) -> Finish:
        await self._move(announcements)
        return lambda tx: SWEEP.schedule(tx, "", 0)

    async def _move(self, announcements: list[Announcement]) -> None:
        workspaces = self.engine.workspaces
        async with self._lock:
            if self._moved:
                return
            found, scheduled = await self.engine.store.run(partial(self._sort, announcements))
            for (folder, shelf), names in found.items():
                needed = [name for name in names if name in scheduled]
                mount = Mount(workspaces.shelf(shelf), UPLOADS, writable=True)
                await workspaces.open_with(WorkspaceId(folder), [mount]).call(uploads.adopt, names, needed)
            self._moved = True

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
