"""/new, /sessions, /undo and /retry."""

import pytest

from tests.core.engine.driving import calling, say, screen, steps, use
from tests.fakes.model import Fail
from tests.rig import OWNER, USER, Gate, usable


async def test_sessions_lists_titles_and_leads_back(rig):
    await rig.start()
    await rig.ask("plan the trip")
    await rig.ask("/new Taxes")
    await rig.ask("hello")
    assert rig.model.requests[-1].text == "hello"
    await rig.ask("/side aside")
    listed = await rig.reply("/sessions")
    taxes, trip = listed.text.splitlines()[1:]
    assert (taxes, trip) == ("#2 Taxes · 2 messages ▶", "#1 plan the trip · 2 messages")
    await rig.chat.press(OWNER, listed, "plan the trip")
    await rig.ask("and then?")
    assert rig.model.requests[-1].text == "plan the trip\necho: plan the trip\nand then?"


@pytest.mark.parametrize(
    ("argument", "answer"),
    [("1", "no conversation 1"), ("#99", "no conversation 99"), ("first", "Use `/"), ("9" * 30, "Use `/")],
)
async def test_nobody_switches_to_a_conversation_of_another_place(rig, argument, answer):
    await rig.start()
    await rig.ask("private matters")
    assert answer in (await rig.reply(f"/sessions {argument}", USER)).text
    await rig.ask("hi", USER)
    assert rig.model.requests[-1].text == "hi"


async def test_the_last_conversation_keeps_working_behind_a_new_one(rig):
    rig.model.script = steps(gate := Gate())
    await rig.start()
    await say(rig, "long job")
    await gate.reached.wait()
    await say(rig, "/new")
    await say(rig, "hi")
    await rig.chat.shown(rig.chat.dm(OWNER), "echo: hi")
    gate.open()
    await rig.settle()
    assert "keeps working" in screen(rig)[0]
    assert screen(rig)[-1] == "From “long job”\ndone"


async def test_undo_takes_back_turn_after_turn_but_no_file(rig):
    await rig.start()
    await rig.ask("one")
    await use(rig, calling("write", file_path="a", content="x"))
    await rig.ask("three")
    for _ in range(2):
        assert "The last turn is taken back" in (await rig.reply("/undo")).text
    await rig.ask("four")
    assert rig.model.requests[-1].text == "one\necho: one\nfour"
    assert (rig.workspace() / "a").exists()
    await rig.ask("/undo")
    await rig.ask("/undo")
    for command in ("/undo", "/retry"):
        assert (await rig.reply(command)).text == "There is no turn to take back."


async def test_retry_runs_a_failed_turn_again_with_what_steered_it(rig):
    rig.model.script = steps(gate := Gate(calling("job_list")), Fail(400, "no luck"))
    await rig.start()
    await say(rig, "go")
    await gate.reached.wait()
    await say(rig, "quickly")
    for command in ("/retry", "/undo"):
        await say(rig, command)
    gate.open()
    await rig.settle()
    assert sum("A turn is running" in each for each in screen(rig)) == 2
    notice, _ = await rig.ask("/retry")
    assert "Running the last turn again" in notice.text
    assert rig.model.requests[-1].text == "go\nquickly"


async def test_a_retry_has_the_rights_of_whoever_asks_for_it(rig):
    group = rig.chat.group()
    await rig.start(user_tools=["read"])
    await rig.ask("go", OWNER, group)
    await rig.ask("/retry", USER, group)
    assert [len(usable(each)) for each in rig.model.requests] == [len(rig.model.requests[0].tools), 1]


async def test_undo_in_a_side_chat_never_reaches_what_it_inherited(rig):
    await rig.start()
    await rig.ask("main")
    answer = await rig.reply("/side aside")
    assert "taken back" in (await rig.reply("/undo", reply_to=answer)).text
    assert "no turn" in (await rig.reply("/undo", reply_to=answer)).text
    await rig.ask("more")
    assert rig.model.requests[-1].text == "main\necho: main\nmore"
