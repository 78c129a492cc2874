"""Copies a folder that may hold a library's open SQLite files. This blocks."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from core.store.archive import explained


def copy_folder(folder: Path, target: Path) -> None:
    """Copies a folder.

    Each file named `*.db` is copied as of its last commit, so its journal is not needed.
    """
    shutil.copytree(folder, target, ignore=shutil.ignore_patterns("*.db-*"), copy_function=_copy_file)


def _copy_file(source: str, target: str) -> None:
    if (path := Path(source)).suffix != ".db":
        shutil.copy2(source, target)
        return
    address = f"{path.absolute().as_uri()}?mode=rw"  # A journal that a crash left has to be rolled back.
    with (
        explained(path),
        closing(sqlite3.connect(address, uri=True)) as db,
        closing(sqlite3.connect(target)) as copy,
    ):
        db.backup(copy)
        copy.execute("PRAGMA journal_mode = DELETE")
    shutil.copymode(source, target)
