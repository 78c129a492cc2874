"""Side chats where no thread can be had."""

import asyncio

import pytest

from adapters.contract import Forbidden, RetryAfter, Unavailable, Unsupported
from tests.fakes.model import Say, call
from tests.gateway.features.looking import heard_by_main, kind, requests, screen
from tests.rig import OWNER, USER, script


def no_threads(rig):
    rig.chat.failures["open_thread"] += [Unsupported("no topics")] * 9
    return rig.chat.group()


async def test_a_chain_is_marked_and_goes_on_by_reply_or_command_alone(rig):
    await rig.start()
    shown = await rig.ask("/side apples")
    assert [each.text.split("\n")[0] for each in shown] == ["Side chat"] * 2
    await rig.ask("plain words")
    await rig.start()
    await rig.ask("pears", reply_to=shown[-1])
    assert len(await rig.ask("/side plums")) == 1
    assert [kind(each) for each in rig.model.requests] == ["side", "main", "side", "side"]
    assert "apples" in rig.model.requests[-1].text and "pears" in rig.model.requests[-1].text
    assert heard_by_main(rig) == "plain words"


async def test_a_reply_to_ones_own_question_goes_on_too(rig):
    await rig.start()
    question = await rig.chat.say(OWNER, rig.chat.dm(OWNER), "/side apples")
    await rig.settle()
    await rig.ask("pears", reply_to=question)
    assert len(requests(rig, "side")) == 2


async def test_side_as_a_reply_goes_on_with_that_chain(rig):
    await rig.start()
    older = await rig.reply("/side apples")
    await rig.ask("/side")
    await rig.ask("/side pears", reply_to=older)
    assert "apples" in rig.model.requests[-1].text


@pytest.mark.parametrize("where", ["chain", "reply", "thread"])
async def test_side_answers_the_question_that_holds_the_side_chat_up(rig, where):
    question = {"id": "db", "question": "Which?", "options": [{"label": "A"}, {"label": "B"}]}
    rig.model.script = script(
        migrate=Say(calls=[call("ask_user_question", questions=[question], timeout=-1)])
    )
    await rig.start()
    first, *_ = await rig.ask("/side migrate", place=rig.chat.group() if where == "thread" else None)
    place = rig.chat.threads[0] if where == "thread" else None
    assert "echo:" in screen(await rig.ask("/side B", place=place, reply_to=where == "reply" and first))
    assert (await rig.read(lambda tx: tx.questions[1])).state == "answered"


async def test_people_in_a_group_have_their_own_chains_and_close_their_own(rig):
    await rig.start()
    group = no_threads(rig)
    await rig.ask("/side apples", OWNER, group)
    theirs = await rig.reply("/side pears", USER, group)
    assert "apples" not in rig.model.requests[-1].text
    await rig.ask("/close", OWNER, group)
    assert "no open side chat" in (await rig.reply("/close", OWNER, group)).text
    await rig.ask("more", USER, group, reply_to=theirs)
    assert "pears" in rig.model.requests[-1].text


async def test_a_reply_to_a_closed_chain_forks_afresh(rig):
    await rig.start()
    old = await rig.reply("/side apples")
    await rig.ask("/close")
    assert "fresh fork" in screen(await rig.ask("pears", reply_to=old))
    assert kind(rig.model.requests[-1]) == "side" and "apples" not in rig.model.requests[-1].text


@pytest.mark.parametrize("command", ["/close", "/undo", "/queue pears", "/pure-chat", "/goal pears"])
async def test_a_command_to_a_closed_chain_falls_on_nothing_else(rig, command):
    await rig.start()
    await rig.ask("main work")
    old = await rig.reply("/side apples")
    await rig.ask("/close")
    await rig.ask("/side plums")
    before = await rig.read(lambda tx: [tx.conversations.find(number) for number in range(9)])
    assert "side chat" in (await rig.reply(command, reply_to=old)).text
    assert await rig.read(lambda tx: [tx.conversations.find(number) for number in range(9)]) == before


async def test_a_question_that_the_platform_hides_is_shown(rig):
    await rig.start()
    await rig.guild.command(OWNER, rig.guild.dm(OWNER), "side", "why so?")
    await rig.settle()
    assert "> why so?" in rig.guild.seen[0].text


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (RetryAfter(120), "held back"),
        (Forbidden("it lacks Manage Topics"), "Manage Topics"),
        (Unavailable("no response", uncertain=True), "no response"),
    ],
)
async def test_a_thread_that_fails_keeps_the_question_and_says_why(rig, error, cause):
    await rig.start()
    rig.chat.failures["open_thread"].append(error)
    first, answer = await rig.ask("/side apples", place=rig.chat.group())
    assert cause in first.text and "apples" in answer.text
    assert (rig.chat.threads, len(rig.model.requests)) == ([], 1)
    await rig.ask("/side pears", place=rig.chat.group())
    assert len(rig.chat.threads) == 1


async def test_a_short_throttle_is_waited_out(rig):
    await rig.start()
    rig.chat.failures["open_thread"].append(RetryAfter(2))
    await rig.chat.say(OWNER, rig.chat.group(), "/side apples")
    await rig.chat.until(lambda: not rig.chat.failures["open_thread"])
    await rig.pass_time(2)
    assert "echo:" in rig.chat.messages(rig.chat.threads[0])[-1].text


async def test_a_lost_response_is_asked_for_again_where_that_gives_the_same_thread(rig):
    await rig.start()
    rig.guild.failures["open_thread"].append(Unavailable("no response", uncertain=True))
    answer = [each for each in await rig.ask("/side apples", place=rig.guild.group()) if "echo" in each.text]
    assert [each.place for each in answer] == rig.guild.threads
    assert len(rig.model.requests) == 1


@pytest.mark.parametrize("ending", ["restart", "time"])
async def test_a_response_that_never_comes_makes_one_thread_and_one_run(rig, ending):
    await rig.start()
    open_thread = rig.chat.open_thread

    async def never_answered(*arguments):
        rig.chat.open_thread = open_thread
        await open_thread(*arguments)
        await asyncio.Event().wait()

    rig.chat.open_thread = never_answered
    await rig.chat.say(OWNER, rig.chat.group(), "/side apples")
    await rig.chat.until(lambda: rig.chat.threads)
    await (rig.start() if ending == "restart" else rig.pass_time(15))
    await rig.chat.shown(rig.chat.group(), "echo:")
    assert (len(rig.chat.threads), len(rig.model.requests)) == (1, 1)
