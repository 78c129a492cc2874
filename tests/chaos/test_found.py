"""Faults that the chaos test has found, each at the one moment that shows it."""

import asyncio
import re

import pytest

from adapters.contract import Unavailable
from core.engine.ports import Notice
from gateway.inbound.held import GATHER
from tests.fakes.memory import PART
from tests.fakes.model import Say, call
from tests.rig import OWNER, Gate, script

ASK = Say(calls=[call("ask_user_question", questions=[{"id": "q", "question": "Which?"}], timeout=-1)])


def lose_response(platform, words):
    """The first send that holds the words takes effect, and the gateway hears only of a failure."""
    send, by_key, lost = platform.send, {}, asyncio.Event()

    async def losing(place, message):
        if not (platform.capabilities.idempotent and message.key and message.key in by_key):
            by_key[message.key] = await send(place, message)
        if words in message.body and not lost.is_set():
            lost.set()
            raise Unavailable("no response", uncertain=True)
        return by_key[message.key]

    platform.send = losing
    return lost


async def tick_until(rig, check):
    """Moves the clock on a little after each transaction, for waits that start at no known moment."""
    async with asyncio.timeout(20):
        while not check():
            rig.clock.advance(0.01)
            await rig.read(lambda tx: None)


async def strand_preview(rig, text, shown):
    """Streams the text in a new group, and returns that group once its preview's id has been lost."""

    async def stream(_):
        yield text
        yield await Gate("")(None)

    rig.model.script, lost = stream, lose_response(rig.chat, shown)
    await rig.start()
    await rig.chat.say(OWNER, group := rig.chat.group(), "go", mention=True)
    await tick_until(rig, lost.is_set)
    return group


def screen(platform, place):
    return [each.text for each in platform.messages(place)]


@pytest.mark.parametrize(
    ("platform", "ending", "expected"),
    [
        ("guild", "answer", ["half and whole"]),
        ("guild", "stop", ["Stopped."]),
        ("chat", "answer", ["half", "Possibly a repeat\nhalf and whole"]),
    ],
)
async def test_a_preview_whose_id_was_lost_is_taken_over_or_owned_up_to(rig, platform, ending, expected):
    async def stream(_):
        yield "half"
        yield await gate(None)

    gate, platform = Gate(" and whole"), getattr(rig, platform)
    rig.model.script, lost = stream, lose_response(platform, "half")
    await rig.start()
    await platform.say(OWNER, group := platform.group(), "go", mention=True)
    await gate.reached.wait()
    await tick_until(rig, lost.is_set)
    await rig.start()
    if ending == "stop":
        await platform.say(OWNER, group, "/stop")
    gate.open()
    await rig.settle()
    assert screen(platform, group) == expected


@pytest.mark.parametrize("remark", ["", "One moment."])
async def test_such_a_preview_is_owned_up_to_although_its_step_then_calls_a_tool(rig, remark):
    group = await strand_preview(rig, "half", "half")
    steps = iter([Say(remark, calls=[call("job_list")]), "half and whole"])
    rig.model.script = lambda _: next(steps)
    await rig.start()
    await rig.settle()
    assert screen(rig.chat, group) == ["half", "Possibly a repeat\nhalf and whole"]


async def test_a_long_answer_owns_up_to_such_a_preview_once_at_its_beginning(rig):
    group = await strand_preview(rig, "a" * PART + "end", "end")
    rig.model.script = lambda _: "a" * PART + "end"
    await rig.start()
    await rig.settle()
    preview, *answer = screen(rig.chat, group)
    assert preview.endswith("end")
    assert answer == ["Possibly a repeat\n" + "a" * PART, "end"]


