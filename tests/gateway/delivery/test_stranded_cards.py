"""A card whose send was cut off, and which the platform no longer knows by its key."""

import asyncio

import pytest

from adapters.contract import Unavailable
from tests.chaos.test_found import ASK, lose_response
from tests.fakes.model import Say, call
from tests.rig import OWNER, USER, script

OPTIONS = [{"id": "q", "question": "Which?", "options": ["red", "blue"]}]
CHOOSE = Say(calls=[call("ask_user_question", questions=OPTIONS, timeout=-1)])


def cards(platform, place):
    return [each for each in platform.messages(place) if "Which?" in each.text]


def lose_card_and_key(platform):
    """The first card is shown, and then the platform is down. It can search, but remembers no key."""
    send, shown, lost = platform.send, {}, asyncio.Event()

    async def losing(place, message):
        sent = await send(place, message)
        if message.buttons:
            shown.setdefault(message.key, sent)
        if "Which?" in message.body and not lost.is_set():
            lost.set()
            platform.down = True
            raise Unavailable("no response", uncertain=True)
        return sent

    async def find(_, key):
        return shown.get(key, "")

    platform.send, platform.find = losing, find
    return lost


@pytest.mark.parametrize("answered_meanwhile", [False, True])
async def test_it_is_found_again_where_the_platform_can_search(rig, answered_meanwhile):
    rig.model.script, lost = script(decide=ASK), lose_card_and_key(rig.chat)
    await rig.start()
    await rig.chat.say(OWNER, dm := rig.chat.dm(OWNER), "decide")
    await lost.wait()
    if answered_meanwhile:
        await rig.chat.say(OWNER, dm, "this one")
        await rig.model.until(lambda: rig.model.requests[1:])
    rig.chat.down = False
    await rig.pass_time(10)
    if not answered_meanwhile:
        await rig.ask("this one")
    (card,) = cards(rig.chat, dm)
    assert card.buttons == {} and "this one" in card.text and "repeat" not in card.text


@pytest.mark.parametrize("late", [False, True])
async def test_elsewhere_a_press_on_it_counts_once_and_brings_it_up_to_date(rig, late):
    rig.model.script, lost = script(decide=CHOOSE), lose_response(rig.chat, "Which?")
    await rig.start()
    await rig.chat.say(OWNER, group := rig.chat.group(), "decide", mention=True)
    await lost.wait()
    await rig.pass_time(10)
    stranded, repeat = cards(rig.chat, group)
    if late:
        await rig.chat.press(OWNER, repeat, "red")
        await rig.pass_time(10)
    assert bool(await rig.chat.press(OWNER, stranded, "blue")) == late
    await rig.pass_time(10)
    assert cards(rig.chat, group) == [stranded, repeat] and stranded.buttons == repeat.buttons == {}
    assert stranded.text == repeat.text and stranded.text.endswith("red" if late else "blue")


async def test_a_made_up_press_turns_no_other_message_into_a_card(rig):
    rig.model.script = script(decide=CHOOSE)
    await rig.start()
    await rig.ask("decide", OWNER, group := rig.chat.group())
    other = await rig.reply("/help", OWNER, group)
    await rig.chat.press(USER, other, forged_id="q:1:7:0", is_on_message=False)
    await rig.pass_time(10)
    assert len(cards(rig.chat, group)) == 1 and "/side" in other.text


async def test_a_press_that_names_a_question_of_another_place_shows_nothing_of_it(rig):
    rig.model.script = script(decide=CHOOSE)
    await rig.start()
    await rig.ask("decide")
    answer = await rig.reply("hello", USER)
    answer.id = "unknown"
    await rig.chat.press(USER, answer, forged_id="q:1:0:0")
    await rig.settle()
    assert cards(rig.chat, rig.chat.dm(USER)) == []
