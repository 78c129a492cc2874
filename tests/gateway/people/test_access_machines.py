"""The button that gives up a machine, pressed by each kind of person."""

import pytest

from gateway.chat.declare import tag_of
from gateway.features.machines.erasing import remember_machines
from tests.gateway.people.access import cases, check, forge

OWNERS_ONLY, STALE = REFUSALS = "Only an owner", "no longer works"
COMMANDS = []
BUTTONS = [
    ("old", "private", "nothing waits for it", OWNERS_ONLY, OWNERS_ONLY),
    ("old", "group", STALE, OWNERS_ONLY, OWNERS_ONLY),
    ("unknown", "private", STALE, OWNERS_ONLY, OWNERS_ONLY),
]
ROUTES = {"machine_gone"}


@pytest.mark.parametrize(("name", "where", "person", "outcome"), cases(BUTTONS))
async def test_a_button(rig, name, where, person, outcome):
    await rig.start()
    await rig.read(lambda tx: remember_machines(tx, {"old": ""}))
    place = rig.chat.group() if where == "group" else rig.chat.dm(person)
    await check(rig, place, outcome, forge(rig, person, place, f"machine_gone:{tag_of(name)}"), REFUSALS)
