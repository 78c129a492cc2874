"""Finds what takes up the disk, and deletes a file that an owner has chosen. No link is followed."""

import heapq
import os
import shutil
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from core.host.errors import ToolError
from core.host.operations import Here, operation
from core.host.sandbox.home import opened_folder

_LISTED = 5
_LEAST_BYTES = 2**20
_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Hoard:
    root: Path
    inner: Path
    size: int
    inode: int = 0
    area: str = ""
    """Its root is this folder of the state folder, or else a named workspace."""


@dataclass(frozen=True, slots=True)
class Survey:
    free: int
    temporary: int
    """The sandboxes' homes and `/tmp` take this much."""
    folders: list[Hoard]
    files: list[Hoard]
    whole: bool


@operation(outside=True, seconds=2 * _SECONDS)
def survey(here: Here, roots: Sequence[Path], homes: Sequence[str]) -> Survey:
    """Finds what takes the most room on the disk.

    A root that is relative lies under the state folder, and stands for each folder in it.
    The `homes` are patterns under the state folder.
    """
    assert here.state
    end = time.monotonic() + _SECONDS
    totals: dict[tuple[Path, Path], int] = {}
    large: dict[Path, Hoard] = {}
    for named in roots:
        root = here.state / named
        for path, status in _files(root, end):
            inner, size = Path(path).relative_to(root), status.st_blocks * 512
            key = root, Path() if named.is_absolute() else Path(inner.parts[0])
            totals[key] = totals.get(key, 0) + size
            if size >= _LEAST_BYTES and ".git" not in inner.parts:
                large[Path(path)] = Hoard(
                    root, inner, size, status.st_ino, "" if named.is_absolute() else str(named)
                )
    tops = (each for pattern in homes for each in here.state.glob(pattern))
    temporary = sum(status.st_blocks * 512 for top in tops for _, status in _files(top, end))
    folders = [Hoard(*key, size) for key, size in totals.items() if size >= _LEAST_BYTES]
    most = [heapq.nlargest(_LISTED, each, key=lambda one: one.size) for each in (folders, [*large.values()])]
    return Survey(shutil.disk_usage(here.state).free, temporary, most[0], most[1], time.monotonic() < end)


@operation(outside=True)
def delete(here: Here, file: Hoard) -> None:
    with opened_folder(file.root, file.inner.parent) as folder:
        if os.stat(file.inner.name, dir_fd=folder, follow_symlinks=False).st_ino != file.inode:
            raise ToolError("Another file has taken its name.")
        os.unlink(file.inner.name, dir_fd=folder)


def _files(root: Path, end: float) -> Iterator[tuple[str, os.stat_result]]:
    waiting = [str(root)]
    while waiting and time.monotonic() < end:
        with suppress(OSError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                if stat.S_ISDIR((status := entry.stat(follow_symlinks=False)).st_mode):
                    waiting.append(entry.path)
                elif stat.S_ISREG(status.st_mode):
                    yield entry.path, status
