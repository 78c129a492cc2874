"""Finding every git repository in the folders that a command can change. All of this blocks."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from core.files.workspace import open_folder

# A folder that changed this recently could change again without its timestamp showing it.
_SETTLED_NS = 2_000_000_000


class _Listing(NamedTuple):
    stamp: tuple[int, int] | None
    subfolders: tuple[str, ...]
    is_tree: bool
    is_git_folder: bool


@dataclass(slots=True)
class FoundRepositories:
    trees: list[Path] = field(default_factory=list)
    """Each holds something named `.git`."""
    git_folders: list[Path] = field(default_factory=list)


class RepositoryFinder:
    """It lists a folder again only when that folder's change time, which no command can set, has moved."""

    def __init__(self) -> None:
        self._listings: dict[str, _Listing] = {}

    def find(self, roots: Sequence[Path]) -> FoundRepositories:
        found, listings = FoundRepositories(), {}
        for root in roots:
            waiting = [str(root)]
            while waiting:
                folder = waiting.pop()
                if folder in listings or not (listing := self._list(root, folder)):
                    continue
                listings[folder] = listing
                waiting += listing.subfolders
                if listing.is_tree:
                    found.trees.append(Path(folder))
                if listing.is_git_folder:
                    found.git_folders.append(Path(folder))
        self._listings = listings
        return found

    def forget(self) -> None:
        self._listings = {}

    def _list(self, root: Path, folder: str) -> _Listing | None:
        try:
            status = os.lstat(folder)
            stamp = (status.st_ino, status.st_ctime_ns)
            if (known := self._listings.get(folder)) and known.stamp == stamp:
                return known
            if status.st_mode & 0o500 != 0o500:
                grant_access(root, Path(folder), 0o500)
            with os.scandir(folder) as scan:
                entries = list(scan)
        except OSError:
            return None
        names = {entry.name for entry in entries}
        return _Listing(
            stamp if time.time_ns() - status.st_ctime_ns > _SETTLED_NS else None,
            tuple(entry.path for entry in entries if entry.is_dir(follow_symlinks=False)),
            ".git" in names,
            folder.endswith("/.git") or ("HEAD" in names and not names.isdisjoint(("objects", "commondir"))),
        )


def grant_access(root: Path, path: Path, bits: int) -> None:
    """Give the owner back permissions that a command could have removed in order to hide something."""
    with suppress(OSError):
        if path == root:
            return os.chmod(root, os.stat(root).st_mode | bits)
        with open_folder(root, path.parent) as parent:
            descriptor = os.open(path.name, os.O_PATH | os.O_NOFOLLOW | os.O_DIRECTORY, dir_fd=parent)
        try:
            os.chmod(f"/proc/self/fd/{descriptor}", os.fstat(descriptor).st_mode | bits)
        finally:
            os.close(descriptor)
