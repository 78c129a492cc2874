import asyncio
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from core.support.errors import ToolError
from core.workers.pool import AT_ONCE, AT_ONCE_FOR_ONE, Workers
from tests.core import worker_jobs as jobs


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


def gone(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] in ("", "Z")


async def started(note):
    await until(lambda: note.exists() and note.read_text())
    return [int(pid) for pid in note.read_text().split()]


async def test_a_worker_is_another_process_that_is_used_again_and_goes_when_idle(workers):
    assert await workers.run("ann", os.getpid) == await workers.run("bob", os.getpid) != os.getpid()
    brief = Workers(idle_seconds=0)
    pid = await brief.run("ann", os.getpid)
    await until(lambda: gone(pid))
    assert await brief.run("ann", os.getpid) != pid
    await brief.close()


async def test_a_worker_holds_no_secret_and_imports_little(workers, monkeypatch):
    monkeypatch.setenv("SIDEGATE_MODEL_KEY", "made-up-key")
    environment, modules = await workers.run("ann", jobs.surroundings)
    assert "made-up-key" not in str(environment)
    assert "core.files.documents" in modules and not {"asyncio", "pydantic", "httpx", "PIL"} & set(modules)


async def test_a_reply_is_data_of_the_type_that_was_promised(workers):
    with pytest.raises(RuntimeError, match="can't be sent"):
        await workers.run("ann", object)
    with pytest.raises(ToolError, match="makes no sense"):
        await workers.run("ann", jobs.break_promise)


async def test_large_values_go_there_and_back(workers):
    assert await workers.run("ann", bytes.upper, b"a" * 5_000_000) == b"A" * 5_000_000


async def test_each_failure_names_its_cause_and_costs_only_its_call(workers):
    with pytest.raises(ToolError, match="over 1,024 MiB"):
        await workers.run("ann", jobs.hoard, 2**31)
    with pytest.raises(ToolError, match="crashed"):
        await workers.run("ann", os.abort)
    with pytest.raises(ToolError, match=r"stopped after 0\.1 s"):
        await workers.run("ann", signal.pause, seconds=0.1)
    with pytest.raises(RuntimeError, match="ValueError"):
        await workers.run("ann", int, "x")
    os.kill(pid := await workers.run("ann", os.getpid), signal.SIGKILL)
    await until(lambda: gone(pid))
    assert await workers.run("ann", int, "1") == 1


@pytest.mark.parametrize("ending", ["cancel", "close"])
async def test_a_busy_worker_is_killed_with_its_children(workers, tmp_path, ending):
    job = asyncio.create_task(workers.run("ann", jobs.spin, tmp_path / "note"))
    worker, child = await started(tmp_path / "note")
    job.cancel() if ending == "cancel" else await workers.close()
    with pytest.raises(asyncio.CancelledError if ending == "cancel" else ToolError):
        await job
    assert gone(worker)
    await until(lambda: gone(child))


async def test_a_change_under_way_finishes_before_its_cancelled_call_ends(workers, tmp_path):
    job = asyncio.create_task(workers.run("ann", jobs.change_slowly, tmp_path / "note"))
    await started(tmp_path / "note")
    job.cancel()
    await asyncio.wait([job])
    assert (tmp_path / "note").read_text() == "finished"


async def test_workers_die_with_a_gateway_that_is_killed(tmp_path):
    script = (
        "import asyncio, pathlib, sys; from core.workers.pool import Workers;"
        "from tests.core import worker_jobs;"
        "asyncio.run(Workers().run('ann', worker_jobs.spin, pathlib.Path(sys.argv[1])))"
    )
    with subprocess.Popen([sys.executable, "-c", script, tmp_path / "note"]) as gateway:
        try:
            pids = await started(tmp_path / "note")
        finally:
            gateway.kill()
    await until(lambda: all(map(gone, pids)))


async def test_one_persons_endless_calls_hold_up_nobody_else(workers):
    hogs = [asyncio.create_task(workers.run("ann", signal.pause)) for _ in range(32)]
    await asyncio.sleep(0)
    assert await workers.run("bob", int, "1") == 1
    assert not any(hog.done() for hog in hogs)
    for hog in hogs:
        hog.cancel()
    await asyncio.wait(hogs)


async def test_nor_do_those_of_enough_people_to_fill_every_worker(workers):
    people = range(AT_ONCE // AT_ONCE_FOR_ONE)
    hogs = [asyncio.create_task(workers.run(str(each), signal.pause)) for each in people for _ in range(10)]
    await asyncio.sleep(0)
    assert await workers.run("bob", int, "1") == 1
    assert not any(hog.done() for hog in hogs)
    for hog in hogs:
        hog.cancel()
    await asyncio.wait(hogs)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the score")
async def test_a_machine_out_of_memory_ends_a_worker_before_the_gateway(workers):
    assert await workers.run("ann", Path.read_text, Path("/proc/self/oom_score_adj")) == "1000\n"


async def test_at_the_limit_for_slow_calls_a_newcomer_gets_the_next_worker(monkeypatch):
    monkeypatch.setattr("core.workers.pool.MOST_AT_ONCE", AT_ONCE)
    monkeypatch.setattr("core.workers.pool.SLOW_SECONDS", 0)
    workers = Workers()
    people = range(AT_ONCE // AT_ONCE_FOR_ONE)
    hogs = [asyncio.create_task(workers.run(str(each), signal.pause)) for each in people for _ in range(10)]
    newcomer = asyncio.create_task(workers.run("bob", int, "1"))
    assert not (await asyncio.wait([newcomer], timeout=0.3))[0]
    hogs[0].cancel()
    assert await newcomer == 1
    assert sum(hog.done() for hog in hogs) == 1
    for hog in hogs:
        hog.cancel()
    await asyncio.wait(hogs)
    await workers.close()
