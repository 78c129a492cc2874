"""Long pastes, which a client cuts into several messages."""

import pytest

from adapters.contract import RetryAfter, Unsupported
from tests.gateway.features.looking import heard_by_main, kind, requests, screen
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


async def late(rig, head, place):
    """Sends a head, and lets it be handled without its tail."""
    await rig.ask(head, place=place, mention=False, **CUT)
    await rig.pass_time(1)


@pytest.mark.parametrize("shared", [False, True])
async def test_late_tails_of_side_go_to_the_side_chat_that_the_head_opened(rig, shared):
    await rig.start()
    place = rig.chat.group() if shared else rig.chat.dm(OWNER)
    await late(rig, "/side apples", place)
    await late(rig, "pears", place)
    (answer,) = await rig.ask("plums", place=place, mention=False)
    assert rig.chat.threads == [answer.place] * shared
    assert all(word in rig.model.requests[-1].text for word in ("apples", "pears", "plums"))
    assert requests(rig, "main") == []


@pytest.mark.parametrize("threads", [0, 1])
async def test_a_tail_that_comes_before_the_thread_follows_its_head(rig, threads):
    await rig.start()
    group, failures = rig.chat.group(), rig.chat.failures["open_thread"]
    failures += [RetryAfter(2)] + [Unsupported("no topics")] * (1 - threads)
    await rig.ask("/side apples", place=group, **CUT)
    rig.clock.advance(1)
    await rig.chat.until(lambda: len(failures) == 1 - threads)
    await rig.chat.say(OWNER, group, "pears")
    await rig.pass_time(2)
    heard = rig.model.requests[-1].text
    assert heard.index("apples") < heard.index("pears")
    assert len(rig.chat.threads) == threads and requests(rig, "main") == []


async def test_the_tail_of_a_side_that_was_refused_goes_nowhere(rig):
    await rig.start(max_side_chats=1)
    await rig.ask("/side", place=(group := rig.chat.group()))
    await late(rig, "/side apples", group)
    assert "Send it again whole" in screen(await rig.ask("pears", place=group))
    assert rig.model.requests == []


@pytest.mark.parametrize("cut_again", [False, True])
@pytest.mark.parametrize("command", ["goal", "new", "answer 1", "stop", "nonsense"])
async def test_the_late_tail_of_any_other_command_is_refused(rig, command, cut_again):
    await rig.start(goal_rounds=1)
    await late(rig, f"/{command} apples", rig.chat.dm(OWNER))
    await rig.ask("pears", may_continue=cut_again)
    await rig.pass_time(1)
    assert "Send it again whole" in rig.chat.seen[-1].text
    assert "pears" not in heard_by_main(rig)
    assert "pears" not in await rig.read(lambda tx: repr(tx.conversations.created_by("chat:101", "main")))


async def test_the_late_tail_of_another_bots_command_gets_no_reply(rig):
    await rig.start()
    await late(rig, "/weather apples", rig.chat.group())
    assert await rig.ask("pears", place=rig.chat.group(), mention=False) == []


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
