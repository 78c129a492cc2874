"""The first release was killed with every kind of work under way, and today's code takes over."""

import asyncio
import itertools
import json
import logging
import re
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from adapters.contract import Place, Sender
from core.store import schema
from gateway.cli import main
from tests.database import on_disk
from tests.fakes.model import Say, call
from tests.fakes.platform import Seen
from tests.fixtures import busy
from tests.rig import OWNER, script

FIXTURES = Path(busy.__file__).parent
RELEASE = json.loads((FIXTURES / "format-1-busy.json").read_text("utf-8"))


@pytest.fixture
def database(rig):
    """It is a second after the kill, and the platforms still show what the release sent."""
    rig.data.mkdir()
    text = (FIXTURES / "format-1-busy.sql").read_text("utf-8")
    with closing(sqlite3.connect(path := rig.data / "sidegate.db")) as db:
        db.executescript(text.replace(busy.DATA, str(rig.data)).replace(busy.MODEL, rig.model.url))
    for number, name, chat, thread, private, text, buttons in RELEASE["screen"]:
        getattr(rig, name).seen.append(
            Seen(number, Place(name, chat, thread, private=private), text, buttons)
        )
    rig.chat._ids = rig.guild._ids = itertools.count(1000)
    rig.clock.advance(RELEASE["now"] + 1 - rig.clock.now())
    return path


@pytest.fixture
async def upgraded(rig, database):
    rig.model.script = script(
        run_it=Say(calls=[call("bash", command="echo again-$((1+1))", description="Echo")])
    )
    await rig.start(**busy.settings(rig))
    await rig.settle()
    return rig


def screen(rig, place):
    return "\n".join(each.text for each in getattr(rig, place.platform).messages(place))


def files(rig, place):
    return [each.file[1].decode() for each in getattr(rig, place.platform).messages(place) if each.file]


async def press(rig, person, pattern):
    """Presses the newest button whose id matches, and returns all that the person is then shown."""
    shown = [(each, button) for each in rig.chat.seen + rig.guild.seen for button in each.buttons.values()]
    message, button = [pair for pair in shown if re.fullmatch(pattern, pair[1]) and int(pair[0].id) < 1000][
        -1
    ]
    before = {each: each.text for each in rig.chat.seen + rig.guild.seen}
    chosen = {"chosen": (1,)} if button.endswith("menu") else {}
    toast = await getattr(rig, message.place.platform).press(person, message, forged_id=button, **chosen)
    await rig.settle()
    changed = [each.text for each in rig.chat.seen + rig.guild.seen if before.get(each) != each.text]
    return "\n".join([toast, *changed])


async def test_old_events_give_the_messages_that_the_release_sent(upgraded):
    upgraded.model._reasoned.add("A listing will do.")  # The server takes back the reasoning that it wrote.
    await upgraded.ask("go on", busy.VIEWER)
    sent = [each for each in RELEASE["messages"] if each["role"] != "system"]
    now = [each for each in upgraded.model.requests[-1].body["messages"] if each["role"] != "system"]
    assert json.dumps(sent).count("data:image/png") == 2
    assert json.dumps(now[: len(sent)]) == json.dumps(sent)


async def test_turns_and_waiting_messages_go_on(upgraded):
    chat, requests = upgraded.chat, upgraded.model.requests
    assert "echo: echo: count the birds" in screen(upgraded, chat.dm(busy.DELEGATOR))
    assert len(await upgraded.read(lambda tx: tx.conversations._all("kind = 'subagent'"))) == 1
    assert "echo: slow work" in screen(upgraded, chat.dm(busy.WAITER))
    assert [b"data:image/png" in each.raw for each in requests if "see this" in each.last] == [True]
    assert "echo: half a paste" in screen(upgraded, chat.dm(busy.OPENER))


async def test_the_outbox_is_sent(upgraded):
    place = upgraded.guild.dm(busy.PINGED)
    assert "Which database?" in screen(upgraded, place)
    assert "hello" in files(upgraded, place)[0]
    (card,) = [
        each for each in upgraded.guild.messages(upgraded.guild.dm(busy.UNSURE)) if "Which" in each.text
    ]
    assert "SQLite" in card.text and not card.buttons
    assert await upgraded.read(lambda tx: tx._db.execute("SELECT * FROM unconfirmed_sends").fetchall()) == []


async def test_a_waiting_ping_that_is_refused_falls_back_to_a_mention(rig, database):
    rig.guild.closed_dms.add(busy.PINGED)
    await rig.start(**busy.settings(rig))
    await rig.guild.until(lambda: [each for each in rig.guild.seen if each.pings == {busy.PINGED}])


