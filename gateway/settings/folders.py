"""Names a listed workspace as the gateway stores and compares it."""

import os
from pathlib import Path

from core.workspace.protocols import LOCAL, WorkspaceId
from gateway.settings.schema import Settings
from gateway.settings.sections.agent import WorkspaceEntry


def id_of(settings: Settings, entry: WorkspaceEntry) -> WorkspaceId:
    """Returns a workspace's id. One whose commands run in pods is a folder of the gateway's machine."""
    machine = LOCAL if is_in_pods(settings, entry) else entry.machine or LOCAL
    return WorkspaceId.on(machine, resolved(settings, entry, entry.path))


def is_in_pods(settings: Settings, entry: WorkspaceEntry) -> bool:
    return bool((machine := settings.machines.get(entry.machine or "")) and machine.kubernetes)


def resolved(settings: Settings, entry: WorkspaceEntry, path: Path) -> Path:
    """Resolves a path's links, unless it is on another machine, of whose links this one knows nothing."""
    return path if settings.is_over_ssh(entry) else Path(os.path.realpath(path))
