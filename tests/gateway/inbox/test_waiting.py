"""A question over time: the wait, late answers, restarts, expiry and the limit."""

import asyncio
import json

import pytest

from tests.gateway.inbox.asking import DATABASE, NAME, TOPPINGS, answers, asked, cards, press, wait_out
from tests.rig import OWNER, USER, Gate, script, usable

HOUR = 3600
WEEK = 7 * 24 * HOUR


@pytest.mark.parametrize(
    ("settings", "arguments", "wait"),
    [({}, {}, 60), ({"question_wait": 5}, {}, 5), ({}, {"timeout": 90}, 90)],
)
async def test_the_tool_returns_pending_after_its_wait(rig, settings, arguments, wait):
    await rig.start(**settings)
    card = await asked(rig, **arguments)
    await rig.pass_time(wait - 1)
    assert "waiting for an answer to #1" in (await rig.reply("/status")).text
    await wait_out(rig, 1)
    result = json.loads(rig.model.requests[-1].last)
    assert (result["pending"], result["question"]) == (True, "#1")
    assert "SQLite" in card.buttons


async def test_a_timeout_of_minus_one_waits_on(rig):
    await rig.start()
    card = await asked(rig, timeout=-1)
    await rig.pass_time(WEEK - 1)
    await press(rig, OWNER, card, "SQLite")
    assert len(rig.model.requests) == 2
    assert answers(rig) == [{"id": "db", "selected": ["SQLite"]}]


async def test_a_late_answer_names_its_question_and_wakes_the_agent(rig):
    await rig.start()
    await press(rig, OWNER, await asked(rig, timeout=0), "SQLite")
    woken = rig.model.requests[-1]
    assert woken.messages[-1]["role"] == "user"
    assert "#1" in woken.last
    assert "Which database?" in woken.last
    assert answers(rig) == [{"id": "db", "selected": ["SQLite"]}]


async def test_a_late_answer_reaches_an_agent_that_is_busy(rig):
    await rig.start()
    card = await asked(rig, timeout=0)
    rig.model.script = script(long_job=(gate := Gate()))
    await rig.chat.say(OWNER, card.place, "long job")
    await gate.reached.wait()
    await rig.chat.press(OWNER, card, "SQLite")
    gate.open()
    await rig.settle()
    assert answers(rig) == [{"id": "db", "selected": ["SQLite"]}]


async def test_a_late_answer_goes_to_its_own_conversation_not_the_current_one(rig):
    await rig.start()
    card = await asked(rig, timeout=0)
    await rig.ask("/new")
    await press(rig, OWNER, card, "SQLite")
    assert rig.model.requests[-1].text.startswith("migrate")
    await rig.ask("hello")
    assert rig.model.requests[-1].text == "hello"


async def test_a_users_late_answer_wakes_the_agent_with_a_users_rights(rig):
    await rig.start(user_tools=["read"])
    await press(rig, USER, await asked(rig, place=rig.chat.group(), timeout=0), "SQLite")
    assert usable(rig.model.requests[-1]) == ["read"]


@pytest.mark.parametrize("away", [0, 8 * HOUR])
async def test_a_press_after_a_restart_reaches_the_agent_once_and_closes_every_copy(rig, away):
    await rig.start()
    card = await asked(rig, place=(group := rig.chat.group()))
    await rig.pass_time(20)
    await rig.stop()
    rig.clock.advance(away)
    await rig.start()
    (ping,) = cards(rig.chat, rig.chat.dm(OWNER))
    await press(rig, OWNER, ping, "SQLite")
    assert rig.model.requests[-1].text.count('"selected": ["SQLite"]') == 1
    assert '"selected": ["SQLite"]' in rig.chat.messages(group)[-1].text
    assert cards(rig.chat, group) == [card]
    assert card.buttons == ping.buttons == {}


async def test_steps_and_toggles_outlast_a_restart(rig):
    await rig.start()
    card = await asked(rig, DATABASE, TOPPINGS)
    await press(rig, OWNER, card, "SQLite")
    await press(rig, OWNER, card, "Egg")
    await rig.start()
    await press(rig, OWNER, card, "Done")
    assert [each["selected"] for each in answers(rig)] == [["SQLite"], ["Egg"]]


@pytest.mark.parametrize("timeout", [0, 60])
async def test_the_first_of_two_answers_at_once_wins(rig, timeout):
    await rig.start()
    card = await asked(rig, place=(group := rig.chat.group()), timeout=timeout)
    copy = await rig.reply("/pending")
    await asyncio.gather(rig.chat.press(USER, card, "Postgres"), rig.chat.press(OWNER, copy, "SQLite"))
    await rig.settle()
    closed = "#1 has been answered or closed already. /pending shows what still waits."
    assert sorted(rig.chat.toasts) == [(OWNER, closed), (USER, "")]
    assert card.text.endswith("✓ user: Postgres")
    assert copy.text.endswith("✓ user: Postgres")
    assert sum("selected" in each.text for each in rig.chat.messages(group)) == 1


async def test_a_question_expires_after_a_week_and_the_agent_hears_with_its_next_input(rig):
    await rig.start()
    card = await asked(rig, place=(group := rig.chat.group()), timeout=0)
    button, requests = card.buttons["SQLite"], len(rig.model.requests)
    await rig.pass_time(WEEK - 1)
    assert card.buttons
    await rig.pass_time(1)
    for copy in (card, *cards(rig.chat, rig.chat.dm(OWNER))):
        assert "expired" in copy.text
        assert copy.buttons == {}
    assert "closed already" in await press(rig, OWNER, card, forged_id=button)
    assert len(rig.model.requests) == requests
    await rig.ask("hello", place=group)
    assert "#1 expired" in rig.model.requests[-1].text


async def test_expiry_ends_an_endless_wait_with_what_was_answered(rig):
    await rig.start()
    await press(rig, OWNER, await asked(rig, DATABASE, NAME, timeout=-1), "SQLite")
    await rig.pass_time(WEEK)
    assert "expired" in rig.model.requests[-1].last
    assert '"selected": ["SQLite"]' in rig.model.requests[-1].last


async def test_stop_withdraws_the_question_that_blocks_and_leaves_a_pending_one(rig):
    await rig.start()
    pending, blocking = await asked(rig, timeout=0), await asked(rig, NAME)
    await rig.ask("/stop")
    assert (blocking.text, blocking.buttons) == ("#2 was withdrawn.", {})
    assert pending.buttons


async def test_the_limit_on_open_questions_is_each_persons_own(rig):
    await rig.start(max_open_questions=2)
    first, _ = await asked(rig, timeout=0), await asked(rig, timeout=0)
    (refused,) = await rig.ask("migrate")
    assert "2 questions are open already" in refused.text
    assert "#3" in (await asked(rig, person=USER, timeout=0)).text
    await press(rig, OWNER, first, "Skip")
    assert "#4" in (await asked(rig, timeout=0)).text


async def test_an_answer_arrives_though_a_restart_found_the_tool_taken_away(rig):
    await rig.start()
    card = await asked(rig)
    await rig.ask("/pure-chat")
    await rig.start()
    await rig.chat.shown(card.place, "echo:")
    await press(rig, OWNER, card, "SQLite")
    assert "#1 has been answered" in rig.model.requests[-1].last
