"""A database of each released format opens whole, and all that was under way in it goes on."""

import itertools
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from adapters.contract import Place
from core.store import schema
from core.store.table import Table
from tests.fakes.platform import Seen
from tests.rig import OTHER, OWNER, USER

FIXTURES = Path(__file__).parents[2] / "fixtures"
FORMATS = [FIXTURES / f"format-{number}.sql" for number in range(1, len(schema.MIGRATIONS) + 1)]
FACTS = {
    "adapter": "adapter_state",
    "allowed": "standing_approvals",
    "chain": "conversations WHERE reply_chain",
    "destination": "side_commands",
    "doubt": "unconfirmed_sends",
    "head": "paste_heads",
    "outbox": "clean_stops",
    "researched": "research_topics WHERE latest",
    "server": "server_roles",
    "subagent": "conversations WHERE started_by != ''",
    "topic": "research_topics",
}
"""Each family of keys in format 1's table `facts` becomes these rows."""


def counts(db):
    tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
    return {name: db.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for (name,) in tables}


@pytest.fixture(params=FORMATS, ids=lambda path: path.stem)
def database(request, rig):
    rig.data.mkdir()
    with closing(sqlite3.connect(path := rig.data / "sidegate.db")) as db:
        db.executescript(request.param.read_text("utf-8"))
    return path


@pytest.fixture
async def resumed(rig, database):
    """The gateway two minutes later, on platforms that still show its cards."""
    with closing(sqlite3.connect(database)) as db:
        cards = db.execute("SELECT chat, message FROM messages WHERE slot LIKE 'card:%'").fetchall()
    for chat, message in cards:
        name, _, number = chat.partition(":")
        getattr(rig, name).seen.append(Seen(message, Place(name, number), "an open card"))
    rig.chat._ids = rig.guild._ids = itertools.count(1000)
    rig.clock.advance(180)
    await rig.start()
    await rig.settle()
    return rig


def test_each_fixture_has_rows_in_every_table_that_format_1_had(database):
    with closing(sqlite3.connect(":memory:")) as first, closing(sqlite3.connect(database)) as db:
        first.executescript(schema.MIGRATIONS[0].read_text("utf-8"))
        wanted = {*counts(first), "deferred_work"}
        assert [table for table, rows in counts(db).items() if table in wanted and not rows] == []


@pytest.mark.parametrize("fixture", [*FORMATS, FIXTURES / "format-1-busy.sql"], ids=lambda path: path.stem)
def test_no_row_is_lost_on_the_way_up(fixture, tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "db", isolation_level=None)) as db:
        db.executescript(fixture.read_text("utf-8"))
        expected = counts(db)
        if "facts" in expected:
            families = Counter(name.partition(":")[0] for (name,) in db.execute("SELECT name FROM facts"))
            assert families.keys() <= FACTS.keys()
            telegram = db.execute("SELECT 1 FROM accepted WHERE key GLOB 'telegram:*'").fetchone()
            families["adapter"] += bool(telegram)  # The upgrade notes which bot the message ids are of.
            expected |= {rows: families[family] for family, rows in FACTS.items()}
            expected["deferred_work"] = expected.pop("errands")
            del expected["facts"]
        sequences = dict(
            db.execute("SELECT replace(name, 'errands', 'deferred_work'), seq FROM sqlite_sequence")
        )
        is_old = db.execute("PRAGMA user_version").fetchone()[0] < 3
        if is_old and db.execute("SELECT 1 FROM events WHERE body LIKE '%is now uploads/%'").fetchone():
            expected["deferred_work"] += 1  # The upgrade orders one move of all uploads.
            sequences["deferred_work"] += 1
        if is_old:
            expected["deferred_work"] += 1  # It also orders the tracing of earlier workspaces.
            sequences["deferred_work"] += 1
        del expected["sqlite_sequence"]
        schema.migrate(db, path)
        assert {
            rows: db.execute(f"SELECT count(*) FROM {rows}").fetchone()[0] for rows in expected
        } == expected
        assert dict(db.execute("SELECT * FROM sqlite_sequence")).items() >= sequences.items()
        assert db.execute("PRAGMA foreign_key_check").fetchall() == []


async def test_every_record_and_event_can_be_read(resumed):
    def read(tx):
        for table in vars(tx).values():
            if isinstance(table, Table):
                table._all("true")
        logs = [tx.log.after(each, 0, 1000) for each in tx.conversations._all("true")]
        return {entry.event.kind for log in logs for entry in log}

    assert await resumed.read(read) >= {"told", "replied", "returned", "compacted", "interrupted"}


async def test_unfinished_work_goes_on(resumed):
    def texts(platform, person):
        return [each.text.splitlines()[-1] for each in platform.messages(platform.dm(person))]

    assert texts(resumed.guild, USER) == ["echo: during the outage"]
    assert texts(resumed.chat, USER) == ["echo: slow work", "echo: afterwards"]
    assert texts(resumed.chat, OTHER) == ["echo: half a paste"]
    assert any("nightly build" in text for text in texts(resumed.chat, OWNER))


async def test_the_conversation_keeps_its_summary_and_not_its_undone_turn(resumed):
    await resumed.ask("go on")
    context = resumed.model.requests[-1].text
    assert "a walrus was mentioned" in context and "look around" in context
    assert not any(text in context for text in ("remember the walrus", "a mistake", "QUIC"))


async def test_the_research_topic_goes_on(resumed):
    await resumed.ask("/multi-turn since when?")
    assert "what is QUIC?" in resumed.model.requests[-1].text


async def test_the_side_chat_goes_on_until_its_idle_day_is_over(resumed):
    (known,) = [each for each in await resumed.read(lambda tx: tx.places.on("chat")) if each.side_of]
    await resumed.ask("and puffins?", place=(thread := Place("chat", known.chat, known.thread)))
    assert all(text in resumed.model.requests[-1].text for text in ("migrate", "penguins", "puffins"))
    await resumed.pass_time(24 * 3600)
    assert resumed.chat.closed_threads == [thread]


async def test_the_question_is_answered_from_the_linked_account(resumed):
    await resumed.ask("/answer 1 SQLite", place=resumed.guild.dm(OWNER))
    assert "SQLite" in resumed.chat.messages(resumed.chat.group())[-1].text
    cards = [each for each in resumed.chat.seen + resumed.guild.seen if "an open card" in each.earlier_texts]
    assert ["SQLite" in each.text and not each.buttons for each in cards] == [True, True]
