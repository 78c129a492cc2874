"""What the store remembers is always what its database would say."""

import random
import re
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import pytest

import core.store
from core.store.conversations import Conversation
from core.store.database import Store
from core.store.events import Told
from core.store.places import KnownPlace
from core.store.plans import Plan
from core.support.clock import Clock
from tests import database

PLACE = KnownPlace(key="p", platform="chat", chat="1", thread="", private=True, secluded=True)
NUMBERS = range(1, 9)


@pytest.fixture
async def store(tmp_path):
    database.provide(tmp_path / "sidegate.db")
    async with Store.open(tmp_path / "sidegate.db", Clock()) as store:
        await store.run(lambda tx: tx.places.add(PLACE))
        yield store


def everything(tx):
    each = [(tx.conversations.find(number), tx.plans.find(number)) for number in NUMBERS]
    return each, tx.places.find("p"), tx.conversations.in_place("p", "main")


def write_something(tx, chance):
    if not tx.conversations.find(number := chance.choice(NUMBERS)):
        tx.conversations.add(Conversation(kind="main", place="p", creator="a", home="h", active_at=0))
        return
    title = str(chance.random())
    chance.choice(
        [
            lambda: tx.conversations.change(number, title=title, pure=True),
            lambda: tx.conversations.change(str(number), title=title),
            lambda: tx.conversations.remove(number),
            lambda: tx.log.append(number, 1, Told(title)),
            lambda: tx.places.change("p", conversation=number),
            lambda: tx.plans.add(Plan(number, ()), replace=True),
            lambda: tx.plans.remove(number),
            lambda: tx._db.execute("UPDATE conversations SET title = ?", (title,)),
        ]
    )()


@pytest.mark.parametrize("seed", range(5))
async def test_memory_follows_writes_cascades_and_rollbacks(store, seed):
    chance = random.Random(seed)

    def check(tx):
        remembered = everything(tx)
        tx._db.forget()
        assert remembered == everything(tx)

    def work(tx, depth=0):
        for _ in range(2):
            if depth < 2 and chance.random() < 0.3:
                before = everything(tx)
                try:
                    with tx.attempt():
                        work(tx, depth + 1)
                except ZeroDivisionError:
                    assert everything(tx) == before
            else:
                write_something(tx, chance)
            check(tx)
        if chance.random() < 0.3:
            raise ZeroDivisionError

    for _ in range(25):
        with suppress(ZeroDivisionError):
            await store.run(work)
        await store.read(check)


async def test_a_read_that_writes_is_committed(store):
    await store.read(lambda tx: tx.places.change("p", last_message="1"))

    with closing(sqlite3.connect(store.path)) as db:
        assert db.execute("SELECT last_message FROM places").fetchall() == [("1",)]


def test_no_statement_writes_behind_a_with_clause():
    """Python begins a transaction by a statement's first word, so such a write would commit by itself."""
    hidden = re.compile(r'"\s*WITH\b[^"]*\b(INSERT|REPLACE|UPDATE|DELETE)\b')
    sources = Path(core.store.__file__).parent.glob("*.py")

    assert [each.name for each in sources if hidden.search(each.read_text("utf-8"))] == []


async def test_a_reading_that_wrote_and_that_sqlite_took_back_leaves_nothing_behind(store):
    seen, effects = [], []

    def work(tx):
        seen.append(tx.places.find("p").last_message)
        if len(seen) == 1:
            tx.places.change("p", last_message="lost")
            tx.after(lambda: effects.append("lost"))
            tx._db.execute("ROLLBACK")  # SQLite may do this by itself on a full disk.
            raise sqlite3.OperationalError

    await store.read(work)
    assert (seen, effects) == (["", ""], [])
