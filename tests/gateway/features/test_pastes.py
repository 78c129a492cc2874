"""Long pastes, which a client cuts into several messages."""

import pytest

from tests.gateway.features.looking import heard_by_main, kind, requests
from tests.rig import OWNER, USER

HEAD = "h" * 4096
CUT = {"may_continue": True, "joint": ""}


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize(("command", "to"), [("", "main"), ("/single_turn ", "research"), ("/side ", "side")])
async def test_a_cut_paste_is_one_input(rig, command, to, shared):
    await rig.start()
    place = rig.chat.group() if shared else rig.chat.dm(OWNER)
    await rig.chat.say(OWNER, place, command + HEAD, mention=not command, **CUT)
    await rig.ask("t" * 500, place=place, mention=False)
    (request,) = rig.model.requests
    assert kind(request) == to and request.last.endswith(HEAD + "t" * 500)


async def test_a_restart_between_the_parts_changes_nothing(rig):
    await rig.start()
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), HEAD, may_continue=True)
    await rig.start()
    await rig.ask("tail")
    assert heard_by_main(rig) == f"{HEAD}\ntail"


async def test_a_long_message_with_no_tail_waits_one_second_and_holds_up_nobody_else(rig):
    await rig.start()
    group = rig.chat.group()
    await rig.ask(HEAD, OWNER, group, **CUT)
    assert (await rig.reply("hello", USER, group)).text == 'echo: "user" says: hello'
    await rig.pass_time(1)
    assert rig.model.requests[-1].last.endswith(HEAD)


@pytest.mark.parametrize("late", [0, 2])
@pytest.mark.parametrize("tail", ["tail", "/queue holds a tail", "/stop ends a tail"])
async def test_the_tail_of_research_never_reaches_main(rig, tail, late):
    await rig.start()
    await rig.ask(f"/single-turn {HEAD}", **CUT)
    await rig.pass_time(late)
    await rig.ask(tail)
    assert rig.model.requests[-1].last.endswith(tail)
    assert requests(rig, "main") == []


async def test_what_is_written_afterwards_is_no_tail(rig):
    await rig.start()
    await rig.ask(f"/single-turn {HEAD}", **CUT)
    await rig.pass_time(4)
    await rig.ask("hello")
    assert heard_by_main(rig) == "hello"


async def test_a_part_that_still_waits_cannot_be_quoted_into_main(rig):
    await rig.start()
    group = rig.chat.group()
    await rig.chat.say(OWNER, group, "/single-turn head", **CUT)
    middle = await rig.chat.say(OWNER, group, "middle", **CUT)
    await rig.ask("what?", USER, group, reply_to=middle)
    assert heard_by_main(rig) == '"user" says: what?'


async def test_a_secret_that_the_cut_runs_through_is_still_masked(rig):
    await rig.start()
    await rig.ask(HEAD + rig.model.key[:8], **CUT)
    await rig.ask(rig.model.key[8:])
    assert HEAD in heard_by_main(rig) and rig.model.key not in heard_by_main(rig)


async def test_an_endless_paste_gets_two_refusals_not_one_for_each_part(rig):
    await rig.start()
    place = rig.chat.dm(OWNER)
    await rig.chat.host.accept([rig.chat.message(OWNER, place, HEAD, **CUT) for _ in range(110)])
    await rig.pass_time(1)
    assert len(rig.chat.seen) == 2 and "200,000" in rig.chat.seen[-1].text
    assert rig.model.requests == []
