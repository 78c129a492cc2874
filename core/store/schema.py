"""The format's version, and the way up from each older one. A released migration is never edited."""

import logging
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from time import monotonic

from core.store.errors import StoreError

log = logging.getLogger(__name__)

MIGRATIONS = sorted(Path(__file__).with_name("migrations").glob("[0-9]*"))
"""Each is a script, or a folder of scripts that are applied together."""
APPLICATION_ID = int.from_bytes(b"SDGT")
_REPORT_SECONDS = 2


def version(db: sqlite3.Connection, path: Path, newest: int = len(MIGRATIONS)) -> int:
    """Returns the database's format, or 0 if it is empty. It refuses one that is not ours or is too new."""
    found: int = db.execute("PRAGMA user_version").fetchone()[0]
    ours = db.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID
    if not ours and db.execute("SELECT 1 FROM sqlite_master").fetchone():
        raise StoreError(f"{path} is not a Sidegate database. Move it away, or change SIDEGATE_DATA_DIR.")
    if found > newest:
        raise StoreError(
            f"{path} has format {found}, and this Sidegate knows formats up to {newest}. "
            "It was left untouched. Upgrade Sidegate."
        )
    return found


def migrate(db: sqlite3.Connection, path: Path, migrations: Sequence[Path] = MIGRATIONS) -> None:
    """Applies the missing migrations, each whole or not at all."""
    current = version(db, path, len(migrations))
    for number, step in enumerate(migrations[current:], current + 1):
        files = sorted(step.glob("*.sql")) if step.is_dir() else [step]
        script = "\n".join(file.read_text("utf-8") for file in files)
        stamp = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {number};"
        db.set_progress_handler(_reporter(path, number), 10_000)
        with _scratch_on_disk(db, path.parent) if current else nullcontext():
            try:
                db.executescript(f"BEGIN IMMEDIATE; {script}\n{stamp} COMMIT;")
            finally:
                db.set_progress_handler(None, 0)
                db.rollback()


@contextmanager
def _scratch_on_disk(db: sqlite3.Connection, folder: Path) -> Iterator[None]:
    """Has SQLite keep its temporary copies in a nameless file in the data folder.

    It copies each page that a statement rewrites, which could be more than fits in memory, and the pages hold
    people's messages.
    """
    (usual,) = db.execute("PRAGMA temp_store").fetchone()
    quoted = str(folder).replace("'", "''")
    db.executescript(f"PRAGMA temp_store = FILE; PRAGMA temp_store_directory = '{quoted}'")
    try:
        yield
    finally:
        db.executescript(f"PRAGMA temp_store = {usual}; PRAGMA temp_store_directory = ''")


def _reporter(path: Path, number: int) -> Callable[[], None]:
    """Logs how much a long migration has written. A quick one logs nothing."""
    began = reported = monotonic()
    wal = Path(f"{path}-wal")

    def report() -> None:
        nonlocal reported
        if monotonic() - reported >= _REPORT_SECONDS:
            reported, written = monotonic(), wal.stat().st_size if wal.exists() else 0
            text = "Upgrading %s to format %d: %d s, %d MB rewritten. It is safe to interrupt this"
            log.warning(text, path.name, number, reported - began, written // 10**6)

    return report
