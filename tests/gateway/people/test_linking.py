"""`/link` and `/unlink`."""

import pytest

from tests.fakes.model import Say, call
from tests.gateway.inbox.asking import asked, press
from tests.gateway.people.accounts import code_in, link
from tests.rig import OTHER, OWNER, STRANGER, USER, script


@pytest.fixture(autouse=True)
async def started(rig):
    await rig.start()


async def redeem(rig, code, person=OWNER):
    return (await rig.reply(f"/link {code}", person, rig.guild.dm(person))).text


async def test_both_accounts_are_told_of_a_link_and_of_its_end(rig):
    assert "linked with owner (chat:101)" in (await link(rig)).text
    assert "linked with owner (guild:101)" in rig.chat.seen[-1].text
    await rig.ask("/unlink")
    assert rig.chat.seen[-1].text == rig.guild.seen[-1].text == "Your accounts are no longer linked."
    assert (await rig.reply("/unlink")).text == "This account is not linked. `/link` joins it to another."


async def test_a_linked_person_has_one_inbox(rig):
    card = await asked(rig, place=(channel := rig.guild.group()))
    assert "No questions" in (await rig.reply("/pending")).text
    await link(rig)
    await rig.start()
    assert "1 waiting" in (await rig.reply("hello")).buttons
    await press(rig, OWNER, copy := await rig.reply("/pending"), "SQLite")
    assert card.buttons == copy.buttons == {}
    assert '"selected": ["SQLite"]' in rig.guild.messages(channel)[-1].text


async def test_after_unlink_a_copy_on_the_other_account_settles_nothing(rig):
    await link(rig)
    card = await asked(rig, place=rig.guild.group())
    copy = await rig.reply("/pending")
    await rig.ask("/unlink")
    assert "no question" in await press(rig, OWNER, copy, "SQLite")
    assert card.buttons


async def test_each_account_keeps_its_role_and_workspace(rig):
    await link(rig, OWNER, USER)
    there = USER, rig.guild.dm(USER)
    assert (await rig.reply("/invite", *there)).text == "Only an owner can do this. Ask one to do it for you."
    rig.model.script = script(save_it=Say(calls=[call("write", file_path="saved", content="")]))
    await rig.ask("save it", *there)
    await rig.ask("save it")
    assert {each.parent.name for each in rig.data.glob("workspaces/*/saved")} == {"guild-102", "chat-101"}


async def test_ping_settings_are_joined_and_none_points_at_an_account_that_has_left(rig):
    there = OWNER, rig.guild.dm(OWNER)
    await rig.ask("/notify quiet 22-7", *there)
    await link(rig)
    await rig.ask("/notify guild", *there)
    assert "Pings go to guild. Quiet from 22:00" in (await rig.reply("/notify")).text
    await rig.ask("/unlink")
    assert "where you last wrote. Quiet from 22:00" in (await rig.reply("/notify")).text


async def test_a_code_is_long_forgiving_and_works_once(rig):
    code = code_in(await rig.reply("/link"))
    assert len(code) >= 8
    assert "other account" in (await rig.reply(f"/link {code}")).text
    assert "now linked" in await redeem(rig, f" `{code[:6].lower()} {code[6:]}` ")
    assert "wrong, used or too old" in await redeem(rig, code, OTHER)
    assert "linked already" in (await link(rig)).text


@pytest.mark.parametrize(("seconds", "outcome"), [(599, "now linked"), (600, "too old")])
async def test_a_code_lasts_ten_minutes(rig, seconds, outcome):
    code = code_in(await rig.reply("/link"))
    await rig.pass_time(seconds)
    assert outcome in await redeem(rig, code)


async def test_a_new_code_voids_the_last(rig):
    old, new = [code_in(await rig.reply("/link")) for _ in range(2)]
    assert "wrong" in await redeem(rig, old)
    assert "now linked" in await redeem(rig, new)


async def test_wrong_guesses_are_limited(rig):
    for _ in range(5):
        assert "wrong" in await redeem(rig, "AAAAAAAAAAAA")
    assert "Too many tries" in await redeem(rig, code_in(await rig.reply("/link")))
    await rig.pass_time(600)
    assert "now linked" in (await link(rig)).text


async def test_a_link_needs_two_allowed_accounts_in_private(rig):
    code = code_in(await rig.reply("/link", USER))
    assert "only in a private chat" in (await rig.reply(f"/link {code}", place=rig.guild.group())).text
    assert "This bot is private" in await redeem(rig, code, STRANGER)
    assert "wrong" in (await rig.reply(f"/start {code}", STRANGER)).text
    await rig.ask("/users revoke chat:102")
    assert "wrong" in await redeem(rig, code)
