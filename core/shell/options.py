"""What the operator decides about the sandbox."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, slots=True, kw_only=True)
class WorkspaceOptions:
    """These apply to everyone who may use the workspace."""

    read: Sequence[Path] = ()
    write: Sequence[Path] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    network: bool | None = None
    """None leaves it to the general setting."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ProgramOptions:
    """An outside agent gets these on top of what the workspace's commands get."""

    name: str
    """It has a home of its own under this name, so that no command can configure it or read its files."""
    read: Sequence[Path] = ()
    state: Sequence[Path] = ()
    """It may change these resolved folders, except for what is `read_only`."""
    read_only: Sequence[Path] = ()
    path: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class SandboxLimits:
    memory_mb: int = 8192
    processes: int = 4096
    temp_mb: int = 20_480
