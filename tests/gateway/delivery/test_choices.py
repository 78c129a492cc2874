"""The upkeep drops the numbered choices that can no longer be used, and no others."""

from dataclasses import replace

import pytest

from adapters.contract import Rejected
from gateway.app import upkeep
from tests.fakes.model import Say, call
from tests.rig import OWNER, script

DAY = 24 * 3600
PAUSE = 299
"""No other timer has this length, so the upkeep's can be told from them."""


@pytest.fixture(autouse=True)
async def started(rig, monkeypatch):
    monkeypatch.setattr(upkeep, "_EVERY_SECONDS", PAUSE)
    rig.chat.capabilities = replace(rig.chat.capabilities, buttons=False)
    await rig.start(question_ping_after=99 * DAY)


async def stored(rig):
    return await rig.read(lambda tx: [row[0] for row in tx._db.execute("SELECT buttons FROM choices")])


async def upkeep_asleep(clock):
    while not any(each.moment == clock.now() + PAUSE and not each.cancelled for each in clock._alarms):
        clock._armed.clear()
        await clock._armed.wait()


async def after_upkeep(rig, seconds=0):
    rig.clock.advance(seconds)
    await rig.start()
    await upkeep_asleep(rig.clock)
    rig.clock.advance(PAUSE)
    await upkeep_asleep(rig.clock)
    return await stored(rig)


async def test_those_of_a_closed_side_chat_go_and_those_of_research_and_commands_stay(rig):
    for text in ("hello", "/help", "/single-turn why?"):
        await rig.ask(text)
    lasting = await stored(rig)
    answer = await rig.reply("/side how?")
    assert len(await after_upkeep(rig)) > len(lasting) == 2
    await rig.ask("/close", place=answer.place)
    assert await after_upkeep(rig) == lasting


async def test_a_cards_go_only_long_after_it_is_closed(rig):
    question = {"id": "colour", "question": "Which?", "options": [{"label": "Red"}, {"label": "Blue"}]}
    rig.model.script = script(
        paint=lambda _: Say(calls=[call("ask_user_question", questions=[question], timeout=-1)])
    )
    card = await rig.reply("paint")
    assert await after_upkeep(rig)
    await rig.ask("!1", reply_to=card)
    assert await after_upkeep(rig)
    assert await after_upkeep(rig, 30 * DAY) == []


async def test_those_of_a_refused_message_go_and_those_of_one_that_waits_stay(rig):
    rig.chat.failures["send"].append(Rejected("no"))
    await rig.ask("/help")
    assert await stored(rig) and await after_upkeep(rig) == []
    rig.chat.down = True
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), "/help")
    await rig.read(lambda tx: tx.choices.forget_useless(tx.now))
    assert await stored(rig)
    rig.chat.down = False
