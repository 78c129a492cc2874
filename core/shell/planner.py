"""Works out what one command may see and change. All of this blocks."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from core.files.git_layout import acknowledged_checkout, real_path
from core.shell.environment import minimal_environment, search_path, with_options, with_program
from core.shell.home import HOME
from core.shell.links import is_steerable, root_of
from core.shell.options import ProgramOptions, WorkspaceOptions
from core.shell.toolchains import Toolchains
from core.shell.view import SandboxView

ListedWorkspaces = Callable[[], Mapping[Path, WorkspaceOptions]]
"""It gives the options of each listed workspace by its resolved path, as they are now."""

_MOST_VIEWS = 64


@dataclass(frozen=True, slots=True)
class CommandPlan:
    origin: Path
    """This is the workspace whose options and home apply."""
    writable: tuple[Path, ...]
    """The first is the workspace."""
    changeable: tuple[Path, ...]
    """This command or another can change these folders."""
    view: SandboxView
    environment: dict[str, str]


class SandboxPlanner:
    def __init__(self, readable: Sequence[Path], hidden: Sequence[Path], listed: ListedWorkspaces) -> None:
        self._readable = readable
        self._hidden = hidden
        self._listed = listed
        self._toolchains: tuple[object, Toolchains] | None = None
        self._views: dict[object, tuple[SandboxView, str]] = {}

    def options_for(self, workspace: Path) -> tuple[Path, WorkspaceOptions]:
        """A worktree that is not listed inherits from the listed workspace of the same repository."""
        listed = self._listed()
        if workspace not in listed and (own := acknowledged_checkout(workspace)):
            for path, options in listed.items():
                if (other := acknowledged_checkout(path)) and other.common_folder == own.common_folder:
                    return path, options
        return workspace, listed.get(workspace, WorkspaceOptions())

    def plan(
        self, workspace: Path, *, owner: bool, network: bool, program: ProgramOptions | None = None
    ) -> CommandPlan:
        origin, options = self.options_for(workspace)
        changeable = (workspace, *self._changeable())
        writable = _writable(workspace, options, changeable)
        tools = self._current_toolchains() if owner else None
        named = (*self._readable, *options.read, *(program.read if program else ()))
        state = tuple(path for path in (program.state if program else ()) if os.path.exists(path))
        readable, hidden = tuple(path for path in named if not is_steerable(path, changeable)), self._hidden
        # Building a view is slow, so it is kept until something that it was built from has changed.
        key = (writable, state, readable, tools, tuple(search_path()), *map(_identity, (*readable, *hidden)))
        if not (kept := self._views.get(key)):
            if tools:
                readable = (*readable, *tools.shown)
                granted = set(map(real_path, options.read))
                hidden = [*hidden, *(path for path in tools.secret if path not in granted)]
            view = SandboxView((*writable, *state), readable, hidden)
            if len(self._views) >= _MOST_VIEWS:
                self._views.clear()
            kept = view, os.pathsep.join(entry for entry in search_path() if view.shows(Path(entry)))
            self._views[key] = kept
        environment = minimal_environment(network=network) | (tools.variables if tools else {})
        environment |= {"HOME": str(HOME), "PATH": kept[1]}
        environment = with_program(with_options(environment, options), program)
        return CommandPlan(origin, writable, changeable, kept[0], environment)

    def _changeable(self) -> tuple[Path, ...]:
        """Return the folders that any command can change. Default workspaces lie in a hidden one."""
        listed = self._listed()
        written = (path for options in listed.values() for path in options.write)
        return (*listed, *map(real_path, (*written, *self._hidden)))

    def _current_toolchains(self) -> Toolchains:
        changeable = self._changeable()
        key = (search_path(), os.environ.get("HOME"), changeable)
        if not self._toolchains or self._toolchains[0] != key or not self._toolchains[1].is_current():
            self._toolchains = key, Toolchains(search_path(), changeable)
        return self._toolchains[1]


def _writable(workspace: Path, options: WorkspaceOptions, changeable: Sequence[Path]) -> tuple[Path, ...]:
    wanted = [real_path(path) for path in options.write if not is_steerable(path, changeable)]
    if checkout := acknowledged_checkout(workspace):
        wanted.append(checkout.common_folder)
    roots = [workspace]
    for path in sorted(wanted):
        if os.path.exists(path) and not root_of(path, roots):
            roots.append(path)
    return tuple(roots)


def _identity(path: Path) -> tuple[str, bool, bool]:
    return os.path.realpath(path), os.path.exists(path), os.path.isdir(path)
