"""Commands in the sandbox, in the foreground and as jobs."""

import pytest

from core.engine.jobs import MAX_RUNNING
from tests.core.engine.driving import (
    Latch,
    bash,
    calling,
    fifo,
    need_sandbox,
    reboot,
    results,
    say,
    screen,
    steps,
    use,
)
from tests.fakes.model import Say
from tests.rig import OWNER, USER

SLOW = "exec 3> alive; echo >&3; sleep 90; touch late"


@pytest.fixture(autouse=True)
async def sandbox():
    await need_sandbox()


def job(command):
    return bash(command, run_in_background=True)


async def test_a_command_runs_unasked_and_sees_only_its_own_workspace(rig):
    (rig.workspace(USER) / "theirs").write_text("private")
    (rig.workspace() / "sub").mkdir()
    await rig.start()
    command = f"pwd; ls {rig.data} {rig.data}/workspaces; exit 3"
    result = await use(rig, bash(command, workdir="sub"))
    assert result.startswith(f"{rig.workspace()}/sub\n")
    assert result.endswith("[exit code 3]")
    assert "sidegate.db" not in result and rig.workspace(USER).name not in result
    assert screen(rig) == ["done"]


async def test_stop_ends_a_sleeping_command_before_it_writes(rig):
    rig.model.script = steps(bash(SLOW))
    await rig.start()
    async with fifo(rig.workspace() / "alive") as alive:
        await say(rig, "go")
        await alive.readline()
        assert (await rig.reply("/stop")).text == "Stopped."
        assert await alive.read() == b""
    assert not (rig.workspace() / "late").exists()
    assert await use(rig, bash("echo fine")) == "fine\n\n[exit code 0]"


async def test_a_command_that_times_out_is_ended_and_its_output_kept(rig):
    rig.model.script = steps(bash(f"echo so far; {SLOW}", timeoutMs=5000))
    await rig.start()
    async with fifo(rig.workspace() / "alive") as alive:
        await say(rig, "go")
        await alive.readline()
        await rig.pass_time(5)
        assert await alive.read() == b""
    assert results(rig.model.requests[-1])[0].startswith("so far\n\n[Timed out after 5 s")


async def test_a_command_that_prints_without_end_is_stopped(rig):
    await rig.start()
    result = await use(rig, bash("yes"))
    assert "it printed over" in result
    assert len(result) < 50_000


async def test_a_jobs_end_wakes_its_own_agent_in_its_own_place(rig):
    group = rig.chat.group()
    latch = Latch(workspace := rig.workspace(place=group))
    (workspace / "key").write_text(rig.model.key)
    await rig.start()
    await use(rig, job("read < latch; cat key; exit 2"), place=group)
    await rig.ask("/new", place=group)
    await rig.ask("hello", USER)
    await latch.release()
    woken = await rig.chat.shown(group, "ended with exit code 2")
    assert woken.text.startswith("From “go”") and woken.text.endswith("[redacted]")
    assert rig.model.key not in rig.model.requests[-1].text
    assert screen(rig, rig.chat.dm(USER)) == ["echo: hello"]
    assert (await rig.reply("/jobs", place=group)).text == "This conversation has no jobs."
    await rig.ask("/sessions 1", place=group)
    assert (await rig.reply("/jobs", place=group)).text == "Job 1 (a command): ended with exit code 2"


async def test_a_job_that_the_agent_waits_for_is_reported_once(rig):
    latch = Latch(rig.workspace())
    waiting = calling("job_output", job_id="1", wait=True, timeout_ms=1)
    rig.model.script = steps(job("read < latch; echo result"), waiting, "done")
    await rig.start()
    await say(rig, "go")
    await rig.clock.armed(within=0.002)
    await latch.release()
    await rig.settle()
    assert rig.model.requests[-1].last == "Job 1 (a command): finished, exit code 0\nresult\n"
    assert len(rig.model.requests) == 3


async def test_a_side_chat_reads_a_job_without_using_it_up_and_strangers_to_it_cannot(rig):
    read = calling("job_output", job_id=1)
    await rig.start()
    async with fifo(rig.workspace() / "alive") as alive:
        await use(rig, job(f"echo progress; {SLOW}"))
        await alive.readline()
        assert "progress" in await use(rig, read, "/side how far?")
        assert "progress" in await use(rig, read)
        assert "no new output" in await use(rig, read)
        assert "no job 1" in await use(rig, read, person=USER)
        assert "killed" in await use(rig, calling("job_kill", job_id=1))
        assert await alive.read() == b""


async def test_only_equal_rights_end_a_job_and_stop_wakes_nobody(rig):
    group = rig.chat.group()
    await rig.start()
    async with fifo(rig.workspace(place=group) / "alive") as alive:
        await use(rig, job(SLOW), place=group)
        await alive.readline()
        assert "more rights" in await use(rig, calling("job_kill", job_id=1), person=USER, place=group)
        assert "more rights" in (await rig.reply("/stop", USER, group)).text
        assert (await rig.reply("/stop", OWNER, group)).text == "Stopped."
        assert await alive.read() == b""
    assert await use(rig, calling("job_list"), place=group) == "Job 1 (a command): killed"
    assert "ended with exit code" not in rig.model.requests[-1].text


async def test_a_job_lost_in_a_reboot_is_reported_once_to_person_and_agent(rig):
    await rig.start()
    await use(rig, job("sleep 90"))
    for _ in range(2):
        await reboot(rig)
        await rig.chat.shown(rig.chat.dm(OWNER), "echo: [Job 1")
        await rig.settle()
    _, notice, woken = screen(rig)
    assert notice == "Job 1 (a command) was lost: something ended it from outside, such as a reboot."
    assert woken.startswith("echo: [Job 1 (a command) was lost")


async def test_jobs_are_limited_even_when_started_at_once(rig):
    rig.model.script = steps(Say(calls=job("sleep 90").calls * (MAX_RUNNING + 1)))
    await rig.start()
    await rig.ask("go")
    assert sum("the limit" in each for each in results(rig.model.requests[-1])) == 1
    assert (await rig.reply("/jobs")).text.count("running") == MAX_RUNNING
