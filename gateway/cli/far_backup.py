"""Fetches the open tasks of other machines into a backup. It needs no running gateway, and disturbs none."""

import asyncio
import shutil
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from core.git import saved_tasks
from core.host.repositories.saving import PARCELS
from core.store import archive
from core.store.archive import FarTask
from core.support.errors import ToolError
from core.workspace.far.workspaces import FarWorkspaces, Surroundings
from core.workspace.protocols import WorkspaceId
from core.workspace.routes import Route
from gateway.parts.machines import containers_of, route_to
from gateway.parts.sandbox import trial_workspaces, workspace_options
from gateway.settings import Settings


def fetch_tasks(settings: Settings, database: Path, top: Path, stamp: str) -> list[str]:
    """Saves this database's tasks under `top`, and returns a note on each that is not saved whole."""
    identity, tasks = archive.far_tasks(database)
    notes: list[str] = []
    for machine in sorted({_machine(each) for each in tasks}):
        print(f"Fetching the tasks on {machine}", file=sys.stderr)
        folder = top / saved_tasks.SAVED / identity
        targets = {each: folder / f"{each.name}@{stamp}" for each in tasks if _machine(each) == machine}
        notes += asyncio.run(_fetch(settings, machine, identity, targets))
    return notes


async def _fetch(settings: Settings, machine: str, identity: str, targets: dict[FarTask, Path]) -> list[str]:
    async with trial_workspaces(settings) as near:
        listed, route = partial(workspace_options, settings), partial(_as_a_guest, settings, identity)
        around = Surroundings(near, listed, settings.data_dir, route, partial(asyncio.sleep, 0))
        far = FarWorkspaces(machine, around)
        try:
            await far.reach()
            return [note for task, target in targets.items() for note in await _save(far, task, target)]
        except ToolError as error:
            return [f"The tasks on {machine} were left out: {error}"]
        finally:
            await far.close()


async def _save(far: FarWorkspaces, task: FarTask, target: Path) -> list[str]:
    folder = far.open_with(WorkspaceId.of_task(far.name, task.name), [PARCELS])
    try:
        repository = far.open_with(WorkspaceId(Path(task.repository)), ())
        unread = await saved_tasks.save(folder, repository, task.base, target)
    except ToolError as error:
        shutil.rmtree(target, ignore_errors=True)
        return [f"The task {task.name} on {far.name} was left out: {error}"]
    return [f"{each[:200]!r} of the task {task.name} was left out: it could not be read" for each in unread]


def _as_a_guest(settings: Settings, identity: str, name: str) -> Route:
    """Returns a route that never replaces a running container, since a gateway may have jobs in it."""
    route = route_to(settings, name, identity)
    if not (route.far and (usual := route.far.prepare)):
        return route

    async def prepare() -> None:
        is_container = name in settings.machines and settings.machines[name].container
        if not is_container or await containers_of(settings, name, identity).state("") != "running":
            await usual()

    return replace(route, far=replace(route.far, prepare=prepare, is_stale=None))


def _machine(task: FarTask) -> str:
    return WorkspaceId(Path(task.repository)).machine
