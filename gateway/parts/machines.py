"""Builds the routes to other machines from the settings."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Literal

from core.host.messages import Setup
from core.workspace.errors import Unusable
from core.workspace.far.containers import ContainerOptions, Containers
from core.workspace.far.placing import Clusters
from core.workspace.far.pods import KubernetesOptions, Pods
from core.workspace.far.ssh import SshOptions, over_ssh
from core.workspace.routes import Far, Route
from gateway.settings import Settings
from gateway.settings.folders import id_of, is_in_pods, resolved

_ENGINES: tuple[Literal["podman", "docker"], ...] = ("podman", "docker")


def installed_engine() -> Literal["podman", "docker"] | None:
    return next(filter(shutil.which, _ENGINES), None)


def route_to(settings: Settings, name: str, identity: str) -> Route:
    """Returns the route to a machine.

    Gateways that share an account or an engine have different identities, and so share nothing.
    """
    if not (entry := settings.machines.get(name)) or entry.kubernetes:
        return _nowhere(name)
    if entry.ssh:
        options = SshOptions(host=entry.ssh, config=entry.ssh_config, python=entry.python)
        route = over_ssh(replace(options, state=f"{options.state}/{identity}-{name}"), identity)
    else:
        route = containers_of(settings, name, identity).route("")

    async def is_stale() -> bool:
        if settings.machines.get(name) != entry:
            return True
        return bool(entry.container) and await containers_of(settings, name, identity).is_stale("")

    setup = replace(route.setup, sandbox=settings.sandbox)
    return replace(route, setup=setup, far=route.far and replace(route.far, is_stale=is_stale))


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


def clusters_in(settings: Settings) -> Clusters:
    def of_folder(folder: Path) -> str:
        inside = (each for each in settings.workspaces.values() if is_in_pods(settings, each))
        return next((each.machine or "" for each in inside if id_of(settings, each).path == folder), "")

    def pods(name: str, identity: str) -> Pods:
        if not ((machine := settings.machines.get(name)) and (entry := machine.kubernetes)):
            raise Unusable(f"The settings no longer have [machines.{name}.kubernetes]. Put it back.")
        given = entry.model_dump(exclude={"resources", "idle_minutes"}, exclude_none=True)
        options = KubernetesOptions(
            **given, **entry.resources.model_dump(), python=machine.python, sandbox=settings.sandbox
        )
        return Pods(options, identity, name, settings.secrets())

    return Clusters(
        lambda: [name for name, each in settings.machines.items() if each.kubernetes], of_folder, pods
    )


def _nowhere(name: str) -> Route:
    """Returns a route that always refuses, since a task or a checkpoint can outlast its machine's entry."""

    async def refuse() -> None:
        raise Unusable(f"The settings no longer have [machines.{name}]. Put it back.")

    return Route([], {}, Setup(Path("/"), "", sandbox=True), far=Far(prepare=refuse))
