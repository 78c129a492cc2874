"""The access table's rows for outside agents."""

import pytest

from gateway.chat.declare import tag_of
from tests.agents.outside import entry
from tests.gateway.people import access
from tests.gateway.people.access import cases, check, forge, unpressed
from tests.rig import OWNER, STRANGER, USER

REFUSALS = OWNERS_ONLY, STALE, NO_AGENT = "Only an owner", "no longer works", "no agent of that name"
COMMANDS = [
    ("/agent", "group", "Agent: **coder**"),
    ("/agent coder", "private", "New conversation", "New conversation", NO_AGENT),
    ("/agent /review", "group", "heard: /review", OWNERS_ONLY, OWNERS_ONLY),
    ("/mode reckless", "group", "next turn", OWNERS_ONLY, OWNERS_ONLY),
    ("/model large", "group", "next turn", OWNERS_ONLY, OWNERS_ONLY),
]
BUTTONS = [
    (f"agent:{tag_of('coder')}", "group", "New conversation", "New conversation", NO_AGENT),
    (f"mode:{tag_of('reckless')}", "group", "next turn", OWNERS_ONLY, OWNERS_ONLY),
    (f"mode:{tag_of('reckless')}:2", "private", STALE),
    (f"desk:2:{tag_of('any')}", "group", STALE, OWNERS_ONLY, OWNERS_ONLY),
    (f"desk:2:{tag_of('any')}", "private", STALE, OWNERS_ONLY, OWNERS_ONLY),
]
ROUTES = ("agent", "mode", "desk")


async def build_scene(rig):
    assert "coder" in (await rig.reply("/agent coder", OWNER, rig.chat.group())).text
    await rig.ask("hello", OWNER, rig.chat.group())


@pytest.fixture
async def where(rig):
    """The group talks to an agent that the user may use, and the other user may not."""
    await access.stage(rig, build_scene, agents={"coder": entry(allow=[f"chat:{USER}"])})
    return lambda name, person: rig.chat.group() if name == "group" else rig.chat.dm(person)


@pytest.mark.parametrize(("typed", "name", "person", "outcome"), cases(COMMANDS))
async def test_commands(rig, where, typed, name, person, outcome):
    await check(rig, place := where(name, person), outcome, rig.ask(typed, person, place), REFUSALS)


@pytest.mark.parametrize(("button", "name", "person", "outcome"), cases(BUTTONS))
async def test_buttons(rig, where, button, name, person, outcome):
    await check(rig, place := where(name, person), outcome, forge(rig, person, place, button), REFUSALS)


async def test_a_stranger_changes_nothing(rig, where):
    before = access.stored(rig)
    for typed, *_ in COMMANDS:
        await rig.ask(typed, STRANGER, rig.chat.group())
    for button, *_ in BUTTONS:
        await forge(rig, STRANGER, rig.chat.group(), button)
    assert access.stored(rig) == before


def test_every_button_is_pressed():
    assert unpressed(ROUTES, [row[0] for row in BUTTONS]) == []
