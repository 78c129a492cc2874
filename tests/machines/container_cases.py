"""Containers and their images: one that is rebuilt or lacks a program, and Docker's profile."""

import asyncio
import re
from dataclasses import replace

import pytest

from core.workspace.far.boxes import VOLUME
from core.workspace.far.containers import SECCOMP, Containers
from tests.hosts import until
from tests.machines import servers
from tests.machines.isolation import SCRATCH, run
from tests.machines.life_cases import report_of
from tests.machines.ways import Gateway, boxes_of, isolated

pytestmark = [isolated, pytest.mark.timeout(400)]


def build(tag, line):
    servers.podman()
    run("podman", "build", "--pull-never", f"--tag={tag}", "-", input=f"FROM {servers.IMAGE}\nRUN {line}\n")


async def test_a_rebuilt_image_is_taken_up_once_nothing_runs_and_the_files_stay():
    build("rebuilt", "echo one > /usr/version")
    route = (boxes := boxes_of("container", "rebuilt", image="rebuilt")).route("")
    far = replace(route.far, heartbeat=1, is_stale=lambda: boxes.is_stale(""))
    gateway = Gateway(replace(route, far=far), VOLUME / "work")
    job = await gateway.start("cp /usr/version kept; until [ -e go ]; do sleep 0.1; done", lease=300)
    assert not await boxes.is_stale("")
    await asyncio.to_thread(build, "rebuilt", "echo two > /usr/version")
    await asyncio.sleep(4)  # The connection looks meanwhile, and must spare the job.
    assert await gateway.run("cat /usr/version; touch go") == "one" and await job.wait() == 0
    await until(lambda: not gateway.machine.connected)
    assert await gateway.run("cat kept /usr/version") == "one\ntwo"
    await gateway.machine.close()


async def test_an_image_without_bubblewrap_gets_a_command_that_mends_it():
    # With no network here, a script stands for the package manager.
    installer = "printf '#!/bin/sh\\n[ $1 = update ] || cp /usr/spare /usr/bin/$(echo $3 | sed s/ubble//)\\n'"
    build("bare", f"mv /usr/bin/bwrap /usr/spare && {installer} > /usr/bin/apt-get")
    report = await report_of(boxes_of("container", "bare", image="bare").route(""))
    assert report.reach == "unusable" and "The image bare lacks bubblewrap" in report.cause
    run("sh", "-c", re.search("`(.*)`", report.cause)[1])
    report = await report_of(boxes_of("container", "bare", image="sidegate-workspace").route(""))
    assert (report.reach, report.missing, report.no_sandbox) == ("ready", (), None), report


@pytest.mark.parametrize(
    ("options", "advice"),
    [({"image": "localhost/absent"}, "There is no image"), ({"python": "python2.1"}, "has no python2.1")],
)
async def test_an_image_that_cannot_serve_is_not_waited_for(options, advice):
    report = await report_of(boxes_of("container", "unfit", **options).route(""))
    assert report.reach == "unusable" and advice in report.cause, report


async def test_bubblewrap_works_under_the_seccomp_profile_for_docker(monkeypatch):
    """Podman reads the same format."""
    (profile := SCRATCH / "seccomp.json").write_bytes(SECCOMP.read_bytes())
    usual, option = Containers.creation, f"--security-opt=seccomp={profile}"
    monkeypatch.setattr(Containers, "creation", lambda *given: ["create", option, *usual(*given)[1:]])
    gateway = Gateway(boxes_of("container", "seccomp").route(""), VOLUME / "work")
    assert (
        await gateway.run("echo $HOME; git init -q && git status -sb")
        == "/sandbox/home\n## No commits yet on master"
    )
    await gateway.machine.close()
