"""The check at the start and before a restore passes sound data, and finds damage."""

import sqlite3
from contextlib import closing

import pytest

from core.store import archive
from core.store.database import Store
from core.store.errors import StoreError
from core.support.clock import Clock


def sql(path, script):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript(script)


@pytest.fixture
async def granted(tmp_path):
    async with Store.open(path := tmp_path / "sidegate.db", Clock()):
        pass
    rows = ", ".join(f"('site', 'telegram:{number}')" for number in range(300))
    sql(path, f"INSERT INTO workspace_grants (workspace, account) VALUES {rows}")
    return path


async def test_a_database_with_grants_opens(granted):
    async with Store.open(granted, Clock()) as store:
        assert await store.run(lambda _: "open") == "open"


@pytest.mark.parametrize("shape", ["(a TEXT /**/, b TEXT)", "(a TEXT /**/, b PRIMARY KEY) WITHOUT ROWID"])
def test_a_real_null_is_damage(granted, shape):
    sql(
        granted,
        f"CREATE TABLE hurt {shape}; INSERT INTO hurt VALUES ('x', 'x'), (NULL, 'y');"
        "PRAGMA writable_schema = ON;"
        "UPDATE sqlite_master SET sql = replace(sql, '/**/', 'NOT NULL') WHERE name = 'hurt'",
    )
    with pytest.raises(StoreError, match=r"damaged: NULL value in hurt\.a"):
        archive.check(granted)


@pytest.mark.parametrize("table", ["workspace_grants", "conversations", "notes"])
def test_a_torn_page_is_found_among_false_alarms(granted, table):
    with closing(sqlite3.connect(granted)) as db:
        (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [table]).fetchone()
    with granted.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 64)
    with pytest.raises(StoreError, match="damaged"):
        archive.check(granted)
