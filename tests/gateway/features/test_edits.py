"""A person edits a message."""

import pytest

from tests.core.engine.driving import calling, say, steps
from tests.gateway.features.looking import heard_by_main, press
from tests.rig import OWNER, Gate


async def edited(rig, text="dinner at 8"):
    message = await say(rig, "dinner at 7")
    await rig.settle()
    await rig.chat.change(message, text)
    await rig.settle()
    return message


@pytest.mark.parametrize("prefix", ["", "/queue "])
async def test_a_waiting_message_is_replaced_and_keeps_its_quote(rig, prefix):
    rig.model.script = steps(gate := Gate())
    await rig.start()
    first = await say(rig, "work")
    await gate.reached.wait()
    message = await rig.chat.say(OWNER, rig.chat.dm(OWNER), f"{prefix}dinner at 7", reply_to=first)
    await rig.chat.change(message, f"{prefix}dinner at 8 sharp")
    gate.open()
    await rig.settle()
    assert rig.model.requests[-1].last.endswith('"text": "work"}]\ndinner at 8 sharp')
    assert "at 7" not in heard_by_main(rig)


async def test_a_message_that_is_held_for_its_files_is_replaced(rig):
    await rig.start()
    message = await rig.chat.say(OWNER, rig.chat.dm(OWNER), "at 7", files=[("a.txt", b"a")], album="x")
    await rig.chat.change(message, "at 8")
    await rig.pass_time(1)
    assert heard_by_main(rig) == "at 8\n[A file was sent, and is now uploads/a.txt]"


async def test_a_running_turn_is_told(rig):
    rig.model.script = steps(gate := Gate(calling("job_list")))
    await rig.start()
    message = await say(rig, "dinner at 7")
    await gate.reached.wait()
    await rig.chat.change(message, "dinner at 8")
    gate.open()
    await rig.settle()
    assert rig.model.requests[-1].last.endswith("which they have edited:]\ndinner at 8")


async def test_after_the_turn_it_goes_with_the_next_message(rig):
    await rig.start()
    await edited(rig)
    assert len(rig.model.requests) == 1
    await rig.ask("so when?")
    assert rig.model.requests[-1].text.endswith("edited:]\ndinner at 8\nso when?")


@pytest.mark.parametrize("how", ["tap", "/retry"])
async def test_running_it_again_uses_the_new_words_alone(rig, how):
    await rig.start()
    await edited(rig)
    offer = rig.chat.seen[-1]
    await (press(rig, offer, "Run it again") if how == "tap" else rig.ask(how))
    assert rig.model.requests[-1].text == "dinner at 8"
    assert "no longer works" in await press(rig, offer, "Run it again")


@pytest.mark.parametrize("text", ["dinner at 7", "/new", "/side a secret", "/single-turn a secret"])
async def test_an_edit_that_changes_nothing_or_makes_a_command_does_nothing(rig, text):
    await rig.start()
    await edited(rig, text)
    await rig.ask("next")
    assert rig.model.requests[-1].text == "dinner at 7\necho: dinner at 7\nnext"
    assert len(rig.chat.seen) == 2


async def test_an_edit_to_an_older_turn_or_to_research_does_nothing(rig):
    await rig.start()
    old, research = await say(rig, "old"), await say(rig, "/single-turn why?")
    await rig.settle()
    await rig.ask("new")
    await rig.chat.change(old, "changed")
    await rig.chat.change(research, "changed")
    await rig.ask("next")
    assert "changed" not in heard_by_main(rig)
