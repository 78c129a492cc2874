"""`/settings`, and the buttons that aim a command, take an offered answer or pass a message on."""

import pytest

from gateway.chat.declare import tag_of
from tests.gateway.inbox.asking import NAME, asked, wait_out
from tests.gateway.people.access import SECRET, cases, check, forge, stage, unpressed
from tests.rig import USER

STALE, PRIVATE, NO_QUESTION = "no longer works", "only in a private chat", "You have no question"
REFUSALS = STALE, PRIVATE, NO_QUESTION
WORDS = tag_of("Ann")

COMMANDS = [
    ("/settings", "private", "Git identity"),
    ("/settings", "group", "in a private chat"),
    ("/settings git Ann ann@example.org", "private", "your commits are by"),
]
BUTTONS = [
    ("settings:language", "group", "Choose the language"),
    ("settings:link", "private", "`/link "),
    ("settings:link", "group", PRIVATE),
    ("settings:unlink", "group", PRIVATE),
    ("on:diff:1", "private", STALE, "No changes", STALE),
    ("on:diff:1", "group", STALE),
    ("on:side:1", "private", STALE, "read-only", STALE),
    ("on:stop:1", "group", STALE),
    ("on:close:1", "private", STALE),
    ("on:diff:99", "private", STALE),
    (f"on:side:1:{WORDS}", "private", STALE),
    (f"offered:1:0:{WORDS}", "private", NO_QUESTION, "is taken", NO_QUESTION),
    (f"offered:1:1:{WORDS}", "private", NO_QUESTION, STALE, NO_QUESTION),
    (f"pass:1:{WORDS}", "private", STALE),
]
ROUTES = {"settings", "on", "offered", "pass"}


async def build(rig):
    await asked(rig, NAME | {"question": SECRET}, person=USER)
    await wait_out(rig)
    await rig.ask("Ann", USER)


@pytest.fixture
async def scene(rig):
    """The user's private conversation 1 has an open question, under which they have written a name."""
    await stage(rig, build)
    return lambda where, person: rig.chat.group() if where == "group" else rig.chat.dm(person)


def test_every_button_has_a_row():
    assert unpressed(ROUTES, [row[0] for row in BUTTONS]) == []


@pytest.mark.parametrize(("typed", "where", "person", "outcome"), cases(COMMANDS))
async def test_a_command(rig, scene, typed, where, person, outcome):
    async def give():
        await rig.ask(typed, person, place)

    await check(rig, place := scene(where, person), outcome, give(), REFUSALS)


@pytest.mark.parametrize(("button", "where", "person", "outcome"), cases(BUTTONS))
async def test_a_button(rig, scene, button, where, person, outcome):
    place = scene(where, person)
    await check(rig, place, outcome, forge(rig, person, place, button), REFUSALS)
