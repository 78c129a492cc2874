"""A platform like Matrix: no buttons, no streaming, and a client that keeps `/` for itself."""

import re
from dataclasses import replace

import pytest

from adapters.contract import Pressed
from gateway.delivery import text_only
from tests.fakes.memory import sender
from tests.fakes.model import Say, call
from tests.rig import OWNER, STRANGER, USER, Gate, script

COLOURS = {"id": "colour", "question": "Which colour?", "options": [{"label": "Red"}, {"label": "Blue"}]}
SIZES = {"id": "size", "question": "Which size?", "options": [{"label": "Small"}, {"label": "Large"}]}


@pytest.fixture(autouse=True)
async def started(rig):
    plain = {"buttons": False, "menus": False, "streaming": False, "command_prefix": "!"}
    rig.guild.capabilities = replace(rig.guild.capabilities, **plain)
    rig.model.script = script(
        build=lambda _: Say(calls=[call("bash", command="echo ran `/new now`", description="Check")]),
        paint=lambda _: Say(calls=[call("ask_user_question", questions=[COLOURS, SIZES])]),
        advise="Try `/side` or `/new`.",
    )
    await rig.start(sandbox=False)
    yield
    assert not any(each.buttons for each in rig.guild.seen)
    assert rig.guild.toasts == []


def code(message, label):
    return re.search(rf"`(!\d+)` [^`\n]*{label}", message.text)[1]


async def say(rig, text, person=OWNER, place=None, **options):
    return await rig.ask(text, person, place or rig.guild.dm(person), **options)


async def react(rig, person, message, number):
    fields = {"key": f"{person}:{message.id}:{number}", "place": message.place, "sender": sender(person)}
    await rig.guild.host.accept([Pressed(button="", message=message.id, chosen=(number - 1,), **fields)])
    await rig.settle()


@pytest.mark.parametrize("typed", ["{}", " {} \n", "{}.", "wide"])
async def test_an_owners_reply_to_the_card_approves_also_after_a_restart(rig, typed):
    (card,) = await say(rig, "build")
    await rig.start()
    choice = code(card, "Allow once")
    await say(rig, choice.replace("!", "！") if typed == "wide" else typed.format(choice), reply_to=card)
    assert rig.model.requests[-1].messages[-1]["role"] == "tool"
    assert "ran" in rig.model.requests[-1].last
    assert "`!1`" not in card.text


async def test_nothing_but_an_owners_act_on_that_card_approves(rig):
    room = rig.guild.group()
    (earlier,) = await say(rig, "hello", place=room)
    (card,) = await say(rig, "build", USER, room)
    choice = code(card, "Allow once")
    for reply_to in (None, earlier):
        (told,) = await say(rig, choice, place=room, reply_to=reply_to)
        assert "as a reply to the message that offers it" in told.text
    (told,) = await say(rig, choice, USER, room, reply_to=card)
    assert "Only an owner" in told.text
    assert await say(rig, choice, STRANGER, room, reply_to=card) == []
    await say(rig, choice.lstrip("!"), place=room, reply_to=card)
    await say(rig, "!99", place=room, reply_to=card)
    await react(rig, USER, card, int(choice[1:]))
    assert len(rig.model.requests) == 2
    await react(rig, OWNER, card, int(choice[1:]))
    assert "ran" in rig.model.requests[-1].last


async def test_a_reaction_that_chooses_nothing_is_ignored(rig):
    (answer,) = await say(rig, "hello")
    await react(rig, OWNER, answer, 1)
    assert rig.guild.seen == [answer]


async def test_a_number_keeps_its_meaning_when_the_card_moves_on(rig):
    (card,) = await say(rig, "paint")
    blue = code(card, "Blue")
    await say(rig, blue, reply_to=card)
    assert blue not in (code(card, "Small"), code(card, "Large"))
    await say(rig, blue, reply_to=card)
    assert len(rig.model.requests) == 1
    await say(rig, code(card, "Small"), reply_to=card)
    assert re.search("Blue.*Small", rig.model.requests[-1].last, re.DOTALL)


async def test_a_side_answer_can_be_sent_to_main(rig):
    await say(rig, "hello")
    answer = (await say(rig, "!side what about PLUMS"))[-1]
    await say(rig, "and now")
    assert "PLUMS" not in str(rig.model.requests[-1].messages)
    await say(rig, code(answer, "Send to main"), reply_to=answer)
    await say(rig, "and then")
    assert "PLUMS" in str(rig.model.requests[-1].messages)


async def test_the_progress_message_offers_to_stop(rig):
    rig.model.script = script(look=Say(calls=[call("glob", pattern="*")]), **{"": (gate := Gate())})
    await rig.guild.say(OWNER, rig.guild.dm(OWNER), "look")
    await gate.reached.wait()
    rig.clock.advance(30)
    (progress,) = await rig.guild.until(lambda: rig.guild.seen)
    await say(rig, code(progress, "Stop"), reply_to=progress)
    assert progress.deleted
    assert "Stopped" in rig.guild.seen[-1].text


@pytest.mark.parametrize("typed", ["!help", " ！HELP ", "\u200e!help", "/help"])
async def test_commands_are_typed_and_shown_with_the_platforms_prefix(rig, typed):
    (shown,) = await say(rig, typed)
    assert "`!side`" in shown.text
    assert "`/" not in shown.text
    assert "`/side`" in (await rig.reply("/help")).text


@pytest.mark.parametrize("typed", ["!", "!! look", "! side", "!tmp is full", "!a.out crashed"])
async def test_other_exclamations_are_messages(rig, typed):
    (answer,) = await say(rig, typed)
    assert answer.text == f"echo: {typed}"


async def test_a_models_words_and_commands_are_never_respelled(rig):
    assert (await say(rig, "advise"))[0].text == "Try `/side` or `/new`."
    assert "echo ran `/new now`" in (await say(rig, "build"))[0].text


def test_plain_text_is_respelled_only_at_commands():
    text = "/stop, then 用/new。Not /tmp, a/new, /new/file or https://help"
    assert text_only.in_plain(text, "!") == "!stop, then 用!new。Not /tmp, a/new, /new/file or https://help"


async def test_a_message_that_could_not_be_decrypted_gets_a_notice_and_no_turn(rig):
    (told,) = await say(rig, "", unreadable=True)
    assert "couldn't decrypt" in told.text
    assert rig.model.requests == []


async def test_an_adapter_can_ask_who_is_allowed(rig):
    allows = rig.guild.host.allows
    assert await allows(str(USER))
    assert not await allows(str(STRANGER), with_code=True)
    await say(rig, "!invite")
    assert await allows(str(STRANGER), with_code=True)
    assert not await allows(str(STRANGER))
