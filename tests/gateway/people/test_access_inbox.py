"""The buttons of a list of questions, and of the hint on an approval, pressed by each kind of person."""

import pytest

from gateway.chat.declare import tag_of
from tests.fakes.model import Say, call
from tests.gateway.inbox.asking import NAME, asked
from tests.gateway.people.access import SECRET, cases, check, forge, unpressed
from tests.rig import STRANGER, USER, script

UNKNOWN, STALE, OWNERS, CLOSED = "no question", "no longer works", "Only an owner", "closed already"
EMPTY, DENY = "No questions", f"deny:4:{tag_of('too risky')}"
COMMANDS = []
ROUTES = {"card", "questions", "deny"}
BUTTONS = [
    ("card:1", "private", UNKNOWN, SECRET, UNKNOWN),
    ("card:1", "group", UNKNOWN),
    ("card:2", "private", UNKNOWN, "What name?", UNKNOWN),
    ("card:2", "group", "What name?"),
    ("card:3", "group", CLOSED),
    ("card:4", "private", "Approval #4", UNKNOWN, UNKNOWN),
    ("card:99", "private", UNKNOWN),
    ("questions:0", "private", "#4", SECRET, EMPTY),
    ("questions:999", "group", "#4", "Waiting elsewhere: 1", EMPTY),
    (DENY, "group", "is taken", OWNERS, OWNERS),
    (DENY, "private", "is taken", UNKNOWN, UNKNOWN),
    (f"deny:4:{tag_of('forged')}", "group", STALE, OWNERS, OWNERS),
    (f"deny:2:{tag_of('too risky')}", "group", STALE),
    (f"deny:3:{tag_of('too risky')}", "group", CLOSED),
]


@pytest.fixture
async def scene(rig):
    """The user has a private question, a shared one, an answered one, and a command that needs approval."""
    await rig.start(sandbox=False)
    group = rig.chat.group()
    await asked(rig, NAME | {"question": SECRET}, person=USER)
    for _ in range(2):
        await asked(rig, NAME, person=USER, place=group, timeout=0)
    await rig.ask("/answer 3 Ada", USER)
    rig.model.script = script(build=Say(calls=[call("bash", command="true", description="Check")]))
    await rig.ask("too risky", place=group, reply_to=await rig.reply("build", USER, group))


def test_every_button_has_a_row():
    assert unpressed(ROUTES, [row[0] for row in BUTTONS]) == []


@pytest.mark.parametrize(("button", "where", "person", "outcome"), cases(BUTTONS))
async def test_a_button(rig, scene, button, where, person, outcome):
    place = rig.chat.group() if where == "group" else rig.chat.dm(person)
    await check(rig, place, outcome, forge(rig, person, place, button), (UNKNOWN, STALE, OWNERS, CLOSED))


async def test_a_stranger_gets_nowhere(rig, scene):
    group, shown = rig.chat.group(), len(rig.chat.messages(rig.chat.group()))
    for button, *_ in BUTTONS:
        await check(rig, group, "", forge(rig, STRANGER, group, button), ("",))
    assert len(rig.chat.messages(group)) == shown
