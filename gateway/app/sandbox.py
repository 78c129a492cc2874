"""Builds the sandbox from the settings."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from core.files.git_layout import real_path
from core.shell.options import SandboxLimits, WorkspaceOptions
from core.shell.planner import ListedWorkspaces
from core.shell.sandbox import Sandbox
from gateway.settings import Settings

# Backups carry only the folders that they name, and so leave out the caches in this one.
_STORE = "sandbox"


def workspace_options(settings: Settings) -> dict[Path, WorkspaceOptions]:
    return {
        real_path(each.path): WorkspaceOptions(
            read=each.read, write=each.write, env=each.env, network=each.network
        )
        for each in settings.workspaces.values()
    }


def build_sandbox(
    settings: Settings,
    hidden: Sequence[Path],
    *,
    workspaces: ListedWorkspaces | None = None,
    lasting: bool = True,
) -> Sandbox:
    """`hidden` names the settings files. Workspaces are looked up anew for each command."""
    return Sandbox(
        enabled=settings.sandbox,
        readable=[*settings.sandbox_paths, *filter(None, [settings.skills_dir])],
        hidden=[settings.data_dir, *hidden],
        store=settings.data_dir / _STORE if lasting else None,
        workspaces=workspaces or partial(workspace_options, settings),
        network=settings.sandbox_network,
        limits=SandboxLimits(
            memory_mb=settings.sandbox_memory_mb,
            processes=settings.sandbox_processes,
            temp_mb=settings.sandbox_temp_mb,
        ),
        secrets=settings.secrets(),
    )
