"""Turns a policy into bubblewrap's options. All of this blocks."""

import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from core.host.errors import ToolError
from core.host.git_layout import LOCKED, acknowledged_checkout, real_path
from core.host.policy import HOME, Policy
from core.host.sandbox import browser, etc
from core.host.sandbox.bubblewrap import Anchor
from core.host.sandbox.environment import minimal_environment, search_path, with_variables
from core.host.sandbox.git_identity import git_files
from core.host.sandbox.home import SandboxHome
from core.host.sandbox.links import is_steerable, root_of
from core.host.sandbox.programs import Installation
from core.host.sandbox.sifted import SiftedFolder
from core.host.sandbox.toolchains import Toolchains
from core.host.sandbox.view import SYSTEM_FOLDERS, SandboxView

_Paths = tuple[Path, ...]


@dataclass(frozen=True, slots=True)
class Plan:
    options: Sequence[str]
    pinned: Sequence[Path | Anchor]
    """These lie in a writable folder. A plain path is made read-only."""
    environment: dict[str, str]
    prelude: str = ""
    """This script runs in the sandbox before the command."""


@dataclass(frozen=True, slots=True)
class Cover:
    """This hides the operator's repositories from a command, behind those of its own person."""

    mounts: Mapping[Path, list[str]]
    pinned: Sequence[Path | Anchor]
    programs: Sequence[Path] = ()
    """These folders come first on the `PATH`."""


@dataclass(frozen=True, slots=True)
class GitFolders:
    hidden: Sequence[Path]
    locked: Sequence[Path]
    """These paths in the workspace decide what git runs."""


@dataclass(frozen=True, slots=True)
class _Sight:
    view: SandboxView
    path_variable: str
    sifted: Sequence[SiftedFolder]


def under(state: Path, name: str) -> Path:
    if not name or os.path.isabs(name) or ".." in Path(name).parts:
        raise ValueError(f"{name!r} is not under the state folder")
    return state / name


class Planner:
    def __init__(self, state: Path) -> None:
        self.cover: Callable[[Policy, str], Cover] = lambda policy, _: Cover({}, [policy.workspace / ".git"])
        self._state = state
        self._own = state / "sandbox"
        self._toolchains: dict[bool, tuple[_Paths, Toolchains]] = {}

    def home(self, policy: Policy) -> SandboxHome | None:
        return SandboxHome(under(self._state, policy.home)) if policy.home else None

    def sources(self, policy: Policy) -> dict[Path, Path]:
        """Returns the source of each mount by its target, the home and `/tmp` among them."""
        extra = {mount.target: under(self._state, mount.source) for mount in policy.mounts}
        return (home.mounts if (home := self.home(policy)) else {}) | extra

    def prepare(self, policy: Policy) -> None:
        folders = [self._own, *self.sources(policy).values()]
        for folder in (*folders, policy.workspace) if policy.create else folders:
            if not os.path.exists(folder):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def for_command(self, policy: Policy, installation: Installation) -> Plan:
        anyones = _anyones(policy)
        changeable = (policy.workspace, *anyones)
        writable = [policy.workspace]
        for path in sorted(real_path(each) for each in policy.write if not is_steerable(each, changeable)):
            if os.path.exists(path) and not root_of(path, writable):
                writable.append(path)
        linked = (each for each in installation.linked if not root_of(real_path(each), changeable))
        named = (*policy.shown, *policy.read, *installation.read, *linked)
        readable = [path for path in named if not is_steerable(path, changeable)]
        tools = self._current_toolchains(anyones, owner=policy.owner)
        cover = self.cover(policy, installation.line)
        sight = self._sight(policy, (*writable, *installation.state), readable, tools)
        environment = minimal_environment(proxies=False) | tools.variables
        environment |= {"HOME": str(HOME), "PATH": f"{sight.path_variable}{os.pathsep}{browser.PROGRAMS}"}
        environment = with_variables(environment, policy.env)
        environment["PATH"] = os.pathsep.join([*map(str, cover.programs), environment["PATH"]])
        home, mounts = self.home(policy), {**browser.mounts(self._own / "bin", changeable), **cover.mounts}
        settings = (each for each in installation.read_only if not is_steerable(each, changeable))
        mounts |= {each: ["--ro-bind", str(each)] for each in settings if os.path.exists(each)}
        return Plan(
            self._options(policy, sight, git_files(policy, changeable), mounts),
            [*cover.pinned, *(each / ".git" for each in writable[1:])],
            environment,
            home.linking(sight.view.paths) if home else "",
        )

    def for_operations(
        self, policy: Policy, runtime: Sequence[Path], own: Mapping[Path, Path], unseen: GitFolders | None
    ) -> Plan:
        """Plans an operation's sandbox: the workspace, the mounts, and only the programs that it needs."""
        tools = None if _is_git_in_system() else self._current_toolchains(_anyones(policy), owner=True)
        writable = (policy.workspace,) if os.path.isdir(policy.workspace) else ()
        marker, checkout = policy.workspace / ".git", acknowledged_checkout(policy.workspace)
        git = [checkout.common_folder] if checkout and checkout.common_folder != marker else []
        git, hidden = ([], unseen.hidden) if unseen else (git, ())
        # An empty `.git` is a command's mount point, which may go at any moment, so nothing is put on it.
        guarded = git if _holds_nothing(marker) else [marker, *git]
        pinned = [path for path in guarded if root_of(path, writable) and path not in hidden]
        sight = self._sight(policy, writable, (*runtime, *git), tools)
        mounts = {target: ["--ro-bind", str(source)] for target, source in own.items()}
        mounts |= {path: ["--tmpfs"] for path in hidden}
        locked = enumerate(sorted(unseen.locked) if unseen else ())
        mounts |= {LOCKED / str(number): ["--symlink", str(path)] for number, path in locked}
        options = self._options(policy, sight, {"gitconfig": b"", "gitignore": b""}, mounts, whole=False)
        options += [word for path in hidden for word in ("--remount-ro", str(path))]
        # Restore removes the folders that it empties. Mounting one again would undo the mounts in it.
        filled = (path for name in policy.anchored if not _holds_nothing(path := policy.workspace / name))
        apart = (*pinned, *hidden, *map(real_path, policy.hidden))
        anchors = [Anchor(path) for path in filled if not any(each.is_relative_to(path) for each in apart)]
        return Plan(options, [*pinned, *anchors], {"LANG": "C.UTF-8", "PATH": sight.path_variable})

    def _sight(
        self, policy: Policy, writable: _Paths, readable: Sequence[Path], tools: Toolchains | None
    ) -> _Sight:
        shown, hidden = tuple(readable), (*policy.hidden, self._own)
        version = tuple(map(_identity, (*shown, *hidden)))
        return _built_sight(
            writable, shown, hidden, tuple(policy.read), tools, _runs_programs(self._state), version
        )

    def _options(
        self,
        policy: Policy,
        sight: _Sight,
        files: Mapping[str, bytes],
        own: Mapping[Path, list[str]],
        whole: bool = True,
    ) -> list[str]:
        view, store = sight.view, self._own / "etc"
        mounts = {each.folder: ["--ro-bind", str(each.staged(store))] for each in sight.sifted} | dict(own)
        if home := self.home(policy):
            home.prepare(view.names_in_tmp)
        lasting = {target: ["--bind", str(source)] for target, source in home.mounts.items()} if home else {}
        for mount in policy.mounts:
            if root_of(mount.target, [policy.workspace]) and real_path(mount.target) != mount.target:
                raise ToolError(f"{mount.target} is a link, but Sidegate needs that name. Remove the link.")
            option = "--bind" if mount.writable else "--ro-bind"
            mounts[mount.target] = [option, str(under(self._state, mount.source))]
        staged = etc.staged_etc(store, {"passwd": etc.passwd_with_home(HOME), **files}, whole=whole)
        return view.arguments(lasting, staged, mounts)

    def _current_toolchains(self, changeable: _Paths, *, owner: bool) -> Toolchains:
        kept = self._toolchains.get(owner)
        if not kept or kept[0] != changeable or not kept[1].is_current():
            self._toolchains[owner] = kept = changeable, Toolchains(search_path(), changeable, owner=owner)
        return kept[1]


