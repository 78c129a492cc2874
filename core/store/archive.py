"""A database as a file: locking it, checking it and copying it. All of this blocks."""

import errno
import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from core.store import schema
from core.store.errors import StoreError

# SQLite reports a full disk as an I/O error if it meets it in its index of the WAL, or as a quota.
_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE, sqlite3.SQLITE_IOERR_WRITE)


def lack_of_room(error: BaseException | None) -> str:
    """Returns the system's words for it, if a full disk is what led to the error."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return str(error.strerror)
    if getattr(error, "sqlite_errorcode", None) in _NO_ROOM:
        return "database or disk is full"
    return lack_of_room(error.__context__) if error else ""


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    try:
        lock = FileLock(f"{path}.lock", mode=0o600).acquire(blocking=False)
    except Timeout:
        raise StoreError(
            f"Another Sidegate is using {path}. Stop it, or give this one its own SIDEGATE_DATA_DIR."
        ) from None
    except OSError as error:
        raise StoreError(f"Can't lock {path}: {error.strerror}. Check SIDEGATE_DATA_DIR.") from None
    with lock:
        yield


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise StoreError(
            f"Can't use {path}: {error}. Check its disk, its owner, and who has it open."
        ) from None
    except sqlite3.DatabaseError as error:
        raise StoreError(f"{path} is damaged: {error}. Restore a backup with `sidegate restore`.") from None


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """Opens a connection that can't write, to a database of a known format."""
    address = f"{path.absolute().as_uri()}?mode=ro"
    with explained(path), closing(sqlite3.connect(address, uri=True, isolation_level=None)) as db:
        schema.version(db, path)
        yield db


def check(path: Path) -> None:
    """Raises `StoreError` if the database is damaged."""
    with reading(path) as db:
        harmless = {"ok"}
        # Each row may raise a false alarm, so any lower limit could hide the damage behind them.
        with closing(db.execute(f"PRAGMA quick_check({2**31 - 1})")) as verdicts:
            for (verdict,) in verdicts:
                if verdict not in harmless and not _false_alarm(db, verdict):
                    raise sqlite3.DatabaseError(verdict.splitlines()[-1])
                harmless.add(verdict)


def _false_alarm(db: sqlite3.Connection, verdict: str) -> bool:
    """Whether a verdict of `quick_check` is wrong.

    SQLite 3.40 sees NULLs in a sound `WITHOUT ROWID` table whose key reorders its columns.
    """
    if not (named := re.fullmatch(r"NULL value in (\w+)\.(\w+)", verdict)):
        return False
    table, column = named.groups()
    # SQLite would answer `IS NULL` from the column's declaration, without reading a row.
    return not db.execute(f"SELECT 1 FROM [{table}] WHERE quote([{column}]) = 'NULL'").fetchone()


class FarTask(NamedTuple):
    name: str
    repository: str
    base: str


def far_tasks(path: Path) -> tuple[str, list[FarTask]]:
    """Returns the identity by which other machines know the gateway, and its tasks with a folder there."""
    with reading(path) as db:
        if schema.version(db, path) < 3:
            return "", []
        named = "SELECT max(value) FROM adapter_state WHERE platform = 'machines' AND name = 'identity'"
        wanted = "state = 'open' AND has_worktree AND repository LIKE '//%'"
        rows = db.execute(f"SELECT name, repository, base FROM tasks WHERE {wanted}").fetchall()
        return db.execute(named).fetchone()[0] or "", [FarTask(*each) for each in rows]


def snapshot(path: Path, target: Path, progress: Callable[[int, int], None]) -> None:
    """Copy the database as it stands now, even while a gateway writes to it."""
    with reading(path) as db, closing(sqlite3.connect(target)) as copy:
        db.execute("BEGIN")  # Outside a transaction, each write by the gateway would restart the copy.
        db.execute("SELECT 1 FROM sqlite_master").fetchone()
        db.backup(copy, pages=2048, progress=lambda _, left, total: progress(total - left, total))
        copy.execute("PRAGMA journal_mode = DELETE")
