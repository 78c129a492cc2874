"""Runs transactions.

A piece of work is a plain function, so nothing can come between its reads and its writes. It runs on the
event loop, against SQLite's page cache; only the commit, which waits for the disk, runs on aiosqlite's
thread. All work that arrives during one commit shares the next.

A task may get a head start on a commit: it takes its first step before the commit begins, and its work
joins the open transaction. That is how a model's request leaves without waiting for the disk.
"""

import asyncio
import logging
import shutil
import sqlite3
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import aiosqlite

from core.store import archive, erasure, schema
from core.store.connection import Connection
from core.store.errors import StoreError
from core.store.transaction import DatabaseFault, Tx, database_faults
from core.support.clock import LONG_AGO, Clock, Moment

log = logging.getLogger(__name__)

T = TypeVar("T")
_Work = tuple[Callable[[Tx], Any], asyncio.Future[Any]]

_BATCH = 32
"""This bounds how long the event loop is kept from everything else."""
_RETRY_SECONDS = 0.5
_LONGEST_RETRY_SECONDS = 10
_SCRUBBED = "scrubbed"
_CHECKED_BYTES = 16 * 2**20
"""Reading through a larger database would slow the start. Damage in one is found when it is met."""
_PAGE_BYTES = 4096
_LARGE_BYTES = 2**20
"""Work that needs more than this may fail for its size. With less than this free, the disk is full."""
_ERASED_BYTES = 2**18
"""One commit erases about this much."""


class NotEnoughDiskSpace(StoreError):
    """One piece of work is too large for the disk, which still has room for ordinary work."""

    def __init__(self) -> None:
        super().__init__("There is not enough free disk space to store this.")


