"""A model is asked while the message is on its way to the disk. Everything else waits for the disk."""

import asyncio
import sqlite3

import aiosqlite
import pytest

from core.agents.acp.agent import AcpAgent
from core.store.traffic import UnconfirmedSendTable
from tests.agents.outside import entry
from tests.fakes.model import Say, call
from tests.rig import OWNER, Gate, script


def disk_error(code):
    error = sqlite3.OperationalError("the disk failed")
    error.sqlite_errorcode = code
    return error


class Disk:
    """Holds the next commit, until the test lets it succeed or fail."""

    def __init__(self, monkeypatch):
        self.outcome = asyncio.get_running_loop().create_future()
        commit = aiosqlite.Connection.commit

        async def held(db):
            monkeypatch.setattr(aiosqlite.Connection, "commit", commit)
            await self.outcome
            await commit(db)

        monkeypatch.setattr(aiosqlite.Connection, "commit", held)


@pytest.fixture
async def warm(rig):
    await rig.start()
    await rig.ask("hello")
    rig.clock.advance(5)
    return rig


def say(rig, text):
    """The task ends when the gateway has acknowledged the message."""
    return asyncio.create_task(rig.chat.say(OWNER, rig.chat.dm(OWNER), text))


async def let_run():
    for _ in range(50):
        await asyncio.sleep(0)


def times_told(rig, text):
    return sum(text in str(each["content"]) for each in rig.model.requests[-1].messages)


async def test_the_model_is_asked_before_the_commit_but_nothing_is_shown_or_acknowledged(warm, monkeypatch):
    warm.model.script = gate = Gate("the answer")
    disk, shown = Disk(monkeypatch), (len(warm.chat.seen), len(warm.chat.previews))
    accepting = say(warm, "a question")

    await gate.reached.wait()
    warm.clock.advance(1)
    await let_run()
    assert not accepting.done()
    assert (len(warm.chat.seen), len(warm.chat.previews)) == shown

    disk.outcome.set_result(None)
    await accepting
    await warm.chat.until(lambda: len(warm.chat.previews) > shown[1])
    gate.open()
    await warm.settle()
    assert [each.text for each in warm.chat.seen[shown[0] :]] == ["the answer"]
    assert len(warm.model.requests) == 2


async def test_a_failed_commit_cancels_the_request_and_runs_none_of_its_calls(warm, monkeypatch):
    warm.model.script = gate = Gate(Say(calls=[call("write", path="early.txt", content="too soon")]))
    disk = Disk(monkeypatch)
    accepting = say(warm, "a question")
    await gate.reached.wait()
    gate.open()
    store = warm.gateway.assembly.base.store
    while not store._queue:  # The reply has come, and waits to be stored.
        await asyncio.sleep(0)

    warm.model.script = script(question="the answer")
    disk.outcome.set_exception(disk_error(sqlite3.SQLITE_FULL))
    await accepting
    await warm.settle()

    assert not (warm.workspace() / "early.txt").exists()
    assert [each.text for each in warm.chat.seen[1:]] == ["the answer"]
    assert (len(warm.model.requests), times_told(warm, "a question")) == (3, 1)


async def test_a_disk_that_stays_broken_costs_one_request_and_shows_nothing(warm, monkeypatch):
    async def fail(_):
        await gate.reached.wait()
        failures.put_nowait(None)
        raise disk_error(sqlite3.SQLITE_IOERR)

    warm.model.script = gate = Gate("the answer")
    failures, previews = asyncio.Queue(), len(warm.chat.previews)
    with monkeypatch.context() as broken:
        broken.setattr(aiosqlite.Connection, "commit", fail)
        accepting = say(warm, "a question")
        for _ in range(3):
            await failures.get()
            await let_run()
            assert (len(warm.model.requests), len(warm.chat.previews)) == (2, previews)
            warm.clock.advance(0.5)
    gate.open()
    await accepting
    await warm.settle()

    assert [each.text for each in warm.chat.seen[1:]] == ["the answer"]
    assert (len(warm.model.requests), times_told(warm, "a question")) == (3, 1)


async def test_a_fault_during_the_head_start_takes_the_whole_transaction_back(warm, monkeypatch):
    find = UnconfirmedSendTable.find

    def fail_once(table, key):
        monkeypatch.setattr(UnconfirmedSendTable, "find", find)
        table._db.rollback()  # SQLite does this by itself on a full disk.
        raise disk_error(sqlite3.SQLITE_FULL)

    monkeypatch.setattr(UnconfirmedSendTable, "find", fail_once)
    warm.model.script = script(question="the answer")

    assert [each.text for each in await warm.ask("a question")] == ["the answer"]
    assert UnconfirmedSendTable.find is find
    assert (len(warm.model.requests), times_told(warm, "a question")) == (2, 1)


async def test_an_outside_agent_waits_for_the_commit(rig, monkeypatch):
    async def run(_, turn):
        begun.append(turn)
        await turn.finish()

    begun = []
    monkeypatch.setattr(AcpAgent, "run", run)
    await rig.start(agents={"coder": entry()})
    await rig.ask("/agent coder")
    await rig.ask("hello")
    disk = Disk(monkeypatch)
    accepting = say(rig, "a question")

    await let_run()
    assert len(begun) == 1

    disk.outcome.set_result(None)
    await accepting
    await rig.settle()
    assert len(begun) == 2
