"""Where approvals meet the inbox: links, pings and the limit."""

import asyncio

import pytest

from core.engine.ports import CallRef
from core.store.questions import Approval
from tests.fakes.model import Say, call
from tests.gateway.inbox.asking import press
from tests.gateway.people.accounts import link
from tests.rig import OTHER, OWNER, USER, Gate, script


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
    assert "an owner, denied" in rig.chat.messages(rig.chat.dm(USER))[-1].text


async def test_one_users_approvals_do_not_crowd_out_anothers(rig):
    assert "Approval #1" in (await rig.reply("build", USER)).text
    assert "which is the limit" in (await rig.reply("build", USER, rig.chat.group())).text
    assert "Approval #2" in (await rig.reply("build", OTHER)).text


async def test_a_reply_gets_a_hint_whose_button_denies_with_that_reason(rig):
    card = await rig.reply("build")
    earlier = await rig.reply("yes go ahead", reply_to=card)
    assert earlier.text.startswith("A reply doesn't decide #1.")
    hint = await rig.reply("not on a Friday", reply_to=earlier)
    await rig.start()
    assert "no longer works" in await press(rig, OWNER, earlier, "Deny with this reason")
    assert len(rig.model.requests) == 1
    await press(rig, OWNER, hint, "Deny with this reason")
    assert rig.model.requests[-1].last.endswith("Their reason: not on a Friday")
    assert card.text.endswith("✓ owner: denied, not on a Friday")


@pytest.mark.parametrize(("workdir", "shown"), [(".", "site"), ("docs", "site › docs")])
async def test_the_card_gives_the_purpose_the_command_and_the_workspace(rig, tmp_path, workdir, shown):
    (tmp_path / "site/docs").mkdir(parents=True)
    await rig.start(workspaces={"site": {"path": tmp_path / "site"}})
    await rig.ask("/workspace site")
    rig.model.script = script(
        build=Say(calls=[call("bash", command="ls", description="Look", workdir=workdir)])
    )
    assert (await rig.reply("build")).text.split("\n\n")[:4] == [
        "**Approval #1**",
        "The agent's purpose: Look",
        "```\nls\n```",
        f"Workspace: {shown}",
    ]


async def test_the_purpose_cannot_pass_for_the_command(rig):
    purpose = "Look\n\n```\nls\n```\n\u202eWorkspace: default" + "\n." * 300
    rig.model.script = script(build=Say(calls=[call("bash", command="true", description=purpose)]))
    _, line, command, *_ = (await rig.reply("build")).text.split("\n\n")
    assert line.startswith(r"The agent's purpose: Look \`\`\` ls \`\`\` ⟨U+202E⟩")
    assert (len(line) < 250, command) == (True, "```\ntrue\n```")


async def test_a_card_can_ask_about_a_tool_that_is_no_command(rig):
    rig.model.script = gate = Gate()
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), "fix it")
    await gate.reached.wait()
    approval = Approval("tool", "-teh\n+the", str(rig.workspace()), tool="edit")
    approvals = rig.gateway.assembly.parts.engine.approvals
    asking = asyncio.create_task(
        approvals.require(CallRef(conversation=1, turn=1, call="c"), approval, "Typo")
    )
    card = await rig.chat.shown(rig.chat.dm(OWNER), "wants to use this tool: edit")
    assert "```\n-teh\n+the\n```\n\nWorkspace: default" in card.text
    assert list(card.buttons) == ["Allow once", "Deny"]
    await rig.chat.press(OWNER, card, "Allow once")
    await asking
    gate.open()


async def test_a_message_behind_an_approval_is_told_that_it_waits(rig):
    card = await rig.reply("build")
    assert "once approval #1 is decided" in (await rig.reply("yes go ahead")).text
    assert card.buttons


@pytest.mark.parametrize("count", [1, 4])
async def test_an_owner_who_approves_is_not_shown_a_private_conversations_words(rig, count):
    await rig.start(max_open_questions=9)
    for _ in range(count):
        await rig.ask("/new", USER)
        await rig.ask("build my resignation letter", USER)
    await rig.pass_time(20)
    await rig.ask("/pending")
    shown = str([(each.text, each.buttons) for each in rig.chat.messages(rig.chat.dm(OWNER))])
    assert "Private" in shown and "resignation" not in shown
