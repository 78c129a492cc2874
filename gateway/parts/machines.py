"""Builds the routes to other machines from the settings."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Literal

from core.host.messages import Setup
from core.workspace.errors import Unusable
from core.workspace.far.containers import ContainerOptions, Containers
from core.workspace.far.ssh import SshOptions, over_ssh
from core.workspace.routes import Far, Route
from gateway.settings import Settings
from gateway.settings.folders import resolved

_ENGINES: tuple[Literal["podman", "docker"], ...] = ("podman", "docker")


def installed_engine() -> Literal["podman", "docker"] | None:
    return next(filter(shutil.which, _ENGINES), None)


def route_to(settings: Settings, name: str, identity: str) -> Route:
    """Returns the route to a machine.

    Gateways that share an account or an engine have different identities, and so share nothing.
    """
    if not (entry := settings.machines.get(name)):
        return _nowhere(name)
    if entry.ssh:
        options = SshOptions(host=entry.ssh, config=entry.ssh_config, python=entry.python)
        route = over_ssh(replace(options, state=f"{options.state}/{identity}-{name}"), identity)
    else:
        route = containers_of(settings, name, identity).route("")
    return replace(route, setup=replace(route.setup, sandbox=settings.sandbox))


def containers_of(settings: Settings, name: str, identity: str) -> Containers:
    entry = settings.machines[name]
    inside = [each for each in settings.workspaces.values() if each.machine == name]
    options = ContainerOptions(
        image=entry.container or "",
        engine=entry.engine or installed_engine() or "podman",
        folders=sorted({resolved(settings, each, p) for each in inside for p in (each.path, *each.write)}),
        cpus=entry.cpus,
        memory_mb=entry.memory_mb,
        python=entry.python,
    )
    return Containers(options, identity, name, settings.secrets())


def _nowhere(name: str) -> Route:
    """Returns a route that always refuses, since a task or a checkpoint can outlast its machine's entry."""

    async def refuse() -> None:
        raise Unusable(f"The settings no longer have [machines.{name}]. Put it back.")

    return Route([], {}, Setup(Path("/"), "", sandbox=True), far=Far(prepare=refuse))
