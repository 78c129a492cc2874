"""The four ways to a machine, behind one face."""

import os
from dataclasses import replace
from pathlib import Path

import pytest

from core.host.policy import Command
from core.workspace.far.boxes import VOLUME
from core.workspace.far.containers import ContainerOptions, Containers
from core.workspace.far.pods import KubernetesOptions, Pods
from core.workspace.far.ssh import SshOptions, over_ssh
from core.workspace.machine import Machine
from core.workspace.protocols import WorkspaceId
from core.workspace.routes import child_process
from core.workspace.workspaces import Binding, SandboxOptions, Workspaces
from tests.machines import servers
from tests.machines.isolation import SCRATCH, USER

BOXES = ["kubernetes"] if os.environ.get("MACHINES_ISOLATED") == "kubelet" else ["container"]
WAYS = BOXES if "kubernetes" in BOXES else ["local", "ssh", *BOXES]
SECRET = "gateway-secret-4711"
isolated = pytest.mark.skipif("MACHINES_ISOLATED" not in os.environ, reason="Run `make machines`.")


def boxes_of(way, machine="big", **options):
    if way == "container":
        servers.podman()
        return Containers(ContainerOptions(**{"image": servers.IMAGE, **options}), "test", machine, [SECRET])
    small = {"image": servers.IMAGE, "kubeconfig": servers.cluster(), "requests": {}, "limits": {}}
    return Pods(KubernetesOptions(**small | options), "test", machine, [SECRET])


def route_of(way):
    """Returns the route, and a folder that can be written there."""
    if way == "local":
        return child_process(SCRATCH / "state", "test", sandbox=True, secrets=[SECRET]), SCRATCH / "work"
    if way == "ssh":
        return over_ssh(SshOptions(host="far", config=servers.sshd()), "test"), SCRATCH / USER / "work"
    return boxes_of(way).route("contract"), VOLUME / "work"


class Gateway:
    """This stands for one gateway after another, at work in one folder of a machine."""

    def __init__(self, route, path: Path, identity=""):
        self.route, self.path = route, path
        self._build(route, identity)

    def _build(self, route, identity=""):
        self.machine = Machine(lambda: route, identity)
        self.workspaces = Workspaces(self.machine, SandboxOptions(), dict)

    async def restart(self, command=None, **far):
        await self.machine.close()
        changed = self.route.far and replace(self.route.far, **far)
        self._build(replace(self.route, command=command or self.route.command, far=changed))

    def open(self, **who):
        return self.workspaces.open(Binding(WorkspaceId(self.path), **who))

    async def start(self, text, who=None, **how):
        return await self.open(**who or {}).start(how.pop("key", os.urandom(8).hex()), Command(text, **how))

    async def run(self, text, who=None, **how):
        process = await self.start(text, who, **how)
        await process.wait()
        return printed(process)


def printed(process):
    return "".join(text for _, text in process.output.since(0)).strip()
