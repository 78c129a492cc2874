"""A restart, a backup and a restore keep a row of every table. New tables get theirs from the schema."""

import sqlite3
from contextlib import closing

from core.store.database import Store
from core.support.clock import Clock

SAMPLES = {"INTEGER": 1, "REAL": 1.5, "TEXT": "{}", "BLOB": b"blob"}
SPECIAL = {}
"""If a `CHECK` refuses the sample, give a value here by table and column."""


def tables(db):
    query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite_%'"
    return [name for (name,) in db.execute(query)]


def fill(path):
    """Every number is 1, so each reference finds its row."""
    with closing(sqlite3.connect(path)) as db, db:
        for table in tables(db):
            columns = db.execute("SELECT name, type FROM pragma_table_info(?)", [table]).fetchall()
            values = [SPECIAL.get((table, name), SAMPLES[kind]) for name, kind in columns]
            db.execute(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(values))})", values)


def rows(path):
    with closing(sqlite3.connect(path)) as db:
        return {table: db.execute(f"SELECT * FROM {table}").fetchall() for table in tables(db)}


async def start(path):
    async with Store.open(path, Clock()) as store:
        await store.run(lambda _: None)


async def test_a_row_of_every_table_is_kept(sidegate, home):
    home.data.mkdir(parents=True)
    await start(database := home.data / "sidegate.db")
    fill(database)
    before = rows(database)
    assert "workspace_grants" in before
    assert [table for table, held in before.items() if not held] == []

    await start(database)
    assert rows(database) == before
    assert (await sidegate("backup", file := home.root / "saved.tar.gz")).status == 0
    home.export(data_dir=(new := home.root / "new"))
    assert (ran := await sidegate("restore", file)).status == 0, ran.err
    await start(new / "sidegate.db")
    assert rows(new / "sidegate.db") == before
