"""`/reload`, used by each kind of person."""

import pytest

from tests.gateway.people.access import cases, check

OWNERS_ONLY, PRIVATE_ONLY = "Only an owner", "only in a private chat"
COMMANDS = [
    ("/reload", "private", "old settings stay", OWNERS_ONLY, OWNERS_ONLY),
    ("/reload", "group", PRIVATE_ONLY, OWNERS_ONLY, OWNERS_ONLY),
]
ROUTES = set()


@pytest.mark.parametrize(("typed", "where", "person", "outcome"), cases(COMMANDS))
async def test_a_command(rig, monkeypatch, typed, where, person, outcome):
    async def give():
        await rig.ask(typed, person, place)

    monkeypatch.setenv("SIDEGATE_MAX_STEPS", "many")
    await rig.start()
    place = rig.chat.group() if where == "group" else rig.chat.dm(person)
    await check(rig, place, outcome, give(), (OWNERS_ONLY, PRIVATE_ONLY))
