"""While nothing can be stored, nothing is acknowledged; the gateway says so, and recovers by itself."""

import asyncio
import resource
import sqlite3
from contextlib import asynccontextmanager, closing

import pytest

from core.store import database
from core.store.errors import StoreError
from tests.gateway.delivery.stage import Writer, elapse, screen
from tests.rig import OWNER, STRANGER, USER, Gate

LONG = "please " * 3000


@asynccontextmanager
async def locked(rig):
    with closing(sqlite3.connect(rig.data / "sidegate.db")) as rival:
        rival.execute("BEGIN IMMEDIATE")
        yield "database is locked"


@asynccontextmanager
async def out_of_pages(rig):
    """A write fails in the middle of the work."""
    db = await rig.read(lambda tx: tx._db)
    db.execute("PRAGMA max_page_count = 1")
    yield "database or disk is full"
    db.execute("PRAGMA max_page_count = 1000000")


@asynccontextmanager
async def out_of_room(rig):
    """No file can outgrow the write-ahead log, so the commit fails."""
    await rig.read(lambda tx: tx.adapter_state.set("test", "padding", "x" * 100_000))
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, ((rig.data / "sidegate.db-wal").stat().st_size, usual[1]))
    try:
        yield "disk I/O error"
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


@pytest.fixture
def retry(rig, monkeypatch):
    """Waits for the store to fail, and then lets it fail so many more times."""
    failures, report = asyncio.Semaphore(0), database.Store._report

    def counting(store, problem):
        report(store, problem)
        if problem:
            failures.release()

    async def retry(times):
        await failures.acquire()
        for _ in range(times):
            rig.clock.advance(0.5)
            await failures.acquire()

    monkeypatch.setattr(database.Store, "_report", counting)
    return retry


@pytest.mark.parametrize("trouble", [locked, out_of_pages, out_of_room])
async def test_a_message_is_not_acknowledged_until_it_is_stored(rig, retry, trouble, caplog):
    rig.model.script = lambda _: "The answer"
    await rig.start()
    dm = rig.chat.dm(USER)
    async with trouble(rig) as cause:
        accepting = asyncio.create_task(rig.chat.say(USER, dm, LONG))
        await retry(60)
        (warning,) = screen(rig.chat, dm)
        assert f"I can't store anything just now ({cause})" in warning
        assert caplog.text.count(f"Nothing can be stored ({cause})") == 1
        assert rig.gateway.problems() == [f"database: {cause}"]
        assert {each.name: each.value for each in await rig.gateway.readings()}["sidegate_healthy"] == 0
        assert not accepting.done() and rig.model.requests == []
    rig.clock.advance(0.5)
    await accepting
    await rig.settle()
    assert screen(rig.chat, dm) == [warning, "The answer"]
    assert (len(rig.model.requests), rig.gateway.problems()) == (1, [])
    assert "The database works again" in caplog.text


async def test_each_place_is_told_once_in_its_language_and_only_if_the_bot_was_meant(rig, retry):
    await rig.start()
    chat = rig.chat
    messages = [
        chat.message(STRANGER, chat.dm(STRANGER), "hello"),
        chat.message(USER, chat.group(1), "just chatting"),
        chat.message(USER, chat.group(2), "/status"),
        chat.message(OWNER, chat.dm(OWNER), "你好"),
        chat.message(OWNER, chat.dm(OWNER), "在吗"),
    ]
    async with locked(rig):
        accepting = asyncio.create_task(chat.host.accept(messages))
        await retry(10)
        told = [(each.place, each.text.isascii()) for each in chat.seen]
    rig.clock.advance(0.5)
    await accepting
    assert told == [(chat.group(2), True), (chat.dm(OWNER), False)]


async def test_an_answer_that_cannot_be_stored_is_not_sent_until_it_can(rig, retry):
    rig.model.script = gate = Gate("The answer")
    await rig.start()
    await rig.chat.say(OWNER, dm := rig.chat.dm(OWNER), "go")
    await gate.reached.wait()
    async with locked(rig):
        gate.open()
        await retry(4)
        assert rig.chat.seen == []
    await rig.pass_time(0.5)
    assert (screen(rig.chat, dm), len(rig.model.requests)) == (["The answer"], 1)


async def test_a_stop_that_had_to_wait_leaves_no_draft_running(rig, retry):
    await rig.start()
    rig.model.script = writer = Writer(rig)
    await rig.chat.say(OWNER, dm := rig.chat.dm(OWNER), "go")
    await writer.write("First")
    async with out_of_room(rig):
        stopping = asyncio.create_task(rig.chat.say(OWNER, dm, "/stop"))
        await retry(0)
        await writer.write(" words")
    rig.clock.advance(0.5)
    await stopping
    await elapse(rig, 20)
    assert (screen(rig.chat, dm)[-1], rig.chat.previews) == ("Stopped.", [])


async def test_a_start_waits_for_a_locked_database(rig, retry):
    await rig.start()
    await rig.stop()
    async with locked(rig):
        starting = asyncio.create_task(rig.start())
        await retry(2)
        assert "database: database is locked" in rig.gateway.problems()
    rig.clock.advance(0.5)
    await starting
    assert (await rig.reply("hi")).text == "echo: hi"


async def test_damage_stops_the_gateway_before_it_acknowledges_anything(rig, monkeypatch, hasty_stop):
    monkeypatch.setattr(database, "_CHECKED_BYTES", 0)
    await rig.start()
    await rig.stop()
    with closing(sqlite3.connect(path := rig.data / "sidegate.db")) as db:
        (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'accepted'").fetchone()
    with path.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    await rig.start()
    accepting = asyncio.create_task(rig.chat.say(OWNER, rig.chat.dm(OWNER), "hi"))
    await asyncio.wait([rig._running])
    with pytest.raises(StoreError, match=r"damaged.*sidegate restore"):
        await rig.stop()
    assert accepting.cancel()
    path.unlink()  # The rig refuses to be left with a damaged database.
