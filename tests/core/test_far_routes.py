"""Arriving on a far machine, for which a plain child process stands. `make machines` has the real ones."""

import json
import shutil
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from core.host import loader
from core.host.messages import Setup
from core.workspace.arrival import loading_command, package
from core.workspace.errors import MachineLost
from core.workspace.far.containers import ContainerOptions
from core.workspace.far.pods import KubernetesOptions
from core.workspace.far.report import report_on
from core.workspace.far.ssh import SshOptions
from core.workspace.machine import Machine
from core.workspace.routes import Far, Route

FACTS = {"system": "linux", "python": [3, 11, 0], "missing": [], "state": "/state", "identity": "0" * 32}


@pytest.fixture
def route(tmp_path):
    setup = Setup(Path("~/state"), "test", sandbox=False)
    return Route(loading_command(sys.executable), {"HOME": str(tmp_path), "PATH": "/none"}, setup, far=Far())


async def visit(route, identity=""):
    report = await report_on(machine := Machine(lambda: route, identity), 60)
    await machine.close()
    return report, machine


async def test_the_host_is_sent_once_and_what_is_missing_is_named(route, tmp_path):
    report, first = await visit(route)
    assert (report.reach, report.missing) == ("ready", ("bash", "git", "ripgrep", "bubblewrap"))
    assert (first.facts.state, first.facts.installed) == (tmp_path / "state", False)
    assert (await visit(route, first.facts.identity))[1].facts.installed


async def test_an_upgrade_removes_the_version_that_nothing_uses(route, tmp_path):
    await visit(route)
    shutil.copytree(Path(loader.__file__).parent, tmp_path / "new/core/host")
    (tmp_path / "new/core/__init__.py").touch()
    await visit(replace(route, far=Far(code=(newer := partial(package, tmp_path / "new")))))
    assert [each.name for each in tmp_path.glob("state/sandbox/code/*/")] == [newer().digest]


async def test_a_machine_with_other_state_stays_lost(route):
    report, machine = await visit(route, "1" * 32)
    assert report.reach == "lost" and machine.lost
    with pytest.raises(MachineLost):
        await (machine := Machine(lambda: route, "1" * 32)).problem()
    assert await machine.attach("job") is None and await machine.commands() == []
    await machine.close()


@pytest.mark.parametrize(
    ("greeting", "cause"),
    [
        (repr("noise\n") + " * 20_000", "printed too much"),
        (repr("x") + " * 200_000", "makes no sense"),
        (repr(loader.MARK + "[" * 4000), "makes no sense"),
        (repr(loader.MARK + json.dumps(FACTS | {"missing": ["x"] * 2000})), "too large"),
        (repr(loader.MARK + json.dumps(FACTS | {"state": "relative"})), "makes no sense"),
        (repr(loader.MARK + json.dumps(FACTS | {"python": [3, 9, 2]})), "has Python 3.9. Install 3.11"),
    ],
    ids=range(6),
)
async def test_a_bad_greeting_is_refused(route, greeting, cause):
    program = f"import sys; print({greeting}, flush=True); sys.stdin.read()"
    report, _ = await visit(replace(route, command=[sys.executable, "-I", "-S", "-c", program]))
    assert report.reach != "ready" and cause in report.cause


@pytest.mark.parametrize(
    "make",
    [
        partial(SshOptions, host="-v"),
        partial(SshOptions, host="big -p 22"),
        partial(SshOptions, host="big", state="state"),
        partial(ContainerOptions, image="--privileged"),
        partial(ContainerOptions, image="a", folders=[Path("/a,b")]),
        partial(ContainerOptions, image="a", cpus=0),
        partial(KubernetesOptions, image="a", namespace="My Work"),
    ],
)
def test_bad_options_are_refused(make):
    with pytest.raises(ValueError):
        make()
