"""Nobody waits behind another conversation's messages, or behind the wall clock."""

import pytest

from adapters.contract import Part, Place, RetryAfter
from tests.fakes.memory import PART
from tests.fakes.model import Say, call
from tests.gateway.delivery.stage import answered, crash, elapse, limit_like_telegram, rest, screen
from tests.rig import OWNER, USER, Gate, script

PARTS = [letter * PART for letter in "abcde"]
TOPICS = [Place("chat", "g1", f"topic{number}") for number in range(6)]


async def busy(rig, topics):
    limit_like_telegram(rig.chat)
    rig.model.script = script(long="".join(PARTS))
    await rig.start()
    await rig.chat.host.accept([rig.chat.message(OWNER, each, "long", mention=True) for each in topics])
    await answered(rig)


async def test_a_short_answer_gets_the_next_free_send_and_topics_take_turns(rig):
    await busy(rig, TOPICS[:5])
    await rig.chat.say(USER, TOPICS[5], "hi", mention=True)
    await answered(rig)
    await elapse(rig, 3.2)
    assert rig.chat.seen[3].place == TOPICS[5]
    await elapse(rig, 9.6)
    assert all(len(screen(rig.chat, each)) >= 2 for each in TOPICS[:5])
    await elapse(rig, 70)
    assert [screen(rig.chat, each) for each in TOPICS[:5]] == [PARTS] * 5


async def test_a_commands_reply_passes_a_long_answer_but_its_conversations_next_answer_does_not(rig):
    await busy(rig, TOPICS[:1])
    await rig.chat.say(OWNER, TOPICS[0], "hi", mention=True)
    await answered(rig)
    await rig.chat.say(OWNER, TOPICS[0], "/language en")
    await elapse(rig, 10)
    *first, reply, fourth, fifth, answer = screen(rig.chat, TOPICS[0])
    assert [*first, fourth, fifth] == PARTS and "English" in reply and answer.startswith("echo")


async def test_a_run_of_short_messages_does_not_starve_a_long_answer(rig):
    await busy(rig, TOPICS[:1])
    for _ in range(12):
        await rig.chat.say(OWNER, TOPICS[1], "/language en")
    await elapse(rig, 6.5)
    assert screen(rig.chat, TOPICS[0]) == PARTS[:4]


async def test_after_a_kill_only_the_message_that_went_out_of_turn_is_marked(rig, hasty_stop):
    await busy(rig, TOPICS[:1])
    await rig.chat.say(USER, TOPICS[1], "hi", mention=True)
    await answered(rig)
    gate, send = Gate(), rig.chat.send

    async def cut_off(*arguments):
        await send(*arguments)
        await gate(None)

    rig.chat.send = cut_off
    await elapse(rig, 3.2)
    await crash(rig)
    rig.chat.send = send
    await rig.start()
    await elapse(rig, 10)
    first, again = screen(rig.chat, TOPICS[1])
    assert (again, screen(rig.chat, TOPICS[0])) == (f"Possibly a repeat\n{first}", PARTS)


async def test_stop_drops_the_rest_of_its_own_conversation_and_says_where_it_is(rig):
    await busy(rig, TOPICS[:2])
    sent = screen(rig.chat, TOPICS[0])
    await rig.chat.say(OWNER, TOPICS[0], "/stop")
    await rig.chat.say(USER, TOPICS[1], "/stop")
    await elapse(rig, 20)
    *parts, notice = screen(rig.chat, TOPICS[0])
    assert parts == sent and f"left out: {5 - len(sent)}" in notice and "/export" in notice
    assert [each for each in screen(rig.chat, TOPICS[1]) if each in PARTS] == PARTS


async def test_erased_is_not_said_while_an_erased_answer_still_waits(rig):
    await busy(rig, [dm := rig.chat.dm(OWNER)])
    await rig.chat.press(OWNER, rig.chat.seen[0], forged_id=f"forget:{int(rig.clock.wall())}")
    await elapse(rig, 10)
    await rig.chat.shown(dm, "Erased")
    assert "Erased" in screen(rig.chat, dm)[-1]


async def test_an_answer_that_splits_into_too_many_parts_comes_as_a_file(rig):
    rig.chat.split = lambda text: [Part(text[start : start + 300]) for start in range(0, len(text) or 1, 300)]
    rig.model.script = lambda _: "word " * 3000
    await rig.start()
    opening, file = await rig.ask("go")
    assert opening.text.endswith("in the file.") and file.file == ("answer.md", b"word " * 3000)


async def test_a_huge_card_is_an_opening_and_one_file_however_often_it_is_pressed(rig):
    options = [{"label": f"L{n}", "description": "@aa " * 250} for n in range(20)]
    question = {"id": "q", "question": "@aa " * 900, "options": options, "multi_select": True}
    rig.model.script = script(go=Say(calls=[call("ask_user_question", questions=[question])]))
    await rig.start()
    card, file, controls = await rig.ask("go")
    assert b"L19" in file.file[1] and "Done" in controls.buttons
    for number in range(10):
        await rig.chat.press(OWNER, controls, f"L{number}")
    await rig.settle()
    assert rig.chat.seen == [card, file, controls] and len(rig.chat.writes) <= 13
    await rig.chat.press(OWNER, controls, "Done")
    await rig.settle()
    assert file.deleted and "L9" in card.text and not card.buttons


@pytest.mark.parametrize("step", [-3600, 3600])
async def test_a_step_of_the_wall_clock_neither_stops_nor_floods_delivery(rig, step):
    await busy(rig, TOPICS[:1])
    rig.clock.step(step)
    await rig.chat.say(OWNER, TOPICS[0], "hi", mention=True)
    await answered(rig)
    assert screen(rig.chat, TOPICS[0]) == PARTS[:3]
    await elapse(rig, 3.2)
    assert screen(rig.chat, TOPICS[0])[:5] == PARTS


async def test_a_flood_wait_ends_on_time_though_the_wall_clock_is_set_back(rig):
    await rig.start()
    rig.chat.failures["send"].append(RetryAfter(7))
    await rig.chat.say(OWNER, dm := rig.chat.dm(OWNER), "hi")
    await answered(rig)
    rig.clock.step(-3600)
    await rest(rig)
    await elapse(rig, 7.1)
    assert screen(rig.chat, dm) == ["echo: hi"]
