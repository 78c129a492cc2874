"""Work is atomic, durable, and shares its commits."""

import asyncio
import sqlite3
from contextlib import closing

import aiosqlite
import pytest

from core.store.conversations import Conversation
from core.store.database import Store
from core.store.events import Told
from core.store.people import Account, Notify
from core.store.places import KnownPlace
from tests.fakes.clock import ManualClock


@pytest.fixture
def path(tmp_path):
    return tmp_path / "test.db"


@pytest.fixture
def clock():
    return ManualClock()


@pytest.fixture
async def store(path, clock):
    async with Store.open(path, clock) as store:
        yield store


@pytest.fixture
def commits(monkeypatch):
    made, commit = [], aiosqlite.Connection.commit
    monkeypatch.setattr(aiosqlite.Connection, "commit", lambda db: (made.append(db), commit(db))[1])
    return made


def on_disk(path):
    with closing(sqlite3.connect(path)) as db:
        return [name for (name,) in db.execute("SELECT name FROM adapter_state ORDER BY name")]


def note(name):
    return lambda tx: tx.adapter_state.set("test", name, "yes")


async def test_results_and_effects_come_only_once_the_work_is_on_disk(store, path):
    seen = []

    def work(tx):
        tx.adapter_state.set("test", "a", "yes")
        tx.after(lambda: seen.append(on_disk(path)))
        return on_disk(path)

    assert await store.run(work) == []
    assert seen == [["a"]]


async def test_each_commit_waits_for_the_disk(store):
    def pragmas(tx):
        return [tx._db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("journal_mode", "synchronous")]

    assert await store.run(pragmas) == ["wal", 2]  # 2 is FULL


async def test_failed_work_leaves_nothing_and_spares_the_rest_of_its_commit(store, path, commits):
    happened = []

    def failing(tx):
        tx.adapter_state.set("test", "b", "yes")
        tx.after(lambda: happened.append("effect"))
        raise ValueError("no")

    outcomes = await asyncio.gather(*map(store.run, (note("a"), failing, note("c"))), return_exceptions=True)
    assert [type(each) for each in outcomes] == [type(None), ValueError, type(None)]
    assert (on_disk(path), happened, len(commits)) == (["a", "c"], [], 1)


async def test_an_attempt_takes_back_only_its_own_part(store, path):
    happened = []

    def work(tx):
        tx.adapter_state.set("test", "a", "yes")
        with pytest.raises(sqlite3.IntegrityError), tx.attempt():
            tx.adapter_state.set("test", "b", "yes")
            tx.after(lambda: happened.append("inner effect"))
            tx.log.append(404, 1, Told("an orphan"))
        tx.after(lambda: happened.append("outer effect"))

    await store.run(work)
    assert (on_disk(path), happened) == (["a"], ["outer effect"])


async def test_work_that_arrives_together_shares_commits_and_keeps_its_order(store, commits):
    def count(tx):
        tx.adapter_state.set(
            "test", "count", str(number := int(tx.adapter_state.get("test", "count") or 0) + 1)
        )
        return number

    assert await asyncio.gather(*(store.run(count) for _ in range(200))) == list(range(1, 201))
    assert len(commits) == 7


async def test_reading_costs_no_commit(store, commits):
    assert await store.run(lambda tx: tx.adapter_state.get("test", "a")) is None
    assert commits == []


async def test_work_that_nobody_waits_for_any_more_is_not_done(store, path):
    store.run(note("a")).cancel()
    await store.run(note("b"))
    assert on_disk(path) == ["b"]


async def test_a_failing_effect_is_logged_and_holds_nothing_up(store, caplog):
    assert await store.run(lambda tx: tx.after(lambda: 1 / 0) or "done") == "done"
    assert "ZeroDivisionError" in caplog.text


async def test_work_waits_for_a_lock_and_has_its_effect_once(store, path, clock):
    happened = []

    def work(tx):
        tx.after(lambda: happened.append("effect"))
        try:
            with tx.attempt():
                tx.adapter_state.set("test", "a", "yes")
        except Exception:
            happened.append("swallowed")

    with closing(sqlite3.connect(path)) as rival:
        rival.execute("BEGIN IMMEDIATE")
        done = store.run(work)
        await clock.armed(1)
        assert (done.done(), store.problem) == (False, "database is locked")
    clock.advance(1)
    await done
    assert (on_disk(path), happened, store.problem) == (["a"], ["effect"], "")


async def test_only_a_write_shows_that_the_trouble_is_over(store, path, clock):
    with closing(sqlite3.connect(path)) as rival:
        rival.execute("BEGIN IMMEDIATE")
        abandoned = store.run(note("a"))
        await clock.armed(1)
        abandoned.cancel()
        clock.advance(1)
        await store.run(lambda tx: tx.adapter_state.get("test", "a"))
        assert store.problem == "database is locked"


