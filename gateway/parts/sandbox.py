"""Builds the way to the workspaces from the settings."""

import tempfile
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from core.host.git_layout import real_path
from core.host.policy import Limits
from core.workspace.fleet import Fleet
from core.workspace.machine import Machine
from core.workspace.routes import child_process
from core.workspace.workspaces import SandboxOptions, WorkspaceOptions
from gateway.parts.machines import clusters_in, route_to
from gateway.settings import Settings, files
from gateway.settings.folders import id_of, resolved


def workspace_options(settings: Settings) -> dict[Path, WorkspaceOptions]:
    return {
        id_of(settings, each).path: WorkspaceOptions(
            read=[path.absolute() for path in each.read],
            write=[
                resolved(settings, each, path) if each.machine else path.absolute() for path in each.write
            ],
            env=each.env,
            hosts=each.hosts,
            network=each.network,
        )
        for each in settings.workspaces.values()
    }


def build_workspaces(
    settings: Settings,
    hidden: Sequence[Path],
    state: Path,
    scope: str,
    listed: Callable[[], Mapping[Path, WorkspaceOptions]],
) -> Fleet:
    """Builds the workspaces from the settings.

    `hidden` names the settings files. No process starts until a workspace is used.
    """
    options = SandboxOptions(
        shown=[path.absolute() for path in (*settings.sandbox_paths, *filter(None, [settings.skills_dir]))],
        hidden=[path.absolute() for path in (settings.data_dir, *hidden)],
        network=settings.sandbox_network,
        fake_ip=settings.fetch_fake_ip,
        limits=Limits(
            memory_mb=settings.sandbox_memory_mb,
            processes=settings.sandbox_processes,
            temp_mb=settings.sandbox_temp_mb,
        ),
    )
    route = partial(
        child_process, real_path(state), scope, sandbox=settings.sandbox, secrets=settings.secrets()
    )
    return Fleet(
        Machine(route),
        options,
        listed,
        state,
        lambda: [name for name, each in settings.machines.items() if not each.kubernetes],
        partial(route_to, settings),
        clusters_in(settings),
    )


@asynccontextmanager
async def trial_workspaces(settings: Settings) -> AsyncIterator[Fleet]:
    """Yields workspaces with a temporary state folder, so that a check leaves nothing in the data folder."""
    with tempfile.TemporaryDirectory(prefix="sidegate-", ignore_cleanup_errors=True) as state:
        workspaces = build_workspaces(
            settings, files(), Path(state), "trial", partial(workspace_options, settings)
        )
        try:
            yield workspaces
        finally:
            await workspaces.close()