async def test_deferred_work_is_done(upgraded):
    chat = upgraded.chat
    assert "Which database?" in screen(upgraded, upgraded.guild.dm(busy.TO_PING))
    assert "where it is refused" in screen(upgraded, chat.dm(busy.REROUTED))
    assert "worth exporting" in files(upgraded, chat.dm(busy.READER))[0]
    assert "skill" in screen(upgraded, chat.dm(busy.READER))
    # The kill may have come after the thread was opened, so the side chat goes on in the group.
    assert 'Side chat\necho: "person 211" says: about terns' in screen(upgraded, chat.group(5))
    await upgraded.pass_time(60)
    assert "Approval #6" in screen(upgraded, chat.dm(OWNER)) + screen(upgraded, upgraded.guild.dm(OWNER))
    await upgraded.pass_time(8 * 24 * 3600)
    assert {each.chat for each in chat.closed_threads} == {"g9"}
    assert await upgraded.read(lambda tx: tx.questions.count_open()) == 0


@pytest.mark.parametrize(
    ("person", "button", "shown"),
    [
        (busy.CHOOSER, "q:3:0:1", "SQLite"),
        (busy.CHOOSER, "q:3:0:skip", "(?i)skipped"),
        (busy.CHOOSER, "q:3:0:type", "#3"),
        (OWNER, "q:6:0:0", "exit code 0"),
        (OWNER, "q:6:0:2", "denied"),
        (busy.CHAINED, "main:1", "(?i)main"),
        (busy.CHAINED, "refresh:6", "has done nothing since"),
        (OWNER, "close:9", "closed"),
        (OWNER, r"session:\d+", "first topic"),
        (OWNER, r"model:\w+", "second"),
        (OWNER, r"model:\w+:9", "second"),
        (OWNER, r"workspace:\w+", "project"),
        (OWNER, "revoke:chat:203", "203"),
    ],
)
async def test_a_button_on_the_screen_works(upgraded, person, button, shown):
    assert re.search(shown, await press(upgraded, person, button))


async def test_a_menu_and_its_done_button_work(upgraded):
    await press(upgraded, busy.CHOOSER, "q:2:0:menu")
    await press(upgraded, busy.CHOOSER, "q:2:0:done")
    (answer,) = (await upgraded.read(lambda tx: tx.questions[2])).answers
    assert answer.selected == ("SQLite",)


async def test_the_button_for_waiting_questions_works(upgraded):
    chat = upgraded.chat
    before = len(chat.seen)
    await chat.press(busy.CHOOSER, chat.messages(chat.dm(busy.CHOOSER))[-1], forged_id="pending")
    await upgraded.settle()
    assert any("Which database?" in each.text for each in chat.seen[before:])


async def test_replies_go_where_they_went(upgraded):
    async def reply(quoted):
        message = [each for each in upgraded.chat.seen if quoted in each.text][-1]
        await upgraded.ask("and then?", busy.CHAINED, reply_to=message)
        return upgraded.model.requests[-1].text

    side, research = await reply("echo: about penguins"), await reply("what is QUIC")
    assert "penguins" in side and "QUIC" not in side
    assert research.count("Earlier turns") == 1 and "This replies to" not in research
    main_context = await reply("echo: main words")
    assert "This replies to" in main_context and "penguins" not in main_context and "QUIC" not in main_context


async def test_the_late_tail_of_a_paste_follows_its_head(upgraded):
    assert "Research" in (await upgraded.reply("its tail", busy.PASTER)).text


async def test_rights_links_and_standing_approvals_hold(upgraded):
    assert "again-2" in (await upgraded.reply("run it")).text
    accounts = await upgraded.read(lambda tx: [tx.accounts[f"{name}:{OWNER}"] for name in ("chat", "guild")])
    assert accounts[0].person == accounts[1].person
    upgraded.guild.set_roles(busy.MEMBER, "s1", ["7"])
    for server, admitted in (("another", True), ("s1", False)):  # A role is lost only in its own server.
        upgraded.guild.set_roles(busy.MEMBER, server, [])
        roleless = Sender(str(busy.MEMBER), "member", server=server)
        await upgraded.ask("hi", busy.MEMBER, upgraded.guild.group(8), sender=roleless)
        answers = await upgraded.ask("still in?", busy.MEMBER, upgraded.guild.dm(busy.MEMBER))
        assert any("echo" in each.text for each in answers) == admitted


def test_telegram_keeps_its_state_and_its_message_ids(database):
    with closing(sqlite3.connect(database, isolation_level=None)) as db:
        db.execute("INSERT INTO facts VALUES ('adapter:telegram:supergroups', '[[-1, -2]]', NULL)")
        db.execute("INSERT INTO facts VALUES ('outbox:stopped', 'yes', NULL)")
        schema.migrate(db, database)
        state = dict(db.execute("SELECT name, value FROM adapter_state WHERE platform = 'telegram'"))
        assert (state["first_bot"], state["supergroups"]) == (RELEASE["bot"], "[[-1, -2]]") and state["menus"]
        assert db.execute("SELECT count(*) FROM clean_stops").fetchone() == (1,)


