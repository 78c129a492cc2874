"""The errors that cross the seam. A subclass of `ToolError` arrives as itself."""

import errno
import os
import shutil
from pathlib import Path

_LEAST_SPARED, _MOST_SPARED = 4 * 2**20, 2**29
_SPARED_SHARE = 50


class ToolError(Exception):
    """A failure that the model is told about. The text names the cause and what to do instead."""


class GitError(ToolError):
    """Git is missing, failed or took too long. The text says which."""


class GitMissing(GitError):
    pass


class ProgramMissing(ToolError):
    """An outside agent's program is not installed on the machine."""


def room(folder: Path) -> tuple[int, int]:
    """Returns the free bytes, and how many of them are spared so that people can still be answered."""
    disk = shutil.disk_usage(folder)
    return disk.free, max(_LEAST_SPARED, min(_MOST_SPARED, disk.total // _SPARED_SHARE))


def require_room(folder: Path, size: int) -> None:
    """Raises the `OSError` of a full disk, unless so many more bytes leave room for the database."""
    free, spared = room(folder)
    if free < size + spared:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
