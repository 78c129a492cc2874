"""The button that takes back an allowed host, pressed by each kind of person."""

import pytest

from core.store.web import AllowedHost
from tests.gateway.people.access import cases, check, forge, stored, unpressed
from tests.rig import STRANGER, USER

STALE = "no longer works"
COMMANDS = []
BUTTONS = [("unallow:1", "group", "Revoked", "Revoked", STALE), ("unallow:2", "group", STALE)]
ROUTES = {"unallow"}


@pytest.fixture
async def group(rig):
    await rig.start()
    await rig.ask("hello", USER, group := rig.chat.group())
    allowed = AllowedHost(conversation=1, account=rig.chat.account(USER), host="example.org")
    await rig.read(lambda tx: tx.allowed_hosts.add(allowed))
    return group


def test_every_button_has_a_row():
    assert unpressed(ROUTES, [row[0] for row in BUTTONS]) == []


@pytest.mark.parametrize(("button", "where", "person", "outcome"), cases(BUTTONS))
async def test_a_button(rig, group, button, where, person, outcome):
    await check(rig, group, outcome, forge(rig, person, group, button), (STALE,))


async def test_a_stranger_gets_nothing(rig, group):
    before = stored(rig)
    assert "not allowed" in await forge(rig, STRANGER, group, "unallow:1")
    assert stored(rig) == before