async def test_what_is_erased_after_the_upgrade_is_in_no_file(rig, database):
    """The picture is long enough to need pages of its own, which the upgrade moves."""
    with closing(sqlite3.connect(database, isolation_level=None)) as db:
        db.execute("PRAGMA secure_delete = ON")
        change = "UPDATE events SET body = replace(body, 'iVBOR', ?) WHERE instr(body, 'iVBOR')"
        assert db.execute(change, ("PIXELS00" * 5000,)).rowcount == 1
    await rig.start(**busy.settings(rig))
    assert b"PIXELS00" in on_disk(rig.data) and b"A listing will do" in on_disk(rig.data)
    (offer,) = [each for each in RELEASE["screen"] if each[2] == str(busy.VIEWER) and each[6]]
    await rig.chat.press(busy.VIEWER, Seen(offer[0], rig.chat.dm(busy.VIEWER), "", offer[6]))
    await rig.chat.shown(rig.chat.dm(busy.VIEWER), "Erased")
    await rig.settle()
    assert [word for word in (b"PIXELS00", b"A listing will do") if word in on_disk(rig.data)] == []


ERASED = """
import os, sqlite3, sys
db = sqlite3.connect(sys.argv[1], isolation_level=None)
db.executescript("PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON")
db.execute("INSERT INTO events VALUES (9999, 1, 1, 'told', NULL, ?)", ("REGRETTED" * 5000,))
db.execute("DELETE FROM events WHERE position = 9999")
os._exit(0)
"""


async def test_an_erasure_that_a_kill_cut_short_is_finished_after_the_upgrade(rig, database):
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", ERASED, database)
    assert await process.wait() == 0 and b"REGRETTED" in on_disk(rig.data)
    await rig.start(**busy.settings(rig))
    await rig.settle()
    assert b"REGRETTED" not in on_disk(rig.data)


KILLED = """
import os, signal, sqlite3, sys
from pathlib import Path
from core.store import schema
db = sqlite3.connect(sys.argv[1], isolation_level=None)
db.executescript("PRAGMA journal_mode = WAL; PRAGMA cache_size = 1")  # Unfinished work then reaches the file.
db.set_trace_callback(lambda sql: sys.argv[2] in sql and os.kill(os.getpid(), signal.SIGKILL))
schema.migrate(db, Path(sys.argv[1]))
"""


@pytest.mark.parametrize(
    "before", ["json_remove(body", "DROP TABLE facts", "RENAME TO deferred_work", "COMMIT"]
)
def test_a_kill_leaves_format_1_as_it_was(database, before):
    with closing(sqlite3.connect(database)) as db:
        whole = list(db.iterdump())
    killed = subprocess.run(
        [sys.executable, "-c", KILLED, database, before], cwd=FIXTURES.parents[1], check=False
    )
    assert killed.returncode == -signal.SIGKILL
    with closing(sqlite3.connect(database, isolation_level=None)) as db:
        assert (schema.version(db, database), list(db.iterdump())) == (1, whole)
        schema.migrate(db, database)
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.parametrize(("seconds", "reports"), [(0, False), (3, True)])
def test_only_a_long_upgrade_reports_its_progress(database, monkeypatch, caplog, seconds, reports):
    monkeypatch.setattr(schema, "monotonic", itertools.count(0, seconds).__next__)
    with closing(sqlite3.connect(database, isolation_level=None)) as db, caplog.at_level(logging.WARNING):
        db.execute("BEGIN")
        db.executemany("INSERT INTO messages VALUES ('chat:1', ?, NULL, 'answer')", zip(range(3000)))
        db.execute("COMMIT")
        schema.migrate(db, database)
    assert ("Upgrading sidegate.db to format 2" in caplog.text) == reports


async def test_a_backup_of_the_release_restores_and_opens(rig, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name, value in {"DATA_DIR": rig.data, "MODEL_URL": rig.model.url, "MODEL": "m"}.items():
        monkeypatch.setenv(f"SIDEGATE_{name}", str(value))
    for name in ("HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    assert main(["restore", str(FIXTURES / "format-1-backup.tar.gz")]) == 0
    rig.chat._ids = itertools.count(1000)
    await rig.start()
    await rig.ask("go on")
    assert "remember the walrus" in rig.model.requests[-1].text
    assert (rig.workspace() / "notes.txt").read_text() == "kept"
