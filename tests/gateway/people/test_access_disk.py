"""`/disk` and its button, used by each kind of person."""

import pytest

from gateway.chat.declare import tag_of
from tests.gateway.people.access import cases, check, forge

OWNERS_ONLY, PRIVATE_ONLY, STALE = REFUSALS = "Only an owner", "only in a private chat", "no longer works"
COMMANDS = [
    ("/disk", "private", "is free", OWNERS_ONLY, OWNERS_ONLY),
    ("/disk", "group", PRIVATE_ONLY, OWNERS_ONLY, OWNERS_ONLY),
]
BUTTONS = [
    ("homes", "private", "Empty everyone's", OWNERS_ONLY, OWNERS_ONLY),
    ("homes", "group", STALE, OWNERS_ONLY, OWNERS_ONLY),
]
ROUTES = {"disk"}


@pytest.mark.parametrize(("typed", "where", "person", "outcome"), cases(COMMANDS))
async def test_a_command(rig, typed, where, person, outcome):
    await rig.start()
    place = rig.chat.group() if where == "group" else rig.chat.dm(person)
    await check(rig, place, outcome, rig.ask(typed, person, place), REFUSALS)


@pytest.mark.parametrize(("name", "where", "person", "outcome"), cases(BUTTONS))
async def test_a_button(rig, name, where, person, outcome):
    await rig.start()
    place = rig.chat.group() if where == "group" else rig.chat.dm(person)
    await check(rig, place, outcome, forge(rig, person, place, f"disk:{tag_of(name)}:0"), REFUSALS)
