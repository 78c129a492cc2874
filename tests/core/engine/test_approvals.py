"""Commands that need an owner's leave."""

import pytest

from core.engine.runner import TurnRunner
from tests.core.engine.driving import (
    bash,
    crash,
    fifo,
    knock,
    need_sandbox,
    public_networks,
    reboot,
    results,
    screen,
    steps,
    use,
)
from tests.rig import OWNER, USER, Gate

COMMAND = "echo ran >> log"


async def card_for(rig, command=COMMAND, text="go", person=OWNER, place=None, **options):
    rig.model.script = steps(bash(command, **options), "done")
    card = await rig.reply(text, person, place)
    assert "Approval" in card.text and command in card.text
    return card


async def press(rig, card, label, person=OWNER):
    toast = await rig.chat.press(person, card, label)
    await rig.settle()
    return toast


def runs(rig, place=None):
    log = rig.workspace(place=place) / "log"
    return log.read_text().count("ran") if log.exists() else 0


async def test_allowing_once_runs_that_command_and_no_other(rig):
    await rig.start(sandbox=False)
    card = await card_for(rig)
    assert ("no sandbox" in card.text, runs(rig)) == (True, 0)
    await press(rig, card, "Allow once")
    assert (runs(rig), card.buttons) == (1, {})
    await press(rig, await card_for(rig), "Deny")
    assert ("denied" in rig.model.requests[-1].last, runs(rig)) == (True, 1)


@pytest.mark.parametrize("typed", ["allow", "Allow once", "1", "yes go ahead"])
async def test_chat_text_settles_nothing_and_reaches_the_agent_afterwards(rig, typed):
    await rig.start(sandbox=False)
    card = await card_for(rig)
    await rig.ask(typed)
    assert (len(rig.model.requests), runs(rig)) == (1, 0)
    await press(rig, card, "Allow once")
    assert (rig.model.requests[1].last, runs(rig)) == (typed, 1)


@pytest.mark.parametrize("reason", ["yes", "Allow once", "1"])
async def test_the_answer_command_denies_with_that_reason(rig, reason):
    await rig.start(sandbox=False)
    await card_for(rig)
    await rig.ask(f"/answer 1 {reason}")
    denial = f'"owner", an owner, denied this command, so it was not run. Their reason: {reason}'
    assert (rig.model.requests[-1].last.endswith(denial), runs(rig)) == (True, 0)


async def test_silence_never_approves(rig):
    await rig.start(sandbox=False)
    card = await card_for(rig)
    await rig.pass_time(3600)
    assert (bool(card.buttons), len(rig.model.requests)) == (True, 1)
    await rig.pass_time(7 * 86_400)
    assert ("no owner approved" in rig.model.requests[-1].last, runs(rig)) == (True, 0)


async def test_a_users_command_is_put_to_an_owner(rig):
    group = rig.chat.group()
    await rig.start(sandbox=False)
    card = await card_for(rig, person=USER, place=group)
    assert list(card.buttons) == ["Allow once", "Deny"]
    assert "Only an owner" in await press(rig, card, "Allow", USER)
    assert runs(rig, group) == 0
    await rig.pass_time(20)
    await press(rig, await rig.chat.shown(rig.chat.dm(OWNER), COMMAND), "Allow")
    assert (runs(rig, group), screen(rig, group)[-1]) == (1, "done\n\n1 file, +1 −0")


async def test_allowing_for_the_conversation_covers_only_that_owners_turns_in_it(rig):
    group = rig.chat.group()
    await rig.start(sandbox=False, owners=["chat:101", "chat:103"], users=["chat:102"])
    await press(rig, await card_for(rig, place=group), "for this conversation")
    await rig.start()
    assert await use(rig, bash(COMMAND), place=group) == "[exit code 0]"
    for person in (102, 103):
        await press(rig, await card_for(rig, person=person, place=group), "Deny")
    await rig.ask("/new", place=group)
    await card_for(rig, place=group)
    assert runs(rig, group) == 2


async def test_an_approval_is_void_once_its_turn_is_stopped(rig):
    await rig.start(sandbox=False)
    card = await card_for(rig)
    allow = card.buttons["Allow once"]
    await rig.ask("/stop")
    assert "closed already" in await rig.chat.press(OWNER, card, forged_id=allow)
    assert runs(rig) == 0


async def test_the_network_needs_approval_unless_the_operator_allows_it(rig):
    await need_sandbox()
    reach = knock(rig)
    await rig.start()
    public = public_networks(rig)
    assert "local or private address" in await use(rig, bash(reach))
    card = await card_for(rig, reach, network=True)
    assert "any public address" in card.text
    await press(rig, card, "Allow once")
    (result,) = results(rig.model.requests[-1])
    assert "local or private address" in result and public == [False, True]
    await rig.start(sandbox_network=True)
    public = public_networks(rig)
    assert "local or private address" in await use(rig, bash(reach)) and public == [True]


async def test_leave_for_the_network_is_no_leave_to_run_without_the_sandbox(rig):
    await need_sandbox()
    await rig.start()
    card = await card_for(rig, network=True)
    allow = card.buttons["Allow once"]
    await rig.start(sandbox=False)
    await rig.chat.press(OWNER, card, forged_id=allow)
    await rig.settle()
    assert ("not run" in rig.model.requests[-1].last, runs(rig)) == (True, 0)


async def test_a_press_that_comes_before_the_turn_has_resumed_runs_the_command(rig, monkeypatch):
    gate, resume = Gate(), TurnRunner._resume

    async def slow_resume(*arguments):
        await gate(None)
        return await resume(*arguments)

    monkeypatch.setattr(TurnRunner, "_resume", slow_resume)
    await rig.start(sandbox=False)
    card = await card_for(rig)
    await crash(rig)
    await rig.chat.press(OWNER, card, "Allow once")
    gate.open()
    await rig.settle()
    assert (results(rig.model.requests[-1]), runs(rig)) == (["[exit code 0]"], 1)


async def test_an_approved_command_that_a_crash_cuts_off_is_not_run_again(rig):
    await rig.start(sandbox=False)
    async with fifo(rig.workspace() / "started") as started:
        card = await card_for(rig, f"{COMMAND}; echo > started; sleep 90")
        await rig.chat.press(OWNER, card, "Allow once")
        await started.readline()
    await reboot(rig)
    await rig.settle()
    assert (rig.model.requests[-1].last.startswith("Outcome unknown"), runs(rig)) == (True, 1)
