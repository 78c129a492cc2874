"""Other machines, behind a stand-in for `ssh` that runs the far command here with a home of its own."""

import json
import shutil
import sys
from functools import partial

import pytest
from pydantic import ValidationError

from core.workspace.machine import Machine
from gateway.app.gateway import Gateway
from gateway.settings import Settings
from tests.agents import outside
from tests.fakes.model import Say, call
from tests.gateway.features.looking import screen
from tests.hosts import end_commands, sandbox_problem
from tests.machines import stand_in
from tests.machines.chats import *  # noqa: F403
from tests.machines.chats import Far, make_shop
from tests.machines.kept import *  # noqa: F403
from tests.machines.kept import COMMIT
from tests.machines.reach import *  # noqa: F403
from tests.stories.test_desk import terminal
from tests.stories.test_long_job import bash, git

__all__ = ["terminal"]


@pytest.fixture
async def far(rig, tmp_path, monkeypatch):
    if sandbox_problem() or not shutil.which("git"):
        pytest.skip("there is no sandbox, or no git")
    (home := tmp_path / "far").mkdir()
    real = f'for last; do :; done; HOME={home} exec sh -c "$last"'
    entry = {"ssh": "big", "python": sys._base_executable}
    yield await Far.begin(rig, monkeypatch, tmp_path, "ssh", real, entry, make_shop(tmp_path / "shop"), home)
    for state in home.glob(".local/state/sidegate-host/*"):
        end_commands(state)


async def test_a_machine_that_lost_its_state_is_begun_afresh(rig, far):
    await far.bash("sleep 600", files=[("n.txt", b"fig")], run_in_background=True)
    far.cut()
    (state,) = far.states.glob(".local/state/sidegate-host/*")
    end_commands(state)
    state.rename(far.states / "gone")
    far.mend()
    await outside.shown(rig, "was lost")
    await rig.settle()
    assert "fig" in await far.bash("cat uploads/n.txt")


async def test_a_step_that_writes_waits_for_no_other_request(rig, far, monkeypatch):
    """Each snapshot after a write is held until the model has the result, and serves the next write too."""
    await far.use("write", file_path="first.txt", content="x")
    asked, ask, heard = [], Machine._ask, len(rig.model.requests)

    async def noting(machine, request, *rest):
        name, writes = getattr(request, "operation", repr(request)).rpartition(":")[2], asked.count("write")
        asked.append(name)
        if name == "take" and writes:
            await outside.until(lambda: len(rig.model.requests) > heard + writes)
        return await ask(machine, request, *rest)

    monkeypatch.setattr(Machine, "_ask", noting)
    rig.wanted += [call("write", file_path=f"{number}.txt", content="x") for number in range(3)]
    await rig.ask("go")
    steps = " ".join(asked).split("write")[1:-1]
    assert len(steps) == 2 and all(each.split() in ([], ["take"]) for each in steps), asked


async def test_the_gateways_settings_are_hidden_in_a_folder_that_the_machine_shares(rig, far, monkeypatch):
    (secret := far.shop / ".env").write_text("TOKEN=quince\n")
    monkeypatch.setattr("tests.rig.Gateway", partial(Gateway, hidden=[secret]))
    await rig.start()
    printed = await far.bash("cat a.txt .env; echo changed > .env")
    assert "one" in printed and "quince" not in printed + await far.use("read", file_path=".env")
    assert secret.read_text() == "TOKEN=quince\n"


async def test_an_unknown_host_key_ends_the_turn_with_the_next_step(rig, far):
    (far.switch.parent / "bin/ssh").write_text(
        "#!/bin/sh\necho Host key verification failed. >&2; exit 255\n"
    )
    await rig.start()
    assert "run `ssh big` once" in screen(await rig.ask("hi")).replace("\\", "")


async def test_checkout_takes_commits_both_ways(start, model, telegram, terminal, tmp_path):
    if sandbox_problem():
        pytest.skip("there is no sandbox")
    git(tmp_path, "clone", "-q", shop := make_shop(tmp_path / "shop"), own := tmp_path / "own")
    (gateway := await start(telegram)).env |= {
        "PATH": stand_in.install(tmp_path / "far"),
        "SIDEGATE_MACHINES": json.dumps({"big": stand_in.entry("big")}),
        "SIDEGATE_WORKSPACES": json.dumps({"shop": {"path": str(shop), "machine": "big"}}),
    }
    await gateway.restart()
    work = Say(calls=[bash(f"echo theirs > b.txt; {COMMIT} Theirs", "Work")])
    model.script = lambda request: "Done." if request.messages[-1]["role"] == "tool" else work
    assert await (desk := terminal(gateway, own)).run("attach", typed="/workspace shop\n/task add b\n") == 0
    assert await desk.run("checkout") == 0, desk.err
    assert (own / "b.txt").read_text() == "theirs\n"
    (own / "b.txt").write_text("mine\n")
    git(own, "commit", "-qam", "Mine")
    assert await desk.run("checkout") == 0, desk.err
    (folder,) = tmp_path.glob("far/big/.local/state/*/*/workspaces/tasks/*")
    assert (folder / "b.txt").read_text() == "mine\n"


@pytest.mark.parametrize(
    ("machines", "cause"),
    [
        ({}, "there is no"),
        ({"big": {}}, "either ssh or container"),
        ({"big": {"ssh": "-v"}}, "one word"),
        ({"big": {"ssh": "big", "cpus": 2}}, "no meaning"),
        ({"big": {"ssh": "big"}, "a/b": {"ssh": "big"}}, "one short word"),
    ],
)
def test_wrong_settings_name_their_cause(machines, cause):
    with pytest.raises(ValidationError, match=cause):
        Settings(machines=machines, workspaces={"shop": {"path": "/srv/shop", "machine": "big"}})
