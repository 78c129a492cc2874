"""`/users`."""

import pytest

from tests.gateway.inbox.asking import asked, press
from tests.gateway.people.accounts import code_in, link, with_roles
from tests.rig import OTHER, OWNER, STRANGER, USER, Gate, script


async def test_users_lists_accounts_and_roles_with_a_button_for_each_user(rig):
    await rig.start(owners=["chat:101"], users=["chat:102", "chat:103", "guild:role:7"])
    await rig.ask("hello", USER)
    listing = await rig.reply("/users")
    assert listing.text.split("\n\n")[0].splitlines() == [
        "- owner (chat:101): owner",
        "- user (chat:102): user",
        "- chat:103: user",
        "- everyone with the role guild:role:7",
    ]
    assert list(listing.buttons) == ["Revoke user chat:102", "Revoke chat:103"]
    assert "no longer allowed" in await press(rig, OWNER, listing, "Revoke user")
    assert "chat:102" not in (await rig.reply("/users")).text


@pytest.mark.parametrize("typed", ["revoke chat:102", 'REVOKE  "Chat:102"', "revoke 102", "revoke @User"])
async def test_revoking_outlasts_a_restart_until_a_new_invitation(rig, typed):
    await rig.start(users=["chat:102"])
    await rig.ask("hello", USER)
    assert "no longer allowed" in (await rig.reply(f"/users {typed}")).text
    await rig.start()
    assert "This bot is private" in (await rig.reply("hello", USER)).text
    await rig.ask(f"/start {code_in(await rig.reply('/invite'))}", USER)
    assert (await rig.reply("hello", USER)).text == "echo: hello"


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("revoke", "`/users revoke NAME`"),
        ("remove chat:102", "`/users revoke NAME`"),
        ("revoke chat:999", "not allowed in any case"),
        ("revoke chat:101", "can't revoke"),
        ("revoke guild:101", "can't revoke"),
        ("revoke 102", "chat:102, guild:102"),
        ("revoke guild:role:7", "is a role"),
    ],
)
async def test_a_revocation_that_cannot_be_done_says_why(rig, typed, cause):
    await rig.start(users=["chat:102", "guild:102", "guild:role:7"])
    before = (await rig.reply("/users")).text
    assert cause in (await rig.reply(f"/users {typed}")).text
    assert (await rig.reply("/users")).text == before


async def test_revoking_stops_their_turn_and_withdraws_their_questions(rig):
    await rig.start()
    card = await asked(rig, person=USER, timeout=0)
    rig.model.script = script(long_job=(gate := Gate()))
    await rig.chat.say(USER, card.place, "long job")
    await gate.reached.wait()
    await rig.chat.say(USER, card.place, "/queue and more")
    await rig.ask("/users revoke chat:102")
    assert (card.text, card.buttons) == ("#1 was withdrawn.", {})
    assert rig.chat.messages(card.place)[-1].text == "Stopped."
    assert rig.model.requests[-1].last == "long job"


async def test_what_they_had_waiting_in_anothers_turn_is_dropped(rig):
    await rig.start()
    card = await asked(rig, person=OTHER, place=(group := rig.chat.group()))
    await rig.ask("delete it all", USER, group)
    await rig.ask("/users revoke chat:102")
    await press(rig, OTHER, card, "SQLite")
    assert "SQLite" in rig.model.requests[-1].last
    assert "delete it all" not in rig.model.requests[-1].text


async def test_revoking_takes_every_linked_account_and_stops_its_work(rig):
    await rig.start()
    await link(rig, USER, USER)
    card = await asked(rig, person=USER, place=rig.guild.dm(USER))
    assert "(chat:102, guild:102)" in (await rig.reply("/users revoke chat:102")).text
    assert card.text == "#1 was withdrawn."
    await rig.start()
    await rig.ask("/users add chat:102")
    assert "This bot is private" in (await rig.reply("hello", USER, card.place)).text


@pytest.mark.parametrize("place", ["chat", "guild"])
async def test_an_owners_account_stays_when_one_linked_to_it_is_revoked(rig, place):
    await rig.start()
    await link(rig, OWNER, USER)
    told = await rig.reply("/users revoke guild:102", OWNER, getattr(rig, place).dm(OWNER))
    assert "The linked chat:101 keeps its access" in told.text
    assert "This bot is private" in (await rig.reply("hello", USER, rig.guild.dm(USER))).text
    assert (await rig.reply("hello")).text == "echo: hello"


async def test_a_workspace_grant_stays_with_its_account(rig, tmp_path):
    (folder := tmp_path / "shop").mkdir()
    await rig.start(workspaces={"shop": {"path": folder}})
    await link(rig, USER, USER)
    assert "chat:102, guild:102" in (await rig.reply("/workspace grant shop user")).text
    await rig.ask("/workspace grant shop chat:102")
    for place, granted in ((rig.chat.dm(USER), True), (rig.guild.dm(USER), False)):
        await rig.ask("/workspace shop", USER, place)
        assert ("Workspace: shop" in (await rig.reply("/status", USER, place)).text) == granted


async def test_one_member_of_a_role_can_be_revoked(rig):
    await rig.start(users=["guild:role:7"])
    member = "hello", STRANGER, rig.guild.group()
    assert await rig.ask(*member, **with_roles(STRANGER, "7"))
    await rig.ask("/users revoke stranger")
    assert await rig.ask(*member, **with_roles(STRANGER, "7")) == []


async def test_a_turn_does_not_outlive_its_persons_place_in_the_settings(rig):
    await rig.start()
    card = await asked(rig, place=(group := rig.chat.group()))
    await rig.start(owners=["guild:101"], users=["chat:101"])
    await press(rig, OWNER, card, "SQLite")
    assert "no longer has the rights" in rig.chat.messages(group)[-1].text
    assert len(rig.model.requests) == 1


async def test_any_opaque_id_keeps_its_case_and_can_be_revoked_by_name_or_button(rig):
    accounts = ["chat:U01ABC", "chat:U01abc", "chat:@ann:example.org", "chat:" + "x" * 80]
    await rig.start(users=accounts)
    assert "chat:U01abc is no longer" in (await rig.reply("/users revoke chat:U01abc")).text.replace("\\", "")
    assert "no longer allowed" in (await rig.reply("/users revoke @ann:example.org")).text
    listed = await rig.reply("/users")
    assert list(listed.buttons) == [f"Revoke {accounts[0]}", f"Revoke {accounts[3]}"]
    for label in listed.buttons:
        assert "no longer allowed" in await rig.chat.press(OWNER, listed, label)