async def test_until_ends_with_a_result_or_at_its_deadline(store, clock):
    found, missed = (
        asyncio.create_task(
            store.until("*", lambda tx, name=name: tx.adapter_state.get("test", name), clock.now() + 5)
        )
        for name in "ab"
    )
    await clock.armed(5)
    await store.run(note("a"))
    assert await found == "yes"
    clock.advance(5)
    assert await missed is None


async def test_a_record_comes_back_as_it_went_in(store):
    name = "'); DROP TABLE accounts; -- 名\x00😀"
    account = Account(id="a:1", person="007", name=name, roles=("1", '"'), notify=Notify(quiet=(1, 2)))
    await store.run(lambda tx: tx.accounts.add(account))
    assert await store.run(lambda tx: tx.accounts.everyone()) == [account]


async def test_scrubbing_leaves_no_trace_in_any_file(store, path):
    def traces():
        return [file.name for file in path.parent.glob("*-wal") if b"confided" in file.read_bytes()]

    await store.run(note("first"))
    await store.run(lambda tx: tx.adapter_state.set("test", "a", "confided words " * 2000))
    assert traces()
    await store.run(lambda tx: (tx.adapter_state.set("test", "a", ""), tx.scrub()))
    assert not traces()
    assert b"confided" not in path.read_bytes()


async def test_forgetting_old_keys_does_not_read_the_recent_ones(store):
    steps = []

    def work(tx):
        for number in range(2000):
            tx.accepted.first_time(f"key {number}", number)
        tx._db.set_progress_handler(lambda: steps.append(1), 1)
        tx.accepted.forget_before(2)
        tx._db.set_progress_handler(None, 1)
        return [tx.accepted.first_time(f"key {number}", 0) for number in range(3)]

    assert await store.run(work) == [True, True, False]
    assert len(steps) < 200


async def test_a_read_follows_the_work_before_it_and_sees_only_what_is_on_disk(store, path, monkeypatch):
    syncing, synced, commit = asyncio.Event(), asyncio.Event(), aiosqlite.Connection.commit

    async def slow_commit(db):
        syncing.set()
        await synced.wait()
        await commit(db)

    def look(tx):
        return tx.adapter_state.get("test", "a"), on_disk(path)

    monkeypatch.setattr(aiosqlite.Connection, "commit", slow_commit)
    assert await store.read(look) == (None, [])
    store.run(lambda tx: tx.adapter_state.set("test", "a", "1"))
    await syncing.wait()
    during = asyncio.create_task(store.read(look))
    await asyncio.sleep(0)
    synced.set()
    assert await during == ("1", ["a"])

    store.run(lambda tx: tx.adapter_state.set("test", "a", "2"))
    assert await store.read(lambda tx: tx.adapter_state.get("test", "a")) == "2"


HOME = KnownPlace(key="test:1:", platform="test", chat="1", thread="", private=True, secluded=False)
ANN = Account(id="test:1", person="test:1", name="Ann")


def settle_in(tx):
    tx.places.add(HOME)
    tx.accounts.add(ANN)


def found(tx):
    return tx.places.find(HOME.key), tx.accounts.find(ANN.id)


async def test_a_remembered_record_follows_every_write(store):
    def work(tx):
        assert found(tx) == (None, None)
        settle_in(tx)
        assert found(tx) == (HOME, ANN)
        main = tx.conversations.add(
            Conversation(kind="main", place=HOME.key, creator="x", home="", active_at=0)
        )
        tx.places.change(HOME.key, conversation=main)
        assert tx.places[HOME.key].conversation == main
        tx.conversations.remove(main)
        tx.accounts.remove(ANN.id)
        return found(tx)

    assert await store.run(work) == (HOME, None)


async def test_a_record_of_failed_work_is_not_remembered(store):
    def failing(tx):
        settle_in(tx)
        raise ValueError(found(tx))

    with pytest.raises(ValueError, match="Ann"):
        await store.run(failing)
    assert await store.read(found) == (None, None)


async def test_a_record_of_work_that_is_run_again_is_not_remembered(store):
    seen = []

    def work(tx):
        seen.append(found(tx))
        settle_in(tx)
        if found(tx) == (HOME, ANN) and len(seen) == 1:
            tx._db.execute("PRAGMA max_page_count = 1")  # SQLite raises this to the present size.
            try:
                tx.adapter_state.set("test", "large", "x" * 100_000)
            finally:
                tx._db.execute("PRAGMA max_page_count = 1000000")

    await store.run(work)
    assert seen == [(None, None)] * 2
