"""/stop, and who may disturb work that is under way."""

import pytest

from adapters.contract import RetryAfter
from tests.core.engine.driving import calling, is_subagent, say, screen, steps
from tests.rig import OTHER, OWNER, USER, Gate, script

DISTURBING = "/stop", "/pure-chat", "/model fake-model", "/workspace default", "/undo", "/retry", "/goal mine"


@pytest.mark.parametrize("command", DISTURBING)
async def test_a_user_cannot_disturb_an_owners_subagent(rig, command):
    subagent = steps(gate := Gate(calling("write", file_path="x", content="y")))
    main = steps(calling("subagent", description="d", prompt="write", run_in_background=True), "delegated")
    rig.model.script = lambda request: (subagent if is_subagent(request) else main)(request)
    await rig.start()
    group = rig.chat.group()
    await say(rig, "go", OWNER, group)
    await rig.chat.shown(group, "delegated")
    await say(rig, command, USER, group)
    gate.open()
    await rig.settle()
    assert "more rights" in screen(rig, group)[1]
    assert (rig.workspace(place=group) / "x").exists()


async def test_a_user_cannot_disturb_an_owners_goal_between_its_rounds(rig):
    rig.model.script = steps(first := Gate(), theirs := Gate(), calling("update_goal", action="complete"))
    await rig.start()
    group = rig.chat.group()
    await say(rig, "/goal work", OWNER, group)
    await first.reached.wait()
    await say(rig, "hello", USER, group)
    first.open()
    await theirs.reached.wait()
    for command in DISTURBING:
        await say(rig, command, USER, group)
    theirs.open()
    await rig.settle()
    assert sum("more rights" in each for each in screen(rig, group)) == len(DISTURBING)


async def test_a_user_cannot_take_the_tools_from_an_owners_side_chat(rig):
    rig.model.script = gate = Gate()
    await rig.start()
    group = rig.chat.group()
    await say(rig, "/side look", OWNER, group)
    await gate.reached.wait()
    await say(rig, "/pure-chat", USER, group)
    gate.open()
    await rig.settle()
    assert "more rights" in screen(rig, group)[-1]


async def test_stop_in_reply_to_finished_research_leaves_the_turn_alone(rig):
    rig.model.script = script(long_job=(gate := Gate()))
    await rig.start()
    chat = rig.chat.dm(OWNER)
    await say(rig, "long job")
    question = await say(rig, "/single-turn quic")
    await rig.chat.shown(chat, "echo")
    await rig.chat.say(OWNER, chat, "/stop", reply_to=question)
    gate.open()
    await rig.settle()
    assert screen(rig)[-2:] == ["Nothing is running here. `/tasks` shows work elsewhere.", "done"]


@pytest.mark.parametrize(("person", "outcome"), [(OWNER, "Stopped."), (OTHER, "Only whoever began")])
async def test_someone_elses_research_is_stopped_only_by_an_owner(rig, person, outcome):
    rig.model.script = gate = Gate()
    await rig.start()
    group = rig.chat.group()
    question = await say(rig, "/single-turn quic", USER, group)
    await gate.reached.wait()
    await rig.chat.say(person, group, "/stop", reply_to=question)
    gate.open()
    await rig.settle()
    assert any(outcome in each for each in screen(rig, group))
    assert any("done" in each for each in screen(rig, group)) == (person == OTHER)


async def test_stop_reaches_a_side_chat_whose_thread_is_still_opening(rig):
    await rig.start()
    group = rig.chat.group()
    rig.chat.failures["open_thread"].append(RetryAfter(5))
    await say(rig, "/side why?", OWNER, group)
    await say(rig, "/stop", OWNER, group)
    await rig.chat.shown(group, "Stopped.")
    await rig.pass_time(6)
    assert (screen(rig, group), rig.model.requests) == (["Stopped."], [])


async def test_stop_that_drops_a_held_message_does_not_say_that_nothing_ran(rig):
    await rig.start()
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), "a long paste", may_continue=True)
    await rig.ask("/stop")
    assert screen(rig) == ["Stopped.", "Your waiting messages were dropped too: 1."]
