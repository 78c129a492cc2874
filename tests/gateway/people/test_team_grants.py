"""A workspace that is granted to several people, to all users, or to a shared chat's members."""

import pytest

from adapters.contract import Forbidden, Unavailable
from tests.gateway.inbox.asking import press
from tests.gateway.people.test_audit import exported
from tests.gateway.people.test_roles import elapse
from tests.rig import OTHER, OWNER, STRANGER, USER, Gate, script


@pytest.fixture(autouse=True)
async def group(rig, tmp_path):
    (shop := tmp_path / "shop").mkdir()
    await rig.start(workspaces={"shop": {"path": shop}}, max_messages_per_minute=1000)
    return rig.chat.group()


async def may(rig, person, place=None):
    return "shop" in (await rig.reply("/workspace", person, place)).buttons


async def test_several_are_granted_together_or_not_at_all(rig):
    assert "“nobody”" in (await rig.reply("/workspace grant shop chat:102, nobody")).text
    assert not await may(rig, USER)
    await rig.ask("/workspace grant shop chat:102, chat:103")
    assert await may(rig, USER) and await may(rig, OTHER)
    await rig.ask("/workspace revoke shop chat:102 chat:103")
    assert not (await may(rig, USER) or await may(rig, OTHER))
    assert [each["action"] for each in await exported(rig)] == ["granted"] * 2 + ["grant_revoked"] * 2


async def test_a_grant_to_all_covers_later_users_and_no_stranger(rig):
    await rig.ask("/workspace grant shop all")
    assert not await may(rig, STRANGER)
    await rig.ask(f"/users add chat:{STRANGER}")
    assert await may(rig, STRANGER)
    assert "may still use shop" in (await rig.reply("/workspace revoke shop chat:102")).text
    await press(rig, OWNER, await rig.reply("/workspace grant"), "Revoke 1")
    assert not await may(rig, USER)


@pytest.mark.parametrize("restart", [False, True])
async def test_a_rooms_grant_lasts_as_long_as_membership(rig, group, restart):
    rig.chat.leave(OTHER, group)
    await rig.ask("/workspace grant shop here", place=group)
    assert await may(rig, USER) and await may(rig, USER, group)
    assert not (await may(rig, OTHER) or await may(rig, USER, rig.guild.dm(USER)))
    await rig.ask("/workspace shop", USER)
    assert (await rig.reply("hello", USER)).text == "echo: hello"
    rig.chat.leave(USER, group)
    rig.chat.join(OTHER, group)
    await (rig.start() if restart else rig.pass_time(20))
    assert "may not use" in (await rig.reply("hello", USER)).text
    assert not (await rig.reply("/export", USER)).file
    assert await may(rig, OTHER)
    await rig.ask("/workspace revoke shop here", place=group)
    assert not await may(rig, OTHER)


async def test_leaving_the_room_stops_a_running_turn(rig, group):
    await rig.ask("/workspace grant shop here", place=group)
    await rig.ask("/workspace shop", USER)
    rig.model.script = script(long_job=(gate := Gate()))
    await rig.chat.say(USER, rig.chat.dm(USER), "long job")
    await gate.reached.wait()
    await elapse(rig, 30)
    assert await rig.read(lambda tx: tx.conversations.at_work())
    rig.chat.leave(USER, group)
    await elapse(rig, 30)
    assert not await rig.read(lambda tx: tx.conversations.at_work())


async def test_a_platform_that_cannot_say_lets_nobody_in(rig, group):
    await rig.ask("/workspace grant shop here", place=group)
    assert await may(rig, USER)
    await rig.pass_time(20)
    rig.chat.failures["is_member"] += [Unavailable("502")] * 2
    assert "can't check" in (await rig.reply("/workspace", USER)).text
    assert await may(rig, USER, group)
    assert not await may(rig, OTHER)
    assert (await rig.reply("hello", OTHER)).text == "echo: hello"
    await rig.pass_time(20)
    rig.chat.failures["is_member"].append(Forbidden("The bot was removed"))
    assert not await may(rig, USER)


async def test_a_private_chat_is_no_room_and_a_shared_one_gets_no_list(rig, group):
    assert "send it in that chat" in (await rig.reply("/workspace grant shop here")).text
    await rig.ask("/workspace grant shop chat:102")
    assert "chat:102" in (await rig.reply("/workspace grant")).text
    assert "chat:102" not in (await rig.reply("/workspace grant", place=group)).text


async def test_a_check_before_the_platform_connects_keeps_no_member_out_afterwards(rig, group):
    await rig.ask("/workspace grant shop here", OWNER, group)
    assert await may(rig, USER)
    await rig.start()
    base = rig.gateway.assembly.base
    base.platforms["chat"].reached.clear()
    assert not await base.access.confirm("chat:102")
    base.platforms["chat"].reached.set()
    assert await may(rig, USER)
