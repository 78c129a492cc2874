"""Commands outlive the gateway that started them."""

import asyncio

import pytest

from core.workspace.machine import Machine
from tests.core.engine.driving import Latch, bash, crash, fifo, need_sandbox, results, say, steps, use
from tests.hosts import end_commands, records, until
from tests.rig import USER

WORK = "echo ran >> log; echo one; echo >began; read < latch; echo two; exit 3"
HOLD = "exec 3>alive; echo >&3; sleep 600"


@pytest.fixture(autouse=True)
async def started(rig):
    await need_sandbox()
    await rig.start()


def told(rig, words):
    heard = [str(each["content"]) for each in rig.model.requests[-1].messages if each["role"] == "user"]
    return [each for each in heard if words in each]


async def test_a_plain_turn_starts_no_host(rig):
    await rig.ask("hi")
    await rig.start()
    await rig.ask("hi")
    assert not rig.gateway.assembly.base.workspaces.machine._connecting


@pytest.mark.parametrize("ends", ["meanwhile", "afterwards"])
async def test_a_jobs_end_wakes_the_agent_once_with_all_its_output(rig, ends):
    latch = Latch(rig.workspace())
    await use(rig, bash(WORK, run_in_background=True))
    await rig.stop()
    if ends == "meanwhile":
        await latch.release()
        await until(lambda: any(rig.data.rglob("outcome")))
    await rig.start()
    if ends == "afterwards":
        await crash(rig)
        await latch.release()
    await until(lambda: not records(rig.data))
    await rig.settle()
    await crash(rig)
    await rig.ask("and?")
    (news,) = told(rig, "ended with exit code 3")
    assert "one\ntwo" in news and (rig.workspace() / "log").read_text() == "ran\n"


async def test_a_command_under_way_is_rejoined(rig):
    latch, rig.model.script = Latch(rig.workspace()), steps(bash(WORK), "done")
    await say(rig, "go")
    await until((rig.workspace() / "began").exists)
    await crash(rig)
    await latch.release()
    await rig.settle()
    assert results(rig.model.requests[-1]) == ["one\ntwo\n\n[exit code 3]"]
    assert (rig.workspace() / "log").read_text() == "ran\n"
    await until(lambda: not records(rig.data))


@pytest.mark.parametrize("background", [True, False])
@pytest.mark.parametrize("act", ["stop", "erase"])
async def test_a_kill_that_a_crash_cut_short_still_happens(rig, act, background):
    async with fifo(rig.workspace() / "alive") as alive:
        rig.model.script = steps(bash(HOLD, run_in_background=background), "done")
        await say(rig, "go")
        await alive.readline()
        engine = rig.gateway.assembly.parts.engine
        await until(
            lambda: engine.jobs._running and all(each.process for each in engine.jobs._running.values())
        )
        engine.workspaces.machine.leave()  # Nothing reaches the command from here on.
        await rig.read(
            lambda tx: engine.stop(tx, 1) if act == "stop" else engine.erase(tx, tx.conversations[1])
        )
        await rig.stop()
        assert records(rig.data)
        await rig.start()
        assert await alive.read() == b""
    await until(lambda: not records(rig.data))


async def test_a_job_ends_if_its_person_has_lost_their_rights_meanwhile(rig):
    async with fifo(rig.workspace(USER) / "alive") as alive:
        await use(rig, bash(HOLD, run_in_background=True), person=USER)
        await alive.readline()
        await rig.start(users=[])
        assert await alive.read() == b""


async def test_a_job_that_its_machine_no_longer_knows_is_lost(rig):
    await use(rig, bash("sleep 600", run_in_background=True))
    await rig.stop()
    end_commands(rig.data)
    await rig.start()
    await until(lambda: told(rig, "was lost"))
    assert [each.state for each in await rig.read(lambda tx: tx.jobs.of(1))] == ["lost"]


async def test_a_job_that_cannot_start_leaves_no_row(rig):
    assert "not a folder" in await use(rig, bash("true", workdir="missing", run_in_background=True))
    assert await rig.read(lambda tx: tx.jobs.of(1)) == []


async def test_a_workspaces_hosts_need_no_approval(rig, tmp_path):
    (folder := tmp_path / "shop").mkdir()
    await rig.start(workspaces={"shop": {"path": folder, "hosts": [f"127.0.0.1:{rig.web.port}"]}})
    await rig.ask("/workspace shop")
    assert await use(rig, bash(f"exec 3<>/dev/tcp/127.0.0.1/{rig.web.port}")) == "[exit code 0]"


async def test_a_job_that_a_crash_kept_from_starting_is_not_called_lost(rig, monkeypatch):
    async def hang(*_):
        reached.set()
        await asyncio.Event().wait()

    reached, rig.model.script = asyncio.Event(), steps(bash("touch ran", run_in_background=True), "done")
    with monkeypatch.context() as patch:
        patch.setattr(Machine, "start", hang)
        await say(rig, "go")
        await reached.wait()
    await crash(rig)
    await rig.settle()
    assert "Outcome unknown" in results(rig.model.requests[-1])[0] and not told(rig, "was lost")
    assert await rig.read(lambda tx: tx.jobs.of(1)) == [] and not (rig.workspace() / "ran").exists()
