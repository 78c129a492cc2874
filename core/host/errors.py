"""The errors that cross the seam. A subclass of `ToolError` arrives as itself."""

import errno
import os
import shutil
from pathlib import Path

_SPARED_BYTES = 4 * 2**20
"""No file takes the last of the disk, without which nobody could be answered."""


class ToolError(Exception):
    """A failure that the model is told about. The text names the cause and what to do instead."""


class GitError(ToolError):
    """Git is missing, failed or took too long. The text says which."""


class GitMissing(GitError):
    pass


class ProgramMissing(ToolError):
    """An outside agent's program is not installed on the machine."""


def require_room(folder: Path, size: int) -> None:
    """Raises the `OSError` of a full disk, unless so many more bytes leave room for the database."""
    if shutil.disk_usage(folder).free < size + _SPARED_BYTES:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
