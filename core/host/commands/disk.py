"""Keeps one command from filling a disk. All of this blocks."""

import os
import re
import resource
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from core.host.errors import room

FULL = "the disk is nearly full. Delete what it wrote, or ask an owner to free room with /disk"
_WRITTEN = re.compile(rb"^(?:wchar|syscw|write_bytes): (\d+)", re.MULTILINE)
_BLOCK = 4096
_ALLOWANCE = 2**18
"""A command may write this much on a disk that is nearly full, so that it can still clear up."""
_BYTES_A_SECOND = 4 * 2**30
_SHORTEST_PAUSE = 0.01


class DiskWatch:
    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders
        self._left, self._written, self._taken = self._measure(), 0, 0
        self._began_low = self._left < 0

    @contextmanager
    def limiting(self) -> Iterator[None]:
        """Limits the size of files to the room left, for whatever starts within, however fast it writes."""
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        most = max(self._left, 0) + 2 * _ALLOWANCE
        if before[0] == resource.RLIM_INFINITY or most < before[0]:
            resource.setrlimit(resource.RLIMIT_FSIZE, (most, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    def pause(self, longest: float) -> float:
        return min(longest, max(_SHORTEST_PAUSE, abs(self._left) / _BYTES_A_SECOND))

    def is_filling(self) -> bool:
        """Whether the command is using up the spared room.

        Only what it has written itself counts, so that a server outlasts another's flood.
        """
        before, self._left = self._left, self._measure()
        if self._left >= 0:
            self._taken = 0
        if self._left >= _BYTES_A_SECOND:
            return False
        lost, written = min(before, 0) - self._left, _written_below(os.getpid())
        if written is not None:
            lost, self._written = min(lost, written - self._written), written
        self._taken += max(lost, 0)
        return self._taken > _ALLOWANCE

    def has_run_low(self) -> bool:
        return not self._began_low and self._measure() < 0

    def _measure(self) -> int:
        """Returns the bytes that commands may still take.

        They stop well short of what is spared, which leaves some room for everyone's files.
        """
        left = []
        for folder in self._folders:
            with suppress(OSError):
                free, spared = room(folder)
                if free or os.statvfs(folder).f_blocks:  # Some file systems report no size at all.
                    left.append(free - 2 * spared)
        return min(left, default=2**62)


def _written(counters: bytes) -> int:
    """Estimates the bytes written from a process's counters.

    `posix_fallocate` takes each block by writing one byte, which a file system in memory counts as one.
    """
    characters, calls, stored = (*map(int, _WRITTEN.findall(counters)), 0, 0, 0)[:3]
    return max(characters, stored, (2 * calls - characters) * _BLOCK)


def _written_below(ancestor: int) -> int | None:
    """Counts what its descendants have written, or returns None where the system doesn't say."""
    total, waiting = 0, [ancestor]
    if not os.path.exists(f"/proc/{ancestor}/task/{ancestor}/children"):
        return None
    while waiting:
        process = Path(f"/proc/{waiting.pop()}")
        try:
            waiting += [int(n) for each in process.glob("task/*/children") for n in each.read_text().split()]
            if process.name != str(ancestor):
                total += _written((process / "io").read_bytes())
        except OSError:  # It has ended, and its parent's count takes its own in.
            continue
    return total
