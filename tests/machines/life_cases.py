"""How machines come and go: logins over SSH, and the lives of containers and pods."""

import asyncio
import json
import os

import pytest

from core.workspace.errors import MachineLost
from core.workspace.far.boxes import VOLUME
from core.workspace.far.report import report_on
from core.workspace.far.ssh import SshOptions, over_ssh
from core.workspace.machine import Machine
from core.workspace.protocols import CommandLost, Unreachable
from tests.machines import servers
from tests.machines.isolation import SCRATCH, UID, run
from tests.machines.ways import BOXES, Gateway, boxes_of, isolated

pytestmark = [isolated, pytest.mark.timeout(400)]
in_cluster = pytest.mark.skipif("kubernetes" not in BOXES, reason="This needs the kubelet's run.")
plain = pytest.mark.skipif("kubernetes" in BOXES, reason="This can't share a run with the kubelet.")


async def report_of(route):
    report = await report_on(machine := Machine(lambda: route), 300)
    await machine.close()
    return report


@plain
@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"host": "unknown"}, "is unknown, so Sidegate did not connect. As the user"),
        ({"host": "changed"}, "has changed"),
        ({"host": "locked"}, "refused the login"),
        ({"host": "far", "python": "python2.1"}, "has no python2.1"),
    ],
)
async def test_a_login_that_fails_names_the_next_step(options, advice):
    known = (config := servers.sshd()).with_name("known").read_text()
    report = await report_of(over_ssh(SshOptions(config=config, **options), "test"))
    assert report.reach == "unusable" and advice in report.cause
    assert config.with_name("known").read_text() == known


@pytest.mark.parametrize("way", BOXES)
async def test_a_box_is_made_found_lost_and_swept(way):
    boxes, others = boxes_of(way, "life"), boxes_of(way, "another")
    assert await boxes.state("a") == "gone"
    first = Gateway(boxes.route("a"), VOLUME / "work")
    await first.run("echo kept > file")
    await first.start("sleep 600", lease=300, key="job")
    identity = first.machine.facts.identity
    await first.machine.close()

    second = Gateway(boxes_of(way, "life").route("a"), VOLUME / "work", identity)
    assert await second.run("cat file") == "kept" and second.machine.facts.installed
    outside = await second.run("id -u; grep CapBnd /proc/self/status; ls /var/run/secrets/*", where="outside")
    assert outside.split()[0] != "0" and outside.split()[2] == "0" * 16 and "No such file" in outside
    job = await second.machine.attach("job")
    assert await others.sweep(list) == await boxes.sweep(lambda: ["a"]) == []
    assert await boxes.state("a") == "running"

    await boxes.remove("a")
    with pytest.raises(CommandLost):
        await job.wait()
    with pytest.raises(MachineLost):
        await second.run("cat file")
    assert second.machine.lost and await second.machine.commands() == []
    await second.machine.close()

    third = Gateway(boxes.route("a"), VOLUME / "work")
    assert await third.run("ls; echo new") == "new"
    await third.machine.close()
    assert await boxes.sweep(list) == [boxes.name("a")]
    while await boxes.state("a") != "gone":
        await asyncio.sleep(1)


@plain
async def test_a_container_keeps_its_files_through_a_stop_and_new_options():
    (folder := SCRATCH / "project").mkdir()
    os.chown(folder, UID, UID)
    boxes = boxes_of("container", "stops")
    gateway = Gateway(boxes.route(""), VOLUME / "work")
    await gateway.start("echo kept > file; sleep 600", lease=300, key="job")
    await gateway.run("until [ -s file ]; do sleep 0.1; done")
    identity = gateway.machine.facts.identity
    await gateway.machine.close()
    run("podman", "stop", boxes.name(""))
    assert await boxes.state("") == "stopped"
    for each in (boxes, boxes_of("container", "stops", folders=[folder])):
        gateway = Gateway(each.route(""), VOLUME / "work", identity)
        assert await gateway.run("cat file") == "kept"
        with pytest.raises(CommandLost):
            await (await gateway.machine.attach("job")).wait()
        await gateway.machine.close()
    gateway = Gateway(each.route(""), folder)
    await gateway.run("touch made")
    await gateway.machine.close()
    assert (folder / "made").stat().st_uid == UID


@in_cluster
async def test_a_cluster_out_of_reach_is_no_loss(closed_port):
    servers.cluster()
    boxes = boxes_of("kubernetes", kubeconfig=servers.kubeconfig("away", "none", closed_port))
    with pytest.raises(Unreachable, match="refused"):
        await boxes.state("a")
    assert (await report_of(boxes.route("a"))).reach == "unreachable"


@in_cluster
async def test_the_cluster_accepts_what_is_shipped_and_every_option():
    boxes = boxes_of("kubernetes", volume="work", limits={"memory": "1Gi"}, node_selector={"pool": "big"})
    servers.admin("apply", "--dry-run=server", f"--filename={servers.DEPLOY}/kubernetes")
    dry = ["create", "--dry-run=server", "--filename=-", "--output=json"]
    made = servers.admin(*dry, "--namespace=sidegate-work", input=json.dumps(boxes.manifest("a")))
    assert [each["name"] for each in json.loads(made)["spec"]["volumes"]] == ["work", "tmp"]
    with pytest.raises(AssertionError, match="forbidden"):
        run("kubectl", f"--kubeconfig={servers.cluster()}", "get", "secrets", "--namespace=sidegate")


@in_cluster
async def test_a_pod_that_cannot_start_says_why():
    report = await report_of(boxes_of("kubernetes", "broken", image="No::Image").route("a"))
    assert report.reach == "unusable" and "InvalidImageName" in report.cause
