"""Copies a conversation's uploads to the machine where it works, before it next does anything there.

The originals stay with the gateway. So a file is taken while the machine is away, is in backups, and follows
its conversation to another workspace.
"""

import asyncio
import logging
import os
import stat
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary

from core.host.files import far
from core.support.errors import ToolError
from core.workspace.protocols import Unreachable, Workspace
from core.workspace.workspaces import Workspaces

log = logging.getLogger(__name__)

_REMEMBERED = 2000


class ShelfCopies:
    def __init__(self, near: Workspaces, state: Path, there: Callable[[], Workspace]) -> None:
        self._near, self._state, self._there = near, state, there
        self._sent: dict[str, dict[str, str]] = {}
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def forget(self) -> None:
        self._sent.clear()

    async def send(self, shelves: Sequence[str]) -> None:
        """Copies the shelves' new files to the machine. With nothing new, this asks nothing of it."""
        if self._near.shelved:
            await self._near.shelved(shelves)
        for name in shelves:
            shelf = self._near.shelf(name)
            async with self._locks.setdefault(shelf, asyncio.Lock()):
                if (files := _marks(self._state / shelf)) != self._sent.get(shelf, {}):
                    await self._send(shelf, files)
                    self._sent[shelf] = files
            if len(self._sent) > _REMEMBERED:
                del self._sent[next(iter(self._sent))]

    async def _send(self, shelf: str, files: dict[str, str]) -> None:
        lacking = set(await self._there().call(far.lacking, shelf, list(files)))
        for mark in filter(lacking.__contains__, files):
            try:
                data = await asyncio.to_thread(_read, self._state / shelf / files[mark])
                await self._there().call(far.receive, shelf, files[mark], mark, data)
            except Unreachable:
                raise
            except (ToolError, OSError) as error:  # One file must not stop all work there.
                log.warning("An upload did not reach its workspace's machine: %s", error)


def _marks(folder: Path) -> dict[str, str]:
    """Returns the name of each plain file, by a mark that changes when the file does."""
    found = {}
    with suppress(FileNotFoundError), os.scandir(folder) as entries:
        for each in entries:
            with suppress(FileNotFoundError):
                if stat.S_ISREG((status := each.stat(follow_symlinks=False)).st_mode):
                    found[far.mark_of(each.name, status)] = each.name
    return found


def _read(path: Path) -> bytes:
    """Reads a file without following a link, since commands can write a shelf."""
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        return file.read() or b""
