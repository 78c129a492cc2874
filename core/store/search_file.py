"""Uses the search index on a thread of its own, and starts it afresh when it is damaged."""

import asyncio
import logging
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from core.store.search_index import SearchIndex
from core.support.errors import ToolError

log = logging.getLogger(__name__)

T = TypeVar("T")

_NO_DAMAGE = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_BUSY, sqlite3.SQLITE_INTERRUPT)


class SearchUnavailable(ToolError):
    """The index can't be used just now, as on a full disk."""


class SearchFile:
    def __init__(self, path: Path, terms: Callable[[str], list[str]]) -> None:
        self._path, self._terms = path, terms
        self._thread = ThreadPoolExecutor(1, "search")
        self._index: SearchIndex | None = None

    async def use(self, work: Callable[[SearchIndex], T]) -> T:
        """Runs work on the index, on its thread. After damage, the work runs again on an empty index."""
        return await self._on_thread(lambda: self._mending(work))

    async def discard(self) -> None:
        await self._on_thread(self._discard)

    async def close(self) -> None:
        if index := self._index:
            with suppress(sqlite3.ProgrammingError):  # The thread may have closed it meanwhile.
                index.db.interrupt()
        closed = self._thread.submit(self._close)
        self._thread.shutdown(wait=False)
        await asyncio.shield(asyncio.wrap_future(closed))

    async def _on_thread(self, work: Callable[[], T]) -> T:
        try:
            return await asyncio.wrap_future(self._thread.submit(work))
        except (sqlite3.Error, OSError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise SearchUnavailable(f"the search index can't be used just now ({cause}).") from None

    def _mending(self, work: Callable[[SearchIndex], T]) -> T:
        try:
            return work(self._opened())
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_FULL:  # What it has half written would keep the disk full.
                self._discard()
            if code in _NO_DAMAGE:
                raise
            log.warning("The search index is being made afresh: %s", error)
            self._discard()
            return work(self._opened())

    def _opened(self) -> SearchIndex:
        self._index = self._index or SearchIndex(self._path, self._terms)
        return self._index

    def _close(self) -> None:
        if index := self._index:
            self._index = None
            index.db.close()

    def _discard(self) -> None:
        self._close()
        for suffix in ("-wal", "-shm", ""):
            Path(f"{self._path}{suffix}").unlink(missing_ok=True)
