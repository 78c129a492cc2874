"""Works out what one command may see and change. All of this blocks."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from core.files.git_layout import acknowledged_checkout, real_path
from core.shell.environment import minimal_environment, search_path, with_options
from core.shell.home import HOME
from core.shell.options import WorkspaceOptions
from core.shell.toolchains import Toolchains
from core.shell.view import SYSTEM_FOLDERS, SandboxView

ListedWorkspaces = Callable[[], Mapping[Path, WorkspaceOptions]]
"""It gives the options of each listed workspace by its resolved path, as they are now."""

_MOST_VIEWS = 64


@dataclass(frozen=True, slots=True)
class CommandPlan:
    origin: Path
    """This is the workspace whose options and home apply."""
    writable: tuple[Path, ...]
    """The first is the workspace."""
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

    def plan(self, workspace: Path, *, owner: bool, network: bool) -> CommandPlan:
        origin, options = self.options_for(workspace)
        writable = self._writable(workspace, options)
        tools = self._current_toolchains() if owner else None
        readable, hidden = (*self._readable, *options.read), self._hidden
        # Building a view is slow, so it is kept until something that it was built from has changed.
        key = (writable, readable, tools, tuple(search_path()), *map(_identity, (*readable, *hidden)))
        if not (kept := self._views.get(key)):
            if tools:
                readable = (*readable, *tools.shown)
                named = set(map(real_path, options.read))
                hidden = [*hidden, *(path for path in tools.secret if path not in named)]
            view = SandboxView(writable, readable, hidden)
            if len(self._views) >= _MOST_VIEWS:
                self._views.clear()
            kept = view, os.pathsep.join(entry for entry in search_path() if view.shows(Path(entry)))
            self._views[key] = kept
        environment = minimal_environment(network=network) | (tools.variables if tools else {})
        environment |= {"HOME": str(HOME), "PATH": kept[1]}
        return CommandPlan(origin, writable, kept[0], with_options(environment, options))

    def _writable(self, workspace: Path, options: WorkspaceOptions) -> tuple[Path, ...]:
        wanted = [path for path in options.write if os.path.exists(path)]
        if checkout := acknowledged_checkout(workspace):
            wanted.append(checkout.common_folder)
        roots = [workspace]
        for path in sorted(wanted):
            # A command could turn what lies in a writable folder into a link to anywhere.
            if not any(
                real_path(each).is_relative_to(root) for each in (path, *path.parents) for root in roots
            ):
                roots.append(real_path(path))
        return tuple(roots)

    def _current_toolchains(self) -> Toolchains:
        listed = self._listed()
        changeable = (*listed, *(path for options in listed.values() for path in options.write))
        key = (search_path(), os.environ.get("HOME"), changeable)
        if not self._toolchains or self._toolchains[0] != key or not self._toolchains[1].is_current():
            apart = tuple(f"{real_path(path)}/" for path in (*SYSTEM_FOLDERS, *changeable, *self._hidden))
            self._toolchains = key, Toolchains(search_path(), lambda path: f"{path}/".startswith(apart))
        return self._toolchains[1]


def _identity(path: Path) -> tuple[str, bool, bool]:
    return os.path.realpath(path), os.path.exists(path), os.path.isdir(path)
