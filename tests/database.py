"""The database that a test's gateway begins with, and the check on the one that it leaves behind."""

import sqlite3
import tempfile
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

from core.store import archive, schema


def provide(path):
    """Puts an empty database of the newest format there, unless there is one. Copying beats migrating."""
    if not path.exists():
        path.touch(0o600)
        path.write_bytes(_migrated())


def check_left_behind(path):
    """Raises `StoreError` if the next start would refuse this database."""
    if path.exists():
        archive.check(path)


def on_disk(folder):
    """Every byte of the database's files. A journal may go between being listed and being read."""
    found = b""
    for file in folder.glob("sidegate.db*"):
        with suppress(FileNotFoundError):
            found += file.read_bytes()
    return found


@cache
def _migrated():
    with tempfile.TemporaryDirectory() as folder:
        with closing(sqlite3.connect(path := Path(folder, "empty.db"), isolation_level=None)) as db:
            db.execute("PRAGMA journal_mode = WAL")
            schema.migrate(db, path)
        return path.read_bytes()
