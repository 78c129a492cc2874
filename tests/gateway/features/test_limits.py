"""Size, rate, queue, and how much may be open at once."""

import pytest

from gateway.people.throttle import Throttle
from tests.fakes.model import Say, call
from tests.gateway.features.looking import open_side, press, screen
from tests.rig import OTHER, OWNER, USER, Gate, script


async def test_a_message_over_the_size_limit_is_refused(rig):
    await rig.start(max_message_chars=10)
    assert "limit of 10 characters" in (await rig.reply("x" * 11)).text
    await rig.ask("x" * 10)
    assert [each.text for each in rig.model.requests] == ["x" * 10]


async def test_a_flood_is_told_once_and_holds_up_nobody_else(rig):
    await rig.start(max_messages_per_minute=2)
    shown = [screen(await rig.ask("hi", USER)) for _ in range(4)]
    assert shown[:2] == ["echo: hi"] * 2 and "over 2 messages a minute" in shown[2] and shown[3] == ""
    assert "Nothing is running" in (await rig.reply("/stop", USER)).text
    for person in OTHER, OWNER, OWNER, OWNER:
        assert (await rig.reply("hi", person)).text == "echo: hi"
    await rig.pass_time(60)
    assert (await rig.reply("hi", USER)).text == "echo: hi"


@pytest.mark.parametrize("text", ["/stop", "/answer 9 x", "/answer", "x" * 21])
async def test_past_the_rate_a_reply_that_reports_nothing_done_is_given_once(rig, text):
    await rig.start(max_messages_per_minute=2, max_message_chars=20)
    assert [len(await rig.ask(text, USER)) for _ in range(6)] == [1, 1, 1, 0, 0, 0]


async def test_past_the_rate_files_that_fail_are_reported_once(rig):
    await rig.start(max_messages_per_minute=1)
    shown = [await rig.ask("/answer 9 x", USER, files=[("a.ogg", b"a")]) for _ in range(4)]
    assert [len(each) for each in shown] == [2, 2, 0, 0]


async def test_past_the_rate_answer_and_stop_still_act_and_say_so(rig):
    questions = [{"id": name, "question": "Which?"} for name in "abc"]
    rig.model.script = script(migrate=Say(calls=[call("ask_user_question", questions=questions, timeout=-1)]))
    await rig.start(max_messages_per_minute=1)
    await rig.ask("migrate", USER)
    for _ in range(2):
        assert await rig.ask("/answer 1 this", USER)
    assert (await rig.read(lambda tx: tx.questions[1])).step == 2
    assert "Stopped" in screen(await rig.ask("/stop", USER))


async def test_a_backlog_is_no_flood(rig):
    await rig.start(max_messages_per_minute=1)
    for minutes in 3, 2, 1:
        assert (await rig.reply("hi", USER, sent_at=rig.clock.now() - 60 * minutes)).text == "echo: hi"


async def test_a_file_counts_once_and_is_not_fetched_past_the_rate(rig):
    await rig.start(max_messages_per_minute=1)
    assert "echo" in (await rig.reply("", USER, files=[("a.txt", b"a")])).text
    assert "a minute" in (await rig.reply("", USER, files=[("b.txt", b"b")])).text
    assert list(rig.uploads()) == ["a.txt"]


async def test_menu_commands_and_presses_past_the_rate_each_get_their_answer(rig):
    await rig.start(max_messages_per_minute=1)
    first = await rig.reply("/side", USER)
    for _ in range(2):
        await rig.chat.command(USER, rig.chat.dm(USER), "status")
    assert "a minute" in await press(rig, first, "Refresh", USER)
    assert screen(rig.chat.seen).count("over 1 messages a minute") == 2


def test_an_event_that_is_handled_again_counts_once():
    throttle = Throttle(2, 60)
    assert [throttle.allows("ann", 0, event) for event in "aaabcab"] == [1, 1, 1, 1, 0, 1, 1]


async def test_a_full_queue_refuses_the_next_message(rig):
    rig.model.script = script(long_job=(gate := Gate()))
    await rig.start(max_queued=2)
    for text in "long job", "/queue one", "/queue two", "three":
        await rig.chat.say(OWNER, rig.chat.dm(OWNER), text)
    await rig.chat.shown(rig.chat.dm(OWNER), "2 messages are waiting")
    gate.open()
    await rig.settle()
    assert [each.last for each in rig.model.requests] == ["long job", "one", "two"]


async def test_side_chats_are_limited_for_each_person_until_one_is_closed(rig):
    await rig.start(max_side_chats=1)
    thread = await open_side(rig, person=USER)
    assert "which is the limit" in (await rig.reply("/side more", USER)).text
    assert await open_side(rig, person=OTHER) != thread
    await rig.ask("/close", USER, thread)
    for text in "apples", "pears":  # a chain goes on at the limit
        assert text in (await rig.reply(f"/side {text}", USER)).text


async def test_research_is_limited_to_five_questions_at_once(rig):
    rig.model.script = Gate()
    await rig.start()
    for _ in range(6):
        await rig.chat.say(OWNER, rig.chat.dm(OWNER), "/single-turn slow")
    await rig.chat.shown(rig.chat.dm(OWNER), "5 research questions")
    assert len(await rig.read(lambda tx: tx.conversations.at_work())) == 5