async def test_a_card_that_is_answered_before_its_id_is_known_is_not_left_open(rig):
    rig.model.script, lost = script(decide=ASK), lose_response(rig.guild, "Which?")
    await rig.start()
    await rig.guild.say(OWNER, place := rig.guild.dm(OWNER), "decide")
    await lost.wait()
    await rig.guild.say(OWNER, place, "this one")
    await tick_until(rig, lambda: "echo" in screen(rig.guild, place)[-1])
    (card,) = [each for each in rig.guild.messages(place) if "Which?" in each.text]
    assert card.buttons == {}
    assert "this one" in card.text


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize(
    ("opening", "words", "sign"),
    [
        ("/single-turn first", "echo", "research assistant"),
        ("/side first", "echo", "This is a side chat"),
        ("decide", "Which?", '"custom": "second"'),
    ],
)
async def test_a_reply_to_a_message_whose_id_was_lost_goes_where_it_is_meant(
    rig, language, opening, words, sign
):
    pending = Say(calls=[call("ask_user_question", questions=[{"id": "q", "question": "Which?"}], timeout=0)])
    rig.model.script, lost = script(decide=pending), lose_response(rig.chat, words)
    await rig.start(language=language)
    await rig.chat.say(OWNER, place := rig.chat.dm(OWNER), opening)
    await lost.wait()
    orphan = await rig.chat.shown(place, words)
    await rig.chat.say(OWNER, place, "second", reply_to=orphan)
    (request, *_) = await rig.model.until(lambda: [r for r in rig.model.requests if "second" in r.last])
    assert sign in request.system + request.last
    assert opening.split()[-1] in request.text


async def test_a_denial_reaches_the_model_although_a_restart_came_between(rig):
    rig.model.script = script(build=Say(calls=[call("bash", command="touch ran", description="Build")]))
    await rig.start(sandbox=False)
    await rig.ask("build")
    await (
        rig.gateway.assembly.parts.engine.tasks.close()
    )  # the answer is stored, and the turn never hears of it
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), "/answer 1 not on a Friday")
    await rig.start()
    await rig.settle()
    assert rig.model.requests[-1].last.endswith("so it was not run. Their reason: not on a Friday")
    assert not (rig.workspace() / "ran").exists()


async def test_a_command_that_waited_through_a_restart_runs_once_it_is_allowed(rig):
    rig.model.script = script(build=Say(calls=[call("bash", command="echo >> ran", description="Build")]))
    await rig.start(sandbox=False)
    card = await rig.reply("build")
    await rig.start()
    await rig.settle()
    assert not (rig.workspace() / "ran").exists()
    await rig.chat.press(OWNER, card, "Allow once")
    await rig.settle()
    assert (rig.workspace() / "ran").read_text() == "\n"


async def test_an_answer_reaches_the_next_turn_if_its_own_is_set_aside(rig):
    rig.model.script = script(decide=ASK)
    await rig.start()
    await rig.ask("decide")
    await rig.ask("heard")
    await rig.ask("decide again")
    engine = rig.gateway.assembly.parts.engine
    await engine.tasks.close()
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), "unheard")
    await rig.read(
        lambda tx: engine.finish(tx, *tx.conversations.at_work(), Notice("set_aside"), interruption="crash")
    )
    await rig.start()
    await rig.ask("go on")
    told = [each["content"] for each in rig.model.requests[-1].messages if each["role"] == "user"]
    assert re.findall(r'"custom": "(\w+)"', " ".join(told)) == ["unheard"]


async def test_such_a_reply_goes_to_the_chain_and_not_to_a_fork_that_waits_for_its_thread(rig):
    lost = lose_response(rig.chat, "echo")
    await rig.start()
    await rig.chat.say(OWNER, place := rig.chat.dm(OWNER), "/side first")
    await lost.wait()
    orphan = await rig.chat.shown(place, "echo")
    rig.chat.open_thread = lambda *_: asyncio.Event().wait()
    await rig.chat.say(OWNER, place, "/side another")
    await rig.chat.say(OWNER, place, "second", reply_to=orphan)
    (request,) = await rig.model.until(lambda: [r for r in rig.model.requests if "second" in r.last])
    assert "first" in request.text


async def test_work_that_was_about_to_run_still_is_if_the_clock_is_set_back_between_lives(rig):
    await rig.start()
    await rig.ask("hello")
    await rig.read(lambda tx: GATHER.schedule(tx, "queue", "queue", delay=1))
    await rig.stop()
    rig.clock.step(-3600)
    await rig.start()
    await rig.pass_time(2)
    assert await rig.read(GATHER.pending) == []
