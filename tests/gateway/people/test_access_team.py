"""Only an owner reads the audit, sets a cap, and grants a workspace or takes it back."""

import pytest

from gateway.chat.declare import tag_of
from tests.gateway.people.access import cases, check, forge, unpressed

OWNERS_ONLY, PRIVATE_ONLY, STALE = "Only an owner", "only in a private chat", "no longer works"
REFUSALS = OWNERS_ONLY, PRIVATE_ONLY, STALE
UNGRANT = f"ungrant:{tag_of('shop')}:{tag_of('users')}"
COMMANDS = [
    ("/usage cap chat:102 5M", "group", "is now 5,000,000", OWNERS_ONLY, OWNERS_ONLY),
    ("/workspace grant", "private", "shop: all users", OWNERS_ONLY, OWNERS_ONLY),
    ("/workspace grant shop here", "group", "as long as", OWNERS_ONLY, OWNERS_ONLY),
    ("/workspace revoke shop all", "group", "no longer granted", OWNERS_ONLY, OWNERS_ONLY),
    ("/audit", "private", "allowed a host", OWNERS_ONLY, OWNERS_ONLY),
    ("/audit", "group", PRIVATE_ONLY, OWNERS_ONLY, OWNERS_ONLY),
    ("/audit export", "private", "host_allowed", OWNERS_ONLY, OWNERS_ONLY),
]
BUTTONS = [
    (UNGRANT, "private", "no longer granted", OWNERS_ONLY, OWNERS_ONLY),
    ("audit:0", "private", "allowed a host", OWNERS_ONLY, OWNERS_ONLY),
    ("audit:0", "group", STALE, OWNERS_ONLY, OWNERS_ONLY),
    ("audit-export", "private", "host_allowed", OWNERS_ONLY, OWNERS_ONLY),
    ("audit-export", "group", STALE, OWNERS_ONLY, OWNERS_ONLY),
]
ROUTES = {"audit", "audit-export", "ungrant"}


@pytest.fixture
async def place_of(rig, tmp_path):
    (shop := tmp_path / "shop").mkdir()
    await rig.start(workspaces={"shop": {"path": shop}})
    await rig.ask("/workspace allow pkg.example", place=(group := rig.chat.group()))
    await rig.ask("/workspace grant shop all")
    return lambda where, person: group if where == "group" else rig.chat.dm(person)


def test_every_button_has_a_row():
    assert unpressed(ROUTES, [row[0] for row in BUTTONS]) == []


@pytest.mark.parametrize(("typed", "where", "person", "outcome"), cases(COMMANDS))
async def test_a_command(rig, place_of, typed, where, person, outcome):
    place = place_of(where, person)

    async def give():
        await rig.ask(typed, person, place)

    await check(rig, place, outcome, give(), REFUSALS)


@pytest.mark.parametrize(("button", "where", "person", "outcome"), cases(BUTTONS))
async def test_a_button(rig, place_of, button, where, person, outcome):
    place = place_of(where, person)
    await check(rig, place, outcome, forge(rig, person, place, button), REFUSALS)
