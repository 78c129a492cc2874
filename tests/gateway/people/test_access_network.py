"""Only an owner allows or revokes a workspace's hosts, and publishes a job's ports."""

import pytest

from core.store.network import HostCard, WorkspaceHost
from tests.gateway.people.access import cases, check, forge, unpressed
from tests.rig import USER

OWNERS_ONLY = "Only an owner"
COMMANDS = [
    ("/workspace hosts", "group", "No host is allowed", OWNERS_ONLY, OWNERS_ONLY),
    ("/workspace allow pkg.example", "group", "Allowed for the workspace", OWNERS_ONLY, OWNERS_ONLY),
    ("/workspace allow https://pkg.example/", "group", "Give a host's name", OWNERS_ONLY, OWNERS_ONLY),
    ("/jobs publish 1 80", "group", "No job 1", OWNERS_ONLY, OWNERS_ONLY),
]
BUTTONS = [
    ("host_card:allow:1:1", "group", "Allowed.", OWNERS_ONLY, OWNERS_ONLY),
    ("host_revoke:2", "group", "Revoked", OWNERS_ONLY, OWNERS_ONLY),
    ("unpublish:1", "group", "no longer works", OWNERS_ONLY, OWNERS_ONLY),
]
ROUTES = {"host_card", "host_revoke", "unpublish"}


@pytest.fixture
async def group(rig):
    def add(tx):
        card = tx.host_cards.add(HostCard(place="", asker="user"))
        for state in ("asked", "allowed"):
            names = {"workspace": "/srv/shop", "label": "shop", "host": f"{state}.example"}
            tx.workspace_hosts.add(
                WorkspaceHost(**names, private=False, state=state, card=card, since=tx.now)
            )

    await rig.start()
    await rig.ask("hello", USER, group := rig.chat.group())
    await rig.read(add)
    return group


def test_every_button_has_a_row():
    assert unpressed(ROUTES, [row[0] for row in BUTTONS]) == []


@pytest.mark.parametrize(("typed", "where", "person", "outcome"), cases(COMMANDS))
async def test_a_command(rig, group, typed, where, person, outcome):
    await check(rig, group, outcome, _silently(rig.ask(typed, person, group)), (OWNERS_ONLY,))


@pytest.mark.parametrize(("button", "where", "person", "outcome"), cases(BUTTONS))
async def test_a_button(rig, group, button, where, person, outcome):
    await check(rig, group, outcome, forge(rig, person, group, button), (OWNERS_ONLY,))


async def _silently(asking):
    await asking
    return ""
