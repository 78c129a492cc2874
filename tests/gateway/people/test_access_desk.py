"""The desk's one button, which is for no other place."""

import pytest

from tests.gateway.people.access import forge, stored
from tests.rig import OTHER, OWNER, USER

COMMANDS = []
ROUTES = ["desk-to"]


@pytest.mark.parametrize("person", [OWNER, USER, OTHER])
async def test_nobody_reaches_a_conversation_from_a_chat(rig, person):
    await rig.start()
    await rig.ask("hello", person, place := rig.chat.dm(person))
    before = stored(rig)
    assert "no longer works" in await forge(rig, person, place, "desk-to:1", text="again")
    assert stored(rig) == before
