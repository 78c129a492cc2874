"""Where approvals meet the inbox: links, pings and the limit."""

import pytest

from tests.fakes.model import Say, call
from tests.gateway.inbox.asking import press
from tests.gateway.people.accounts import link
from tests.rig import OTHER, OWNER, USER, script


@pytest.fixture(autouse=True)
async def started(rig):
    rig.model.script = script(build=lambda _: Say(calls=[call("bash", command="true", description="Check")]))
    await rig.start(sandbox=False, max_open_questions=1)


async def test_a_linked_account_that_is_no_owner_neither_allows_nor_denies(rig):
    await link(rig, USER, OWNER)
    card = await rig.reply("build", OWNER, channel := rig.guild.group())
    copy = await rig.reply("/pending", USER)
    assert "Only an owner" in await press(rig, USER, copy, "Allow once")
    await rig.ask("/unlink", USER)
    await link(rig, OWNER, OWNER)
    await link(rig, OWNER, USER)
    await rig.ask("looks fine", USER, channel)
    assert "Allow once" in card.buttons


async def test_linked_owners_get_one_ping_about_a_users_command(rig):
    await link(rig)
    await rig.ask("build", USER)
    await rig.pass_time(20)
    inboxes = rig.chat.messages(rig.chat.dm(OWNER)) + rig.guild.messages(rig.guild.dm(OWNER))
    (ping,) = [each for each in inboxes if each.buttons]
    await press(rig, OWNER, ping, "Deny")
    assert "an owner denied" in rig.chat.messages(rig.chat.dm(USER))[-1].text


async def test_one_users_approvals_do_not_crowd_out_anothers(rig):
    assert "Approval #1" in (await rig.reply("build", USER)).text
    assert "which is the limit" in (await rig.reply("build", USER, rig.chat.group())).text
    assert "Approval #2" in (await rig.reply("build", OTHER)).text
