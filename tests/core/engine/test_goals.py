"""Goals keep an agent at work until they are met, blocked or out of rounds."""

import pytest

from tests.core.engine.driving import calling, is_subagent, say, screen, steps, use
from tests.fakes.model import Fail
from tests.rig import OWNER, USER, Gate


async def state(rig, place=None):
    return (await rig.reply("/goal", place=place)).text


@pytest.mark.parametrize("ending", ["complete", "blocked"])
async def test_the_agent_goes_on_until_it_ends_the_goal(rig, ending):
    rig.model.script = steps("one", "two", calling("update_goal", action=ending), "three")
    await rig.start()
    await rig.ask("/goal get the tests passing")
    assert screen(rig)[1:] == ["one", "two", "three"]
    assert await state(rig) == f"Goal ({ending}, 3 of 50 rounds used): get the tests passing"
    assert (await use(rig, calling("get_goal"), "/side well?")).startswith(f"{ending}, after 3")


async def test_rounds_run_out_and_only_a_person_grants_more(rig):
    cheat = [calling("update_goal", action="complete"), calling("create_goal", objective="more"), "ha"]
    rig.model.script = steps(calling("create_goal", objective="work"), "set", "one", *cheat)
    await rig.start(goal_rounds=2)
    assert "used its 2 rounds" in (await rig.reply("go")).text
    assert len(rig.model.requests) == 6
    await rig.ask('/goal "Resume"')
    assert len(rig.model.requests) == 8


async def test_a_round_that_uses_up_its_steps_is_followed_by_the_next(rig):
    rig.model.script = steps(*[calling("job_list")] * 2, calling("update_goal", action="complete"))
    await rig.start(max_steps=2)
    await rig.ask("/goal work")
    assert "complete, 2 of" in await state(rig)


async def test_a_failure_pauses_the_goal(rig):
    rig.model.script = steps(Fail(402, "no money"))
    await rig.start()
    assert "/goal resume" in (await rig.reply("/goal work")).text
    assert len(rig.model.requests) == 1


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("/stop", "paused"),
        ("/goal pause", "paused"),
        ("/goal stop", "paused"),
        ("/goal 暂停", "paused"),
        ("/goal CLEAR", "no goal"),
        ("/goal cancel", "no goal"),
    ],
)
async def test_a_person_can_halt_it(rig, command, shown):
    rig.model.script = gate = Gate()
    await rig.start(language="en")
    await say(rig, "/goal work")
    await gate.reached.wait()
    await say(rig, command)
    gate.open()
    await rig.settle()
    assert (shown in await state(rig), len(rig.model.requests)) == (True, 1)


async def test_stop_pauses_a_goal_that_waits_for_a_subagent(rig):
    gate, main = Gate(), steps(calling("subagent", description="d", prompt="p", run_in_background=True), "ok")
    rig.model.script = lambda request: (gate if is_subagent(request) else main)(request)
    await rig.start()
    await say(rig, "/goal work")
    await rig.chat.shown(rig.chat.dm(OWNER), "ok")
    await rig.ask("/stop")
    assert "paused, 1 of" in await state(rig)


async def test_a_goal_goes_on_after_a_restart(rig):
    rig.model.script = steps(gate := Gate(), "one", calling("update_goal", action="complete"))
    await rig.start()
    await say(rig, "/goal work")
    await gate.reached.wait()
    await rig.start()
    await rig.settle()
    assert "complete, 2 of" in await state(rig)


async def test_a_user_cannot_change_an_owners_goal_by_any_route(rig):
    group = rig.chat.group()
    rig.model.script = steps(calling("update_goal", action="blocked"))
    await rig.start()
    await rig.ask("/goal theirs", place=group)
    assert "more rights" in (await rig.reply("/goal mine", USER, group)).text
    for step in (calling("update_goal", action="resume"), calling("create_goal", objective="mine")):
        assert "more rights" in await use(rig, step, person=USER, place=group)


async def test_an_owners_finished_goal_does_not_keep_a_user_from_setting_one(rig):
    group = rig.chat.group()
    rig.model.script = steps(calling("update_goal", action="complete"))
    await rig.start(goal_rounds=1)
    await rig.ask("/goal theirs", place=group)
    await rig.ask("/goal mine", USER, group)
    assert (await state(rig, group)).endswith("mine")


async def test_a_goal_that_gets_nothing_done_is_paused(rig):
    rig.model.script = steps(*["thinking"] * 4, calling("job_list"), "looked", calling("no_such_tool"))
    await rig.start()
    assert "no tool call has worked for 5 rounds" in (await rig.reply("/goal finish")).text
    assert "paused, 10 of 50 rounds" in (await rig.reply("/goal")).text
