"""What platforms keep in the data folder is in a backup."""

import sqlite3
from contextlib import closing

import pytest

from core.store.database import Store
from core.support.clock import Clock
from gateway.cli import platforms
from gateway.settings import load
from gateway.settings.sections.platforms import PLATFORMS


@pytest.fixture
async def state(home):
    home.data.mkdir(parents=True, exist_ok=True)
    async with Store.open(home.data / "sidegate.db", Clock()):
        pass
    folder = platforms.surroundings(PLATFORMS[0], load(running=False)).state
    folder.mkdir(0o700, parents=True)
    return folder


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
async def test_keys_in_use_come_back_as_last_committed_and_stay_private(sidegate, home, state, journal):
    (state / "seeds.json").touch(0o600)
    (state / "seeds.json").write_text("seeds")
    (state / "keys.db").touch(0o600)
    with closing(sqlite3.connect(state / "keys.db")) as writer:
        writer.execute(f"PRAGMA journal_mode = {journal}")
        writer.execute("CREATE TABLE keys AS SELECT 'committed' AS key")
        writer.execute("INSERT INTO keys VALUES ('not committed')")
        assert (await sidegate("backup", file := home.root / "saved.tar.gz")).status == 0

    home.export(data_dir=(elsewhere := home.root / "elsewhere"))
    assert (await sidegate("restore", file)).status == 0
    restored = elsewhere / state.relative_to(home.data)
    modes = {each.name: each.stat().st_mode & 0o777 for each in (restored, *restored.iterdir())}
    assert modes == {state.name: 0o700, "keys.db": 0o600, "seeds.json": 0o600}
    assert (restored / "seeds.json").read_text() == "seeds"
    with closing(sqlite3.connect(restored / "keys.db")) as db:
        assert db.execute("SELECT key FROM keys").fetchall() == [("committed",)]


async def test_damaged_keys_are_named_and_no_backup_is_written(sidegate, home, state):
    (state / "keys.db").write_text("this is no database, though it is long enough to look like one" * 9)
    ran = await sidegate("backup", file := home.root / "saved.tar.gz")
    assert ran.status != 0 and "keys.db is damaged" in ran.err
    assert not file.exists()
