"""Erased text is unreachable at once, and off the disk before anyone is told so."""

import asyncio
import sqlite3
from contextlib import asynccontextmanager, closing
from dataclasses import replace

import aiosqlite
import pytest

from core.store.events import Told
from tests.gateway.delivery.stage import crash, elapse, rest, screen, spooled
from tests.gateway.inbox.asking import press
from tests.rig import OTHER, USER

SECRET = "confided words "


def on_disk(rig, text):
    return any(text.encode() in file.read_bytes() for file in rig.data.rglob("*") if file.is_file())


async def lengthen(rig, conversation, megabytes):
    told = Told(SECRET * (20_000 // len(SECRET) + 1), by_person=True)
    for _ in range(megabytes):
        await rig.read(lambda tx: [tx.log.append(conversation, 1, told) for _ in range(50)])
    await rig.gateway.assembly.base.store.scrubbed()


@asynccontextmanager
async def ticking(rig):
    """Time passes whenever something waits for the next few seconds. The date stays, so no offer expires."""

    async def tick():
        while True:
            await rig.clock.armed(2)
            rig.clock.step(-0.5)
            rig.clock.advance(0.5)
            await asyncio.sleep(0)

    task = asyncio.create_task(tick())
    try:
        yield
    finally:
        task.cancel()


@pytest.fixture
async def offer(rig):
    rig.chat.capabilities = replace(rig.chat.capabilities, upload_limit=50 * 10**6)
    await rig.start()
    await rig.ask("hello", USER)
    await lengthen(rig, 1, megabytes=4)
    return await rig.reply("/forget", USER)


@pytest.fixture
def reader(rig, offer):
    with closing(sqlite3.connect(rig.data / "sidegate.db")) as db:
        db.execute("BEGIN")
        db.execute("SELECT count(*) FROM events").fetchall()
        yield db


async def test_erased_is_said_only_once_a_reader_has_let_go_though_no_write_follows(rig, offer, reader):
    await rig.chat.press(USER, offer, "Erase")
    await elapse(rig, 10)
    assert "are being wiped" in screen(rig.chat, offer.place)[-1]
    assert await rig.read(lambda tx: tx.conversations.find(1)) is None
    assert (rig.data / "sidegate.db-wal").stat().st_size < 3 * 2**20
    reader.close()
    assert on_disk(rig, SECRET)
    rig.clock.advance(0.5)
    await rig.chat.shown(offer.place, "Erased")
    assert not on_disk(rig, SECRET)


async def test_a_crash_in_the_middle_only_delays_it(rig, offer, reader):
    await rig.chat.press(USER, offer, "Erase")
    await rest(rig)
    reader.close()
    await crash(rig)
    assert on_disk(rig, SECRET)
    await rig.start()
    await rig.chat.shown(offer.place, "Erased")
    assert not on_disk(rig, SECRET)


async def test_no_commit_of_it_is_large(rig, offer, monkeypatch):
    sizes, commit = [], aiosqlite.Connection.commit

    async def measuring(db):
        await commit(db)
        sizes.append((rig.data / "sidegate.db-wal").stat().st_size)

    monkeypatch.setattr(aiosqlite.Connection, "commit", measuring)
    await press(rig, USER, offer, "Erase")
    assert max(sizes) < 2**20 and not on_disk(rig, SECRET)


async def test_it_covers_an_export_that_is_being_written(rig, offer):
    await rig.chat.say(USER, offer.place, "/export")
    await rig.chat.press(USER, offer, "Erase")
    await rig.chat.shown(offer.place, "Erased")
    assert spooled(rig) == [] and not on_disk(rig, SECRET)


async def test_it_empties_that_persons_sandbox_home_alone(rig, offer):
    erased = []

    async def erase(workspace):
        erased.append(workspace)

    await rig.ask("hello", OTHER)
    rig.gateway.assembly.base.workspaces.erase = erase
    await press(rig, USER, offer, "Erase")
    assert erased == [rig.workspace(USER).resolve()]


async def test_exports_do_not_pass_through_the_database(rig, offer):
    def size():
        return sum(file.stat().st_size for file in rig.data.glob("sidegate.db*"))

    before = size()
    for _ in range(3):
        assert (await rig.reply("/export", USER)).file[1].count(SECRET.encode()) == 200 * 1334
    assert size() - before < 2 * 2**20