class Store:
    def __init__(self, path: Path, db: Connection, thread: aiosqlite.Connection, clock: Clock) -> None:
        self.problem = ""
        """This says why nothing can be stored at the moment."""
        self.path = path
        self._db = db
        self._thread = thread
        self.clock = clock
        self._tx = Tx(db, self.wake)
        self._tx.scrub()  # A crash may have come between an erasure and its scrubbing.
        self._erasing = erasure.unfinished(db)
        self._erased_bytes = _ERASED_BYTES
        self._erase_at = LONG_AGO
        """Erasing and scrubbing rest until then, after a reader or a full disk was in their way."""
        self._singly = 0
        """So many pieces of work get a commit each, to show which of them is too large."""
        self._wal_was_empty = False
        self._size: int | None = None
        """The database had this many bytes after the last piece of work."""
        self._queue: deque[_Work] = deque()
        self._committing = False
        self._ahead: set[asyncio.Task[None]] = set()
        """These tasks have a head start on the next commit."""
        self._fault: DatabaseFault | None = None
        """One of them has met this, so the transaction must be taken back."""
        self._failed = False
        """The last commit failed."""
        self._arrived = asyncio.Event()
        self._watchers: dict[str, set[asyncio.Event]] = {}
        self._counting: dict[asyncio.Event, int] = {}
        """Each of these is set once so many rows have been written."""
        self.serving = asyncio.create_task(self._serve())
        """This task ends only with a `StoreError`, when waiting won't help. No work is done after."""

    @classmethod
    @asynccontextmanager
    async def open(
        cls, path: Path, clock: Clock, on_wait: Callable[[str], None] = lambda _: None
    ) -> AsyncIterator["Store"]:
        """Locks and opens the database. On a full disk this waits for room, and tells `on_wait` why."""
        with ExitStack() as lock:

            def connect() -> Connection:
                lock.close()
                lock.enter_context(archive.exclusive(path))
                return _connect(path)

            db = await once_there_is_room(connect, clock, on_wait)
            async with aiosqlite.Connection(lambda: db, iter_chunk_size=64) as thread:
                store = cls(path, db, thread, clock)
                try:
                    yield store
                finally:
                    store.serving.cancel()
                    await asyncio.gather(store.serving, return_exceptions=True)

    def run(self, work: Callable[[Tx], T], *, ahead: bool = False) -> asyncio.Future[T]:
        """Queues work for a transaction.

        The future is done once the work is on disk. Work may be rerun, so effects go in `Tx.after`.
        With `ahead`, a task that has a head start gets its result at once, and so before that.
        """
        done: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        if ahead and asyncio.current_task() in self._ahead:
            self._join(work, done)
        else:
            self._queue.append((work, done))
            self._arrived.set()
        return done

    def head_start(self, start: Callable[[], asyncio.Task[None]]) -> None:
        """Starts a task ahead of the commit of the calling work, and cancels it if that is taken back.

        Nothing is started if other work waits, which the task would pass, or if the last commit failed.
        """
        if not (self._queue or self._failed):
            self._ahead.add(task := start())
            self._tx.on_rollback(task.cancel)

    async def read(self, work: Callable[[Tx], T], *, ahead: bool = False) -> T:
        """Runs work that changes nothing: at once, if no other work is ahead of it."""
        if not (self._queue or self._committing):
            self._tx.now, changes = self.clock.wall(), self._db.total_changes
            try:
                with suppress(sqlite3.Error):  # `run` handles each kind of error.
                    result = work(self._tx)
                    if not self._db.in_transaction:
                        self._conclude()
                        return result
            finally:
                # Only `run` commits what it wrote after all. A fault may have ended that transaction already.
                if self._db.in_transaction or self._db.total_changes != changes:
                    self._db.rollback()
                    self._tx.taken_back()
        return await self.run(work, ahead=ahead)

    async def until(
        self, topic: str, check: Callable[[Tx], T | None], deadline: Moment | None = None
    ) -> T | None:
        """Check now and at each signal, until there is a result. Every write signals the topic `*`."""
        with self._watching(topic) as signalled:
            while (result := await self.run(check)) is None:
                if deadline is not None and self.clock.now() >= deadline:
                    break
                await self.clock.wait(signalled, deadline)
            return result

    async def repeat(self, topic: str, work: Callable[[Tx], float | None]) -> None:
        """Run the work now, at each signal, and at the moment that it returns."""
        with self._watching(topic) as signalled:
            while True:
                await self.clock.wait_wall(signalled, await self.run(work))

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

    async def changed_since(self, count: int, rows: int = 1) -> int:
        """Waits until the number of rows ever written is so many past `count`, and returns it."""
        if self._db.total_changes < count + rows:
            self._counting[reached := asyncio.Event()] = count + rows
            try:
                await reached.wait()
            finally:
                del self._counting[reached]
        return self._db.total_changes

    async def scrubbed(self) -> None:
        """Waits until the database's files hold no trace of anything that has been erased so far."""
        with self._watching(_SCRUBBED) as signalled:
            await self.run(Tx.scrub)
            while self._erasing or self._tx.scrubbing:
                await self.clock.wait(signalled, None)

    async def _serve(self) -> None:
        while True:
            if not self._queue:
                self._arrived.clear()
                unfinished = self._erasing or self._tx.scrubbing
                await self.clock.wait(self._arrived, self._erase_at if unfinished else None)
            size = min(len(self._queue), 1 if self._singly else _BATCH)
            with archive.explained(self.path):
                await self._attempt([self._queue.popleft() for _ in range(size)])

    async def _attempt(self, batch: list[_Work]) -> None:
        """Commits a batch of work, or recovers from its failure.

        An empty batch only takes erasing a step further.
        """
        self._committing = True
        try:
            with database_faults():
                await self._commit(batch)
        except DatabaseFault as fault:
            with suppress(sqlite3.Error):
                self._db.rollback()
            self._tx.taken_back()
            self._ahead.clear()
            self._size, self._failed = None, True
            if fault.lasting:
                raise fault.cause from None
            await self._retry_failed_commit(batch, fault.cause)
        else:
            self._singly, self._wal_was_empty = max(0, self._singly - 1), False
            if self._tx.scrubbing and (batch or self.clock.now() >= self._erase_at):
                await self._scrub()
            self._committing = False
            self._conclude()
            await asyncio.sleep(0)

    async def _commit(self, batch: list[_Work]) -> None:
        tx, changes = self._tx, self._db.total_changes
        tx.now = self.clock.wall()
        for work, done in batch:
            if done.cancelled():
                continue
            try:
                with tx.attempt():
                    result = self._within_room(work)
                tx.after(partial(_settle, done, done.set_result, result))
            except Exception as error:
                tx.after(partial(_settle, done, done.set_exception, error))
        if self._db.total_changes != changes or not batch:
            self._erase_some()
        if self._ahead:
            await self._let_ahead()
        if self._db.total_changes == changes:
            self._db.commit()
            return
        await self._thread.commit()
        self._failed = False
        self._report("")
        tx.signal("*")
        for reached, count in self._counting.items():
            if self._db.total_changes >= count:
                tx.after(reached.set)

    async def _let_ahead(self) -> None:
        """Lets the tasks that have a head start run until each first has to wait."""
        await asyncio.sleep(0)
        self._ahead.clear()
        fault, self._fault = self._fault, None
        if fault:
            raise fault
        await asyncio.sleep(0)  # aiohttp writes a request one step later. The commit's thread would delay it.

    def _join(self, work: Callable[[Tx], T], done: asyncio.Future[T]) -> None:
        """Runs work in the open transaction. After a fault, its task waits here until it is cancelled."""
        try:
            with database_faults(), self._tx.attempt():
                result = self._within_room(work)
        except DatabaseFault as fault:
            self._fault = fault
            self._ahead.clear()
        except Exception as error:
            done.set_exception(error)
        else:
            done.set_result(result)

    def _within_room(self, work: Callable[[Tx], T]) -> T:
        """Runs work, and refuses it if its new pages would fill the disk.

        They need room twice, in the WAL and then in the database.
        """
        before, changes = self._size or self._measure(), self._db.total_changes
        result = work(self._tx)
        after = before if self._db.total_changes == changes else self._measure()
        if (grown := after - before) > _LARGE_BYTES:
            room = shutil.disk_usage(self.path).free + min(grown, self._wal_size())
            if _LARGE_BYTES <= room < 2 * grown + _LARGE_BYTES:
                self._tx.scrub()  # This gives back what the work spilled into the WAL.
                raise NotEnoughDiskSpace
        self._size = after
        return result

    def _erase_some(self) -> None:
        """Takes erasing one step further.

        A short log goes in the very commit that erases its conversation.
        """
        begun, self._erasing = self._erasing, erasure.unfinished(self._db)
        if not self._erasing or self._singly or self.clock.now() < self._erase_at:
            return
        if self._wal_size() < 2 * _LARGE_BYTES:
            erasure.step(self._db, self._erased_bytes)
            self._tx.after(self._note_erased)
        if begun or erasure.unfinished(self._db):
            self._tx.scrub()  # Emptying the WAL between steps keeps it from filling the disk.

    def _note_erased(self) -> None:
        self._erasing = erasure.unfinished(self._db)
        self._erased_bytes = min(_ERASED_BYTES, self._erased_bytes * 2)
        self.wake(_SCRUBBED)

    async def _scrub(self) -> None:
        if await self._empty_wal():
            self._tx.scrubbing = False
            self.wake(_SCRUBBED)
        else:
            self._erase_at = self.clock.now() + _RETRY_SECONDS

    async def _empty_wal(self) -> bool:
        """Empties the WAL, and returns whether that worked.

        This fails while a backup is reading, or if the database has no room to grow.
        """
        try:
            ((busy, *_),) = await self._thread.execute_fetchall("PRAGMA wal_checkpoint(TRUNCATE)")
        except sqlite3.OperationalError:
            return False
        return not busy

    async def _retry_failed_commit(self, batch: list[_Work], cause: sqlite3.Error) -> None:
        """Queues a batch again after a failed commit, piece by piece if the disk was full.

        Work fails only if it alone outgrew a large, empty WAL. In any doubt, it waits.
        """
        full = cause.sqlite_errorcode == sqlite3.SQLITE_FULL
        written = self._wal_size()
        emptied = full and await self._empty_wal()
        if not batch:
            self._erased_bytes = max(1, self._erased_bytes // 4)
            self._erase_at = self.clock.now() + _RETRY_SECONDS
            self._committing, self._singly = False, 0
        elif emptied and self._singly and self._wal_was_empty and written >= _LARGE_BYTES:
            ((_, done),) = batch
            log.error("A piece of work is refused, because the disk has only %d MB free", written // 10**6)
            _settle(done, done.set_exception, NotEnoughDiskSpace())
            self._committing, self._singly = False, self._singly - 1
        else:
            self._queue.extendleft(reversed(batch))
            if not emptied or (self._singly and self._wal_was_empty):
                self._report(str(cause))
                await self.clock.sleep(_RETRY_SECONDS)
            self._singly = max(self._singly, len(batch)) if full else 0
        self._wal_was_empty = emptied

    def _measure(self) -> int:
        return int(self._db.execute("PRAGMA page_count").fetchone()[0]) * _PAGE_BYTES

    def _wal_size(self) -> int:
        wal = Path(f"{self.path}-wal")
        return wal.stat().st_size if wal.exists() else 0

    def _conclude(self) -> None:
        self._tx.undoings.clear()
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


async def once_there_is_room(step: Callable[[], T], clock: Clock, on_wait: Callable[[str], None]) -> T:
    """Repeats a step of the start for as long as it fails on a full disk."""
    wait = 0.0
    while True:
        try:
            return step()
        except (StoreError, OSError) as error:
            if not (cause := archive.lack_of_room(error)):
                raise
        if not wait:
            log.error("Nothing can be stored (%s). The start waits, and goes on when that is mended", cause)
        on_wait(cause)
        # Each try at a migration fills the disk again, so the tries grow rarer.
        await clock.sleep(wait := min(_LONGEST_RETRY_SECONDS, wait * 2 or _RETRY_SECONDS))


def _settle(done: asyncio.Future[Any], how: Callable[[Any], None], outcome: object) -> None:
    if not done.cancelled():
        how(outcome)


def _connect(path: Path) -> Connection:
    with archive.explained(path):
        # Only a connection that may write can take back what a crash left in a journal.
        if path.exists() and not Path(f"{path}-journal").exists():
            _inspect(path)
        path.touch(0o600)  # The folder can be written to, or there would be no lock.
        db = sqlite3.connect(
            path, factory=Connection, isolation_level=None, check_same_thread=False, cached_statements=256
        )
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
            # From here on, the first INSERT, REPLACE, UPDATE or DELETE begins a transaction. Reads need none.
            db.isolation_level = "DEFERRED"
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