def _holds_nothing(folder: Path) -> bool:
    try:
        return not os.listdir(folder)
    except OSError as error:
        return isinstance(error, FileNotFoundError)


def _runs_programs(folder: Path) -> bool:
    """Whether a program that is copied there can start. On a disk that is mounted `noexec`, it can't."""
    try:
        return not os.statvfs(folder).f_flag & getattr(os, "ST_NOEXEC", 0)
    except OSError:
        return True


def _anyones(policy: Policy) -> _Paths:
    """Return the folders that any command can change. Default workspaces lie in a hidden one."""
    return tuple(map(real_path, (*policy.changeable, *policy.hidden)))


@lru_cache(maxsize=128)
def _built_sight(
    writable: _Paths,
    readable: _Paths,
    hidden: _Paths,
    granted: _Paths,
    tools: Toolchains | None,
    copies_run: bool,
    _: object,
) -> _Sight:
    """Builds a view, its `PATH` and its sifted folders.

    That is slow, so it is kept until something that it was built from has changed.
    """
    named = [*writable, *map(real_path, readable)]
    mixed = (
        {folder: each for folder, each in tools.mixed.items() if not root_of(folder, named)} if tools else {}
    )
    if tools:
        readable = (*readable, *tools.shown)
        for folder, each in mixed.items():
            readable += tuple(
                folder / name for name in (*each.binaries, *(() if copies_run else each.copied))
            )
        hidden = (*hidden, *(tools.secret - set(map(real_path, granted))))
    view = SandboxView(writable, readable, hidden, list(mixed))
    path = [entry for entry in search_path() if view.shows(Path(entry))]
    resolved = [real_path(Path(entry)) for entry in path]
    sifted = [SiftedFolder(folder, mixed, view, resolved) for folder in mixed]
    return _Sight(view, os.pathsep.join(path), sifted)


@lru_cache(maxsize=1)
def _is_git_in_system() -> bool:
    return not (git := shutil.which("git")) or bool(root_of(real_path(Path(git)), SYSTEM_FOLDERS))


def _identity(path: Path) -> tuple[str, bool, bool]:
    return os.path.realpath(path), os.path.exists(path), os.path.isdir(path)
