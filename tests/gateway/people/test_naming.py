"""Whom a typed id or name stands for, in every command that takes one."""

import pytest

from core.store.people import Account
from gateway.chat.naming import AccountNames
from tests.rig import OTHER

NAMES = AccountNames(
    Account(id=account, person=account, name=name)
    for account, name in [
        ("telegram:1", "Ann Lee"),
        ("telegram:2", "telegram:1"),
        ("telegram:3", "telegram:9"),
        ("discord:3", "Bob"),
        ("matrix:@bob:home.example", "bob"),
    ]
)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("telegram:1", ["telegram:1"]),
        ("“Telegram:1”", ["telegram:1"]),
        ("@ann lee", ["telegram:1"]),
        ("@bob:home.example", ["matrix:@bob:home.example"]),
        ("telegram:9", []),
        ("3", ["telegram:3", "discord:3"]),
        ("BOB", ["discord:3", "matrix:@bob:home.example"]),
    ],
)
def test_what_is_typed(typed, meant):
    assert [each.id for each in NAMES.matching(typed)] == meant


@pytest.mark.parametrize("command", ["/workspace grant shop chat:999", "/usage cap chat:999 off"])
async def test_nobody_gets_what_was_meant_for_an_id_by_taking_it_as_their_name(rig, tmp_path, command):
    (shop := tmp_path / "shop").mkdir()
    await rig.start(workspaces={"shop": {"path": shop}})
    await rig.ask("hello", OTHER)
    await rig.read(lambda tx: tx.accounts.change(f"chat:{OTHER}", name="chat:999"))
    await rig.ask(command)
    assert await rig.read(lambda tx: tx.audit.before(0, 5)) == []


async def test_the_audit_puts_a_rooms_grant_into_words(rig, tmp_path):
    (shop := tmp_path / "shop").mkdir()
    await rig.start(workspaces={"shop": {"path": shop}})
    await rig.ask("/workspace grant shop here", place=(group := rig.chat.group()))
    assert f"the members of chat:{group.chat}" in (await rig.reply("/audit")).text
