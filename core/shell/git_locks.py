"""The mounts that keep a command from changing a repository's configuration and hooks. All of this blocks.

A mount point can't be renamed or removed, so each folder on the way to a locked path is made one too. Each
mount is given as a descriptor, because another command could swap a path for a link before it is mounted.
"""

import fcntl
import os
import secrets
import stat
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from core.files import git_layout
from core.files.git_layout import GitCheckout
from core.files.workspace import open_folder, open_in
from core.shell.links import root_of
from core.support.errors import ToolError

# Only what exists can be locked, so these stand in for missing files. Neither changes what git does.
_STAND_INS = {"commondir": b"./\n", "config.worktree": b""}
_ATTEMPTS = 50


class GitLocks:
    def __init__(self, roots: Sequence[Path]) -> None:
        self.read_only: dict[Path, int] = {}
        self.pinned: dict[Path, int] = {}
        self._roots = roots
        self._held = ExitStack()

    def lock(self, checkout: GitCheckout) -> None:
        common = checkout.common_folder
        for folder in dict.fromkeys((common, checkout.git_folder)):
            if root := root_of(folder, self._roots):
                with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                    self._lock_git_folder(root, folder, is_common=folder == common)
        if not os.path.isdir(checkout.tree / ".git"):
            self._lock(checkout.tree / ".git")
        for path in git_layout.control_paths(checkout):
            self._lock(path)

    def still_covers(self, path: Path) -> bool:
        """A lock is lifted when its file is replaced from outside, as the operator's `git config` does."""
        for each in (path, *path.parents):
            if each in self.pinned:
                return False
            if each in self.read_only:
                with suppress(OSError, KeyError):
                    return os.path.samestat(os.fstat(self.read_only[each]), os.lstat(each))
                return False
        return False

    def release(self) -> None:
        self.read_only, self.pinned = {}, {}
        self._held.close()

    def _lock_git_folder(self, root: Path, folder: Path, *, is_common: bool) -> None:
        if folder in self.pinned:
            return
        descriptor = self._held.enter_context(open_folder(root, folder))
        if folder != root:
            self.pinned[folder] = descriptor
        for name, content in _STAND_INS.items():
            self._hold_stand_in(descriptor, folder / name, content)
        # With `worktrees` locked, git can't prune the worktrees whose folders the sandbox doesn't show.
        for name in ("hooks", "worktrees") if is_common else ():
            with suppress(FileExistsError):
                os.mkdir(name, dir_fd=descriptor)
        for name in (*_STAND_INS, *(("config", "hooks", "worktrees") if is_common else ("gitdir",))):
            self._lock(folder / name)

    def _lock(self, path: Path) -> None:
        root = root_of(path, self._roots)
        if not root or path == root or self.still_covers(path) or path in self.pinned:
            return
        with suppress(OSError), open_folder(root, path.parent) as parent:
            descriptor = os.open(path.name, os.O_PATH | os.O_NOFOLLOW, dir_fd=parent)
            self._held.callback(os.close, descriptor)
            if stat.S_ISLNK(os.fstat(descriptor).st_mode):
                return
            self.read_only[path] = descriptor
            for folder in (root / each for each in path.relative_to(root).parents[:-1]):
                if folder not in self.pinned and folder not in self.read_only:
                    self.pinned[folder] = self._held.enter_context(open_folder(root, folder))

    def _hold_stand_in(self, folder: int, path: Path, content: bytes) -> None:
        """Every command that needs it holds a shared lock, and the last one to end removes it."""
        for _ in range(_ATTEMPTS):
            if not os.path.lexists(path):
                _create(folder, path.name, content)
            with suppress(FileNotFoundError, BlockingIOError), ExitStack() as attempt:
                if path.is_symlink():
                    return
                file = attempt.enter_context(open_in(folder, path.name, "rb"))
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                if os.fstat(file.fileno()).st_nlink:
                    attempt.callback(_remove_if_unused, folder, path.name, file.fileno(), content)
                    self._held.push(attempt.pop_all())
                    return
            time.sleep(0.01)
        raise ToolError(f"Another process keeps {path} locked, so git can't be protected. End that process.")


def _create(folder: int, name: str, content: bytes) -> None:
    """The file appears whole, because git refuses to run beside an empty `commondir`."""
    draft = f"sidegate-{secrets.token_hex(8)}"
    with open_in(folder, draft, "xb") as file:
        file.write(content)
    try:
        with suppress(FileExistsError):
            os.link(draft, name, src_dir_fd=folder, dst_dir_fd=folder, follow_symlinks=False)
    finally:
        os.unlink(draft, dir_fd=folder)


def _remove_if_unused(folder: int, name: str, file: int, content: bytes) -> None:
    with suppress(OSError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        same = os.path.samestat(os.fstat(file), os.stat(name, dir_fd=folder, follow_symlinks=False))
        if same and os.pread(file, len(content) + 1, 0) == content:
            os.unlink(name, dir_fd=folder)
