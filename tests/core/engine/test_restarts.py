"""Turns that a restart cuts off."""

from core.engine.runner import MAX_RESUMES
from tests.core.engine.driving import (
    QUESTION,
    bash,
    calling,
    crash,
    fifo,
    hurried,
    need_sandbox,
    reboot,
    results,
    say,
    screen,
    steps,
)
from tests.fakes.model import Say, call
from tests.rig import OWNER, Gate


async def asked(rig, times):
    async with hurried(rig.clock):
        await rig.model.until(lambda: len(rig.model.requests) >= times)


async def test_a_turn_goes_on_with_the_messages_that_waited_for_it(rig):
    rig.model.script = steps(Gate())
    await rig.start()
    for text in ("go", "quickly", "/queue then this"):
        await say(rig, text)
        await rig.model.until(lambda: rig.model.requests)
    await crash(rig)
    await rig.settle()
    assert screen(rig)[-2:] == ["echo: quickly", "echo: then this"]
    assert rig.model.requests[1].text == "go\nquickly"


async def test_a_call_that_may_have_had_its_effect_is_not_run_again(rig):
    await need_sandbox()
    slow = bash("echo once >> log; echo > started; sleep 90").calls[0]
    rig.model.script = steps(Say(calls=[slow, call("job_list")]))
    await rig.start()
    async with fifo(rig.workspace() / "started") as started:
        await say(rig, "go")
        await started.readline()
    await reboot(rig)
    await rig.settle()
    unknown, listed = results(rig.model.requests[-1])
    assert (unknown.startswith("Outcome unknown"), listed) == (True, "No jobs.")
    assert (rig.workspace() / "log").read_text() == "once\n"


async def test_a_turn_that_keeps_meeting_crashes_is_set_aside_and_can_be_retried(rig):
    rig.model.script = Gate()
    await rig.start()
    await say(rig, "poison")
    for times in range(1, MAX_RESUMES + 2):
        await asked(rig, times)
        await crash(rig)
    async with hurried(rig.clock):
        await rig.settle()
    assert len(rig.model.requests) == MAX_RESUMES + 1
    assert "set aside" in screen(rig)[-1]
    rig.model.script = steps()
    assert (await rig.reply("/retry")).text == "echo: poison"


async def test_orderly_restarts_do_not_count_against_a_turn(rig):
    rig.model.script = gate = Gate()
    await rig.start()
    await say(rig, "go")
    for times in range(1, MAX_RESUMES + 3):
        await asked(rig, times)
        await rig.start()
    gate.open()
    await rig.settle()
    assert screen(rig) == ["done"]


async def test_crashes_do_not_count_against_a_turn_that_waits_for_a_person(rig):
    rig.model.script = steps(calling("ask_user_question", questions=[QUESTION], timeout=-1))
    await rig.start()
    await rig.ask("go")
    for _ in range(MAX_RESUMES + 2):
        await crash(rig)
        await rig.settle()
    assert "Postgres" in (await rig.reply("Postgres")).text


async def test_a_question_is_still_heard_when_a_restart_finds_its_tool_gone(rig):
    rig.model.script = steps(calling("ask_user_question", questions=[QUESTION], timeout=-1))
    await rig.start()
    card = await rig.reply("go")
    await rig.ask("/pure-chat")
    await rig.start()
    await rig.model.until(lambda: len(rig.model.requests) == 2)
    await rig.chat.press(OWNER, card, "Postgres")
    await rig.settle()
    assert "has been answered" in rig.model.requests[-1].last
