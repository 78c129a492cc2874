"""`/memory`, `/search` and the button that deletes a note, used by each kind of person."""

import pytest

from tests.gateway.memory.using import obey
from tests.gateway.people.access import SECRET, cases, check, forge, shown_since, stage, unpressed
from tests.rig import STRANGER, USER

NONE, NOTHING, STALE = "no notes here", "Nothing was found", "no longer works"
COMMANDS = [
    ("/memory", "private", NONE, SECRET, NONE),
    ("/memory", "group", "medlar"),
    ("/search fruit", "private", NOTHING, SECRET, NOTHING),
    ("/search fruit", "group", "medlar"),
]
PRESSES = [
    ("unnote:1", "private", STALE, "Note deleted", STALE),
    ("unnote:1", "group", STALE),
    ("unnote:2", "private", STALE),
    ("unnote:2", "group", "Note deleted"),
    ("unnote:3", "private", STALE),
    ("unnote:99", "private", STALE),
]
ROUTES = {"unnote"}


@pytest.fixture
async def noted(rig):
    rig.model.script = obey
    await stage(rig, build_scene, max_messages_per_minute=1000)
    return await notes(rig)


async def build_scene(rig):
    await rig.ask(f"note fruit {SECRET}", USER)
    await rig.ask("note fruit medlar", USER, rig.chat.group())
    await rig.ask("note stale", USER)
    await rig.ask("remove 3", USER)


def notes(rig):
    return rig.read(lambda tx: [tx.notes.find(number) for number in (1, 2, 3)])


@pytest.mark.parametrize(("what", "where", "person", "outcome"), cases(COMMANDS + PRESSES))
async def test_a_command_or_press(rig, noted, what, where, person, outcome):
    async def act():
        if not what.startswith("/"):
            return await forge(rig, person, place, what)
        await rig.ask(what, person, place)

    place = rig.chat.group() if where == "group" else rig.chat.dm(person)
    await check(rig, place, outcome, act(), (STALE,))
    assert (await notes(rig) == noted) == (outcome != "Note deleted")


async def test_a_stranger_gets_and_changes_nothing(rig, noted):
    count = len(rig.chat.seen)
    for typed in ("/memory", "/search fruit"):
        await rig.ask(typed, STRANGER, rig.chat.group())
    await forge(rig, STRANGER, rig.chat.group(), "unnote:2")
    assert "medlar" not in shown_since(rig, count)
    assert await notes(rig) == noted


def test_every_button_is_pressed():
    assert unpressed(ROUTES, [row[0] for row in PRESSES]) == []
