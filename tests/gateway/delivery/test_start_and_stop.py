import asyncio
import threading

import pytest

from adapters.contract import Misconfigured
from core.engine.runner import MAX_RESUMES
from core.store.errors import StoreError
from tests.gateway.delivery.stage import answered, crash, elapse, rest, screen
from tests.rig import OWNER, Gate, Rig


def ending(platform):
    """The platform's next run ends with the error that the returned future is given."""
    error, run = asyncio.get_running_loop().create_future(), platform.run

    async def run_until_error(host):
        platform.run = run
        running = asyncio.create_task(run(host))
        try:
            raise await error
        finally:
            running.cancel()

    platform.run = run_until_error
    return error


def slow_sends(platform):
    gate, send = Gate(), platform.send

    async def slow(*arguments):
        sent = await send(*arguments)
        await gate(None)
        return sent

    platform.send = slow
    return gate


async def test_a_stop_leaves_no_task_behind_and_the_turn_goes_on_however_often(rig):
    await rig.start()
    for life in range(MAX_RESUMES + 2):
        rig.model.script = gate = Gate()
        await (rig.start() if life else rig.chat.say(OWNER, rig.chat.dm(OWNER), "go"))
        await gate.reached.wait()
        await rig.stop()
    sources = [task.get_coro().cr_code.co_filename for task in asyncio.all_tasks()]
    assert [each for each in sources if "tests" not in each and "aiohttp" not in each] == []
    rig.model.script = lambda _: "The answer"
    await rig.start()
    await rig.settle()
    assert screen(rig.chat, rig.chat.dm(OWNER)) == ["The answer"]


async def test_a_stop_lets_the_write_in_flight_finish_and_keeps_what_comes_meanwhile(rig):
    gate = slow_sends(rig.chat)
    await rig.start()
    await rig.chat.say(OWNER, dm := rig.chat.dm(OWNER), "one")
    await gate.reached.wait()
    stopping = asyncio.create_task(rig.stop())
    await rig.chat.say(OWNER, dm, "two")
    gate.open()
    await stopping
    await rig.start()
    await rig.settle()
    assert screen(rig.chat, dm) == ["echo: one", "echo: two"]


async def test_a_stop_does_not_wait_for_ever_for_a_write(rig, hasty_stop):
    gate = slow_sends(rig.chat)
    await rig.start()
    await rig.chat.say(OWNER, dm := rig.chat.dm(OWNER), "one")
    await gate.reached.wait()
    await rig.stop()
    gate.open()
    await rig.start()
    await rig.settle()
    assert screen(rig.chat, dm) == ["echo: one", "Possibly a repeat\necho: one"]


async def test_a_backlog_that_is_fetched_again_after_a_kill_reaches_the_model_once_and_in_order(rig):
    rig.model.script = Gate()
    await rig.start()
    backlog = [rig.chat.message(OWNER, rig.chat.dm(OWNER), text) for text in ("one", "two", "three")]
    await rig.chat.host.accept(backlog[:2])
    await crash(rig)
    rig.model.script = lambda _: "Noted"
    await rig.start()
    await rig.chat.host.accept(backlog)
    await rig.settle()
    assert rig.model.requests[-1].text.replace("Noted", "").split() == ["one", "two", "three"]


async def test_a_second_gateway_on_the_same_data_is_refused(rig, tmp_path):
    await rig.start()
    async with Rig(tmp_path) as second:
        with pytest.raises(StoreError, match="Another Sidegate"):
            await second.start()
    assert (await rig.reply("hi")).text == "echo: hi"


async def test_the_spool_is_private(rig):
    await rig.start()
    spool = rig.gateway.assembly.base.spool
    assert [each.stat().st_mode & 0o777 for each in (spool, spool.parent)] == [0o700, 0o700]


async def test_a_misconfigured_platform_leaves_the_other_running_and_keeps_its_answers(rig, caplog):
    rig.model.script = lambda request: gate(request) if request.last == "slow" else "Quick"
    gate, error = Gate("Slow"), ending(rig.guild)
    await rig.start()
    await rig.guild.say(OWNER, dm := rig.guild.dm(OWNER), "slow")
    error.set_result(Misconfigured("The token was rejected. Set a new one."))
    await rest(rig)
    gate.open()
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), "hi")
    await answered(rig)
    assert (screen(rig.chat, rig.chat.dm(OWNER)), rig.guild.seen) == (["Quick"], [])
    assert rig.gateway.problems() == ["guild: The token was rejected. Set a new one."]
    assert "The token was rejected" in caplog.text
    await rig.start()
    await rig.settle()
    assert screen(rig.guild, dm) == ["Slow"]


async def test_it_ends_when_no_platform_is_left(rig, caplog):
    first, second = ending(rig.chat), ending(rig.guild)
    await rig.start()
    first.set_result(Misconfigured("First cause."))
    await rest(rig)
    second.set_result(Misconfigured("Second cause."))
    await asyncio.wait([rig._running])
    with pytest.raises(Misconfigured, match="Second cause"):
        await rig.stop()
    assert "First cause" in caplog.text


async def test_an_adapter_that_breaks_is_started_again_and_its_answers_wait_for_it(rig, caplog):
    rig.model.script = gate = Gate("The answer")
    error = ending(rig.guild)
    await rig.start()
    await rig.guild.say(OWNER, dm := rig.guild.dm(OWNER), "go")
    error.set_result(KeyError("oops"))
    await rest(rig)
    gate.open()
    await answered(rig)
    assert (rig.gateway.problems(), rig.guild.seen) == (["guild: failed with KeyError"], [])
    await elapse(rig, 5)
    assert (rig.gateway.problems(), screen(rig.guild, dm)) == ([], ["The answer"])
    caplog.clear()


async def test_work_that_blocks_many_threads_leaves_one_for_a_name_look_up(rig):
    await rig.start()
    loop, over = asyncio.get_running_loop(), threading.Event()
    blocked = [loop.run_in_executor(None, over.wait) for _ in range(64)]
    try:
        assert await asyncio.wait_for(loop.getaddrinfo("127.0.0.1", None), 20)
    finally:
        over.set()
        await asyncio.gather(*blocked)
