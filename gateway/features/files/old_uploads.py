"""Moves the uploads that formats 1 and 2 kept in workspaces to their conversations, once."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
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

_Names = dict[tuple[Path, str], list[str]]
"""The names of the files, by the workspace that they are in and the shelf that they go to."""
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
        self._left: _Names | None = None
        """These have yet to move. This is None until the stored work has been read."""
        self._scheduled = ""

    async def shelved(self, shelves: Sequence[str]) -> None:
        """Waits until the old uploads have moved, and then for the shelves.

        Otherwise work would miss its own files and find those of a side chat. So it is refused in a workspace
        whose files can't move, and in no other.
        """
        if self._left is None or self._left:
            await self._move(int(shelves[0].partition("-")[0]))
        await self._current.shelved(shelves)

    @on_due(ADOPT)
    async def adopt(self, _: list[Announcement], __: int) -> Finish:
        await self._move()
        return lambda tx: SWEEP.schedule(tx, "", 0)

    async def _move(self, conversation: int = 0) -> None:
        """Moves the files of that conversation's workspace, or all. A failure holds up no other file."""
        workspaces, failures = self.engine.workspaces, []
        async with self._lock:
            if self._left is None:
                self._left, self._scheduled = await self.engine.store.run(self._sort)
            only = await self.engine.store.run(partial(self._folder, conversation)) if self._left else None
            for (folder, shelf), names in list(self._left.items()):
                if only not in (None, folder):
                    continue
                needed = [name for name in names if name in self._scheduled]
                mount = Mount(workspaces.shelf(shelf), UPLOADS, writable=True)
                try:
                    await workspaces.open_with(WorkspaceId(folder), [mount]).call(
                        uploads.adopt, names, needed
                    )
                except ToolError as error:
                    failures.append(error)
                else:
                    del self._left[folder, shelf]
        if failures:
            raise ToolError(
                "This workspace is closed until the files that were sent before the upgrade have moved "
                f"from its uploads folder to their conversations. {failures[0]}"
            )

    def _folder(self, number: int, tx: Tx) -> Path | None:
        if not (conversation := tx.conversations.find(number)):
            return None
        return self.engine.policy.rights(tx, conversation, Actor("", "", owner=True)).workspace

    def _sort(self, tx: Tx) -> tuple[_Names, str]:
        """Returns the old uploads' names by workspace and shelf, and the schedules' words.

        A schedule's run finds a file only in the workspace.
        """
        names: _Names = {}
        for each in chain.from_iterable(ADOPT.pending(tx)):
            if not (folder := self._folder(each.conversation, tx)):
                continue
            shelf = shelves_of(tx.conversations.lineage(tx.conversations[each.conversation]))[0]
            if each.topic:
                current = tx.research_topics.of(each.conversation, each.account).number
                shelf = topic_shelf(each.conversation, each.account, current)
            names.setdefault((folder, shelf), []).extend(_NOTE.findall(each.text))
        return names, "\n".join(tx.schedules.texts())
