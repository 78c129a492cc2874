import asyncio
import time

from adapters.contract import RetryAfter
from core.model.types import Usage
from gateway.app import watchdog
from gateway.support.deferred import WorkKind
from tests.fakes.model import Say, call
from tests.gateway.delivery.stage import answered, elapse, rest
from tests.gateway.inbox.asking import asked
from tests.rig import OWNER, Gate

STUCK = ["outbox: nothing has reached 1 chat(s) for over a minute"]


async def figures(rig):
    readings = await rig.gateway.readings()
    return {
        " ".join([each.name.removeprefix("sidegate_"), *each.labels.values()]): each.value
        for each in readings
    }


async def test_it_is_healthy_only_while_it_runs(rig):
    await rig.start()
    assert rig.gateway.problems() == []
    await rig.stop()
    assert (rig.gateway.problems(), await rig.gateway.readings()) == (["not running"], [])


async def test_it_is_unhealthy_while_polling_is_stuck_though_sending_works(rig, caplog):
    await rig.start()
    for _ in range(2):
        rig.chat.host.disconnected("no answer in time")
    assert (await rig.reply("hi")).text == "echo: hi"
    assert rig.gateway.problems() == ["chat: no answer in time"]
    assert (await figures(rig)).items() >= {"healthy": 0, "connected chat": 0, "connected guild": 1}.items()
    assert caplog.text.count("no answer in time") == 1
    rig.chat.host.connected()
    assert rig.gateway.problems() == []


async def test_a_problem_holds_no_secret(rig):
    await rig.start()
    rig.chat.host.disconnected(f"bad {rig.model.key}")
    (problem,) = rig.gateway.problems()
    assert rig.model.key not in problem


async def test_an_outbox_that_fails_for_over_a_minute_is_stuck_until_it_delivers(rig):
    await rig.start()
    rig.chat.down = True
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), "hi")
    await answered(rig)
    await elapse(rig, 59)
    assert rig.gateway.problems() == []
    await elapse(rig, 2)
    assert (rig.gateway.problems(), (await figures(rig))["outbox_messages"]) == (STUCK, 1)
    rig.chat.down = False
    await elapse(rig, 3)
    assert rig.gateway.problems() == []


async def test_so_is_one_that_is_told_to_wait_for_long(rig):
    await rig.start()
    rig.chat.failures["send"].append(RetryAfter(3600))
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), "hi")
    await answered(rig)
    await elapse(rig, 61)
    assert rig.gateway.problems() == STUCK


async def test_so_is_one_whose_write_hangs(rig, hasty_stop):
    await rig.start()
    rig.chat.send = lambda *_: asyncio.Event().wait()
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), "hi")
    await answered(rig)
    await elapse(rig, 61)
    assert rig.gateway.problems() == STUCK
    await rig.stop()


async def test_the_figures(rig):
    ask = call("ask_user_question", questions=[{"id": "q", "question": "Which?"}])
    rig.model.script = lambda _: Say(calls=[ask], usage=Usage(input=100, output=20))
    await rig.start()
    await rig.ask("go")
    await rest(rig)
    assert await figures(rig) == {
        "healthy": 1,
        "connected chat": 1,
        "connected guild": 1,
        "events_total chat": 1,
        "events_total guild": 0,
        "turns_running": 1,
        "jobs_running": 0,
        "questions_open": 1,
        "outbox_messages": 0,
        "tokens_today": 120,
        "cost_today": 0,
    }


async def found_after(rig, seconds):
    await rig.gateway._watchdog.look()
    rig.clock.advance(seconds)
    await rest(rig)
    await rig.gateway._watchdog.look()
    return rig.gateway.problems()


async def test_a_turn_that_makes_no_progress_is_stuck_until_it_ends(rig, monkeypatch):
    gate = Gate()
    monkeypatch.setattr("core.agents.builtin.loop.BuiltinAgent.run", gate)
    await rig.start()
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), "go")
    await gate.reached.wait()
    assert await found_after(rig, 1799) == []
    assert await found_after(rig, 2) == ["turns: 1 made no progress for over 30 minutes"]
    await rig.ask("/stop")
    assert await found_after(rig, 0) == []


async def test_a_turn_that_waits_for_a_person_is_not_stuck(rig):
    await rig.start(question_wait=3000)
    await asked(rig)
    assert await found_after(rig, 2000) == []


async def test_deferred_work_that_hangs_is_stuck_but_work_for_later_is_not(rig):
    await rig.start()
    gate = Gate()
    rig.gateway.assembly.base.workspaces.erase = gate
    await rig.read(lambda tx: WorkKind("later", int).schedule(tx, 1, 1, delay=1000))
    await rig.chat.press(OWNER, await rig.reply("/forget"), "Erase")
    await gate.reached.wait()
    assert await found_after(rig, 599) == []
    assert await found_after(rig, 2) == ["deferred work: wipe keeps failing, or is over 10 minutes late"]
    gate.open()
    await rig.settle()
    assert await found_after(rig, 0) == []


async def test_so_is_deferred_work_that_keeps_failing(rig, caplog):
    await rig.start()
    await rig.read(lambda tx: WorkKind("unknown", int).schedule(tx, 1, 1))
    await elapse(rig, 12)
    assert "unknown keeps failing" in (await found_after(rig, 0))[0]
    caplog.clear()


async def test_a_stall_of_the_loop_is_reported_afterwards(rig, monkeypatch):
    jump = 0
    monkeypatch.setattr(watchdog, "monotonic", lambda: time.monotonic() + jump)
    monkeypatch.setattr(watchdog, "_BEAT_SECONDS", 0.001)
    await rig.start()
    jump = 30
    while not (problems := rig.gateway.problems()):
        await asyncio.sleep(0.001)
    assert problems[0].startswith("loop: everything stood still for 3")
    jump += 61
    assert rig.gateway.problems() == []


async def test_background_work_that_crashed_is_reported(rig, monkeypatch, caplog):
    async def crash(_):
        raise ValueError

    monkeypatch.setattr("gateway.app.upkeep.run", crash)
    await rig.start()
    await rest(rig)
    assert rig.gateway.problems() == ["background work: 1 task(s) crashed, and need a restart"]
    caplog.clear()
