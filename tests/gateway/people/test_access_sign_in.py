"""The access table's rows for signing in to an MCP server. None here wants it."""

import pytest

from gateway.chat.declare import tag_of
from tests.gateway.people.access import cases, check, forge

STALE, OWNERS = "no longer works", "Only an owner"
COMMANDS = []
BUTTONS = [(f"signin:{tag_of('shed')}", "dm", STALE, OWNERS, OWNERS)]
ROUTES = {"signin"}


@pytest.mark.parametrize(("button", "where", "person", "outcome"), cases(BUTTONS))
async def test_a_button(rig, button, where, person, outcome):
    await rig.start()
    place = rig.chat.dm(person)
    await check(rig, place, outcome, forge(rig, person, place, button), (STALE, OWNERS))
