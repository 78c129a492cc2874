"""Names a listed workspace as the gateway stores and compares it."""

import os
from pathlib import Path

from core.workspace.protocols import LOCAL, WorkspaceId
from gateway.settings.schema import Settings
from gateway.settings.sections.agent import WorkspaceEntry


def id_of(settings: Settings, entry: WorkspaceEntry) -> WorkspaceId:
    return WorkspaceId.on(entry.machine or LOCAL, resolved(settings, entry, entry.path))


def resolved(settings: Settings, entry: WorkspaceEntry, path: Path) -> Path:
    """Resolves a path's links, unless it is on another machine, of whose links this one knows nothing."""
    return path if settings.is_over_ssh(entry) else Path(os.path.realpath(path))
