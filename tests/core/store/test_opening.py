"""Which files the store takes, and how it brings them up to date."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from core.store import database, schema
from core.store.database import Store
from core.store.errors import StoreError
from tests.fakes.clock import ManualClock


@pytest.fixture
def path(tmp_path):
    return tmp_path / "odd ?#%20 名" / "test.db"


@pytest.fixture(autouse=True)
def folder(path):
    path.parent.mkdir()


async def use(path, work=lambda tx: tx.adapter_state.set("test", "a", "yes")):
    async with Store.open(path, ManualClock()) as store:
        return await store.run(work)


def sql(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


def newer(path):
    sql(path, f"PRAGMA user_version = {len(schema.MIGRATIONS) + 1}")


def foreign(path):
    path.unlink()
    sql(path, "CREATE TABLE recipes (name)")


def not_a_database(path):
    path.write_text("some notes\n" * 100)


def cut_short(path):
    path.write_bytes(path.read_bytes()[:20_000])


def overwritten(path):
    with closing(sqlite3.connect(path)) as db:
        (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'adapter_state'").fetchone()
    with path.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (newer, "left untouched. Upgrade Sidegate"),
        (foreign, "not a Sidegate database"),
        (not_a_database, "damaged.*sidegate restore"),
        (cut_short, "damaged.*sidegate restore"),
        (overwritten, "damaged.*sidegate restore"),
    ],
)
async def test_a_database_that_cannot_be_used_is_refused_untouched(path, spoil, words):
    await use(path)
    spoil(path)
    before = path.read_bytes(), path.stat().st_mtime_ns
    with pytest.raises(StoreError, match=words) as refusal:
        await use(path)
    assert str(path) in str(refusal.value)
    assert (path.read_bytes(), path.stat().st_mtime_ns) == before


async def test_damage_in_a_large_database_ends_the_store_when_it_is_met(path, monkeypatch):
    monkeypatch.setattr(database, "_CHECKED_BYTES", 0)
    await use(path)
    overwritten(path)
    before = path.read_bytes()
    async with Store.open(path, ManualClock()) as store:
        work = store.run(lambda tx: (tx.accepted.first_time("key", 0), tx.adapter_state.get("test", "a")))
        with pytest.raises(StoreError, match=r"damaged.*sidegate restore"):
            await store.serving
        assert not work.done()
    assert path.read_bytes() == before


async def test_a_folder_in_its_place_is_named(path):
    path.mkdir()
    with pytest.raises(StoreError, match=r"Can't use .*test\.db"):
        await use(path)


async def test_an_empty_file_becomes_a_database(path):
    path.touch()
    await use(path)
    assert await use(path, lambda tx: tx.adapter_state.get("test", "a")) == "yes"


async def test_a_write_that_a_crash_left_in_a_journal_is_taken_back(path, tmp_path):
    await use(path)
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript("PRAGMA journal_mode = DELETE; PRAGMA cache_size = 1; BEGIN")
        db.execute("UPDATE adapter_state SET value = zeroblob(1000000)")
        crashed = shutil.copytree(path.parent, tmp_path / "crashed") / path.name
    assert await use(crashed, lambda tx: tx.adapter_state.get("test", "a")) == "yes"


async def test_a_second_user_is_refused_until_the_first_has_left(path):
    async with Store.open(path, ManualClock()) as store:
        with pytest.raises(StoreError, match=r"Another Sidegate.*SIDEGATE_DATA_DIR"):
            await use(path)
        await use(path.with_name("other.db"))
        await store.run(lambda tx: tx.adapter_state.set("test", "a", "first"))
    assert await use(path, lambda tx: tx.adapter_state.get("test", "a")) == "first"


async def test_every_file_is_private(path):
    async with Store.open(path, ManualClock()) as store:
        await store.run(lambda tx: tx.adapter_state.set("test", "a", "yes"))
        modes = {file.name: file.stat().st_mode & 0o777 for file in path.parent.iterdir()}
    assert modes == {f"test.db{ending}": 0o600 for ending in ("", "-wal", "-shm", ".lock")}


async def test_a_migration_is_applied_once_and_whole_or_not_at_all(path, tmp_path):
    await use(path)
    good, bad = tmp_path / "good.sql", tmp_path / "bad.sql"
    good.write_text("UPDATE adapter_state SET value = value || '!'; -- ends in a comment")
    bad.write_text("DELETE FROM adapter_state; DROP TABLE missing;")
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        for _ in range(2):
            with pytest.raises(sqlite3.OperationalError, match="missing"):
                schema.migrate(db, path, [*schema.MIGRATIONS, good, bad])
        assert db.execute("SELECT value FROM adapter_state").fetchall() == [("yes!",)]
        assert db.execute("PRAGMA user_version").fetchone() == (len(schema.MIGRATIONS) + 1,)
