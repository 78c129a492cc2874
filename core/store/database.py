"""Runs transactions.

A piece of work is a plain function, so nothing can come between its reads and its writes. It runs on the
event loop, against SQLite's page cache; only the commit, which waits for the disk, runs on aiosqlite's
thread. All work that arrives during one commit shares the next.
"""

import asyncio
import logging
import sqlite3
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import aiosqlite

from core.store import archive, schema
from core.store.transaction import DatabaseFault, Tx, database_faults
from core.support.clock import Clock

log = logging.getLogger(__name__)

T = TypeVar("T")
_Work = tuple[Callable[[Tx], Any], asyncio.Future[Any]]

_BATCH = 32
"""This bounds how long the event loop is kept from everything else."""
_RETRY_SECONDS = 0.5
_CHECKED_BYTES = 16 * 2**20
"""Reading through a larger database would slow the start. Damage in one is found when it is met."""


class Store:
    def __init__(
        self, path: Path, db: sqlite3.Connection, thread: aiosqlite.Connection, clock: Clock
    ) -> None:
        self.problem = ""
        """This says why nothing can be stored at the moment."""
        self._path = path
        self._db = db
        self._thread = thread
        self._clock = clock
        self._tx = Tx(db, self.wake)
        self._tx.scrub()  # A crash may have come between an erasure and its scrubbing.
        self._queue: deque[_Work] = deque()
        self._committing = False
        self._arrived = asyncio.Event()
        self._watchers: dict[str, set[asyncio.Event]] = {}
        self.serving = asyncio.create_task(self._serve())
        """This task ends only with a `StoreError`, when waiting won't help. No work is done after."""

    @classmethod
    @asynccontextmanager
    async def open(cls, path: Path, clock: Clock) -> AsyncIterator["Store"]:
        with archive.exclusive(path):
            db = _connect(path)
            async with aiosqlite.Connection(lambda: db, iter_chunk_size=64) as thread:
                store = cls(path, db, thread, clock)
                try:
                    yield store
                finally:
                    store.serving.cancel()
                    await asyncio.gather(store.serving, return_exceptions=True)

    def run(self, work: Callable[[Tx], T]) -> asyncio.Future[T]:
        """The future is done once the work is on disk. Work may be rerun, so effects go in `Tx.after`."""
        done: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._queue.append((work, done))
        self._arrived.set()
        return done

    async def read(self, work: Callable[[Tx], T]) -> T:
        """Runs work that changes nothing: at once, if no other work is ahead of it."""
        if not (self._queue or self._committing):
            self._tx.now = self._clock.now()
            with suppress(sqlite3.Error):  # `run` handles each kind of error.
                return work(self._tx)
        return await self.run(work)

    async def until(
        self, topic: str, check: Callable[[Tx], T | None], deadline: float | None = None
    ) -> T | None:
        """Check now and at each signal, until there is a result. Every write signals the topic `*`."""
        with self._watching(topic) as signalled:
            while (result := await self.run(check)) is None:
                if deadline is not None and self._clock.now() >= deadline:
                    break
                await self._clock.wait(signalled, deadline)
            return result

    async def repeat(self, topic: str, work: Callable[[Tx], float | None]) -> None:
        """Run the work now, at each signal, and at the moment that it returns."""
        with self._watching(topic) as signalled:
            while True:
                await self._clock.wait(signalled, await self.run(work))

    @contextmanager
    def _watching(self, topic: str) -> Iterator[asyncio.Event]:
        watchers = self._watchers.setdefault(topic, set())
        watchers.add(signalled := asyncio.Event())
        try:
            yield signalled
        finally:
            watchers.discard(signalled)
            if not watchers:
                del self._watchers[topic]

    def wake(self, topic: str) -> None:
        for watcher in self._watchers.get(topic, ()):
            watcher.set()

    async def _serve(self) -> None:
        while True:
            if not self._queue:
                self._arrived.clear()
                await self._arrived.wait()
            batch = [self._queue.popleft() for _ in range(min(len(self._queue), _BATCH))]
            with archive.explained(self._path):
                await self._attempt(batch)

    async def _attempt(self, batch: list[_Work]) -> None:
        self._committing = True
        try:
            with database_faults():
                await self._commit(batch)
        except DatabaseFault as fault:
            with suppress(sqlite3.Error):
                self._db.rollback()
            self._tx.effects.clear()
            if fault.lasting:
                raise fault.cause from None
            self._queue.extendleft(reversed(batch))
            self._report(str(fault.cause))
            await self._clock.sleep(_RETRY_SECONDS)
        else:
            self._committing = False
            self._conclude()
            await asyncio.sleep(0)

    async def _commit(self, batch: list[_Work]) -> None:
        tx, changes = self._tx, self._db.total_changes
        tx.now = self._clock.now()
        self._db.execute("BEGIN")
        for work, done in batch:
            if done.cancelled():
                continue
            try:
                with tx.attempt():
                    result = work(tx)
                tx.after(partial(_settle, done, done.set_result, result))
            except Exception as error:
                tx.after(partial(_settle, done, done.set_exception, error))
        if self._db.total_changes == changes:
            self._db.commit()
            return
        await self._thread.commit()
        self._report("")
        tx.signal("*")
        if tx.scrubbing:
            with suppress(sqlite3.OperationalError):  # If a backup is reading, the next write tries again.
                ((busy, *_),) = await self._thread.execute_fetchall("PRAGMA wal_checkpoint(TRUNCATE)")
                tx.scrubbing = bool(busy)

    def _conclude(self) -> None:
        for effect in self._tx.effects:
            try:
                effect()
            except Exception:
                log.exception("An effect of stored work failed")
        self._tx.effects.clear()

    def _report(self, problem: str) -> None:
        if problem and not self.problem:
            log.error("Nothing can be stored (%s). All work waits, and goes on when that is mended", problem)
        elif self.problem and not problem:
            log.warning("The database works again")
        self.problem = problem


def _settle(done: asyncio.Future[Any], how: Callable[[Any], None], outcome: object) -> None:
    if not done.cancelled():
        how(outcome)


def _connect(path: Path) -> sqlite3.Connection:
    with archive.explained(path):
        # Only a connection that may write can take back what a crash left in a journal.
        if path.exists() and not Path(f"{path}-journal").exists():
            _inspect(path)
        path.touch(0o600)  # The folder can be written to, or there would be no lock.
        db = sqlite3.connect(path, isolation_level=None, check_same_thread=False, cached_statements=256)
        try:
            schema.version(db, path)
            for pragma in (
                "journal_mode = WAL",
                "synchronous = FULL",
                "secure_delete = ON",
                "temp_store = MEMORY",
            ):
                db.execute(f"PRAGMA {pragma}")
            schema.migrate(db, path)
            db.execute("PRAGMA foreign_keys = ON")  # Any sooner, a table's rebuild would empty others.
            # A commit that overwrites the WAL syncs faster than one that lengthens it, so it wraps early.
            db.execute("PRAGMA wal_autocheckpoint = 256")
            db.execute("PRAGMA busy_timeout = 0")  # Waiting for a lock would stop the event loop.
        except BaseException:
            db.close()
            raise
    return db


def _inspect(path: Path) -> None:
    """Refuses a foreign, newer or damaged database before anything could write to it."""
    if path.stat().st_size <= _CHECKED_BYTES:
        archive.check(path)
    else:
        with archive.reading(path):
            pass
