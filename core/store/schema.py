"""The format's version, and the way up from each older one. A released migration is never edited."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path

from core.store.errors import StoreError

MIGRATIONS = sorted(Path(__file__).with_name("migrations").glob("*.sql"))
APPLICATION_ID = int.from_bytes(b"SDGT")


def version(db: sqlite3.Connection, path: Path, newest: int = len(MIGRATIONS)) -> int:
    """0 for an empty database. Refuses one that is not ours, or is too new."""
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
    """Each step is applied whole or not at all."""
    current = version(db, path, len(migrations))
    for number, script in enumerate(migrations[current:], current + 1):
        stamp = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {number};"
        try:
            db.executescript(f"BEGIN IMMEDIATE; {script.read_text('utf-8')}\n{stamp} COMMIT;")
        finally:
            db.rollback()
