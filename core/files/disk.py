"""Keeps one person's files from stopping everyone else, by filling the disk or by being hard to remove."""

import asyncio
import errno
import os
import shutil
from pathlib import Path

_SPARED_BYTES = 4 * 2**20
"""No file takes the last of the disk, without which nobody could be answered."""


def require_room(folder: Path, size: int) -> None:
    """Raises the `OSError` of a full disk, unless so many more bytes leave room for the database."""
    if shutil.disk_usage(folder).free < size + _SPARED_BYTES:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


async def remove_tree(folder: Path) -> None:
    """Removes all that it can. `shutil.rmtree` would hold a thread, and overflow its stack in a deep tree."""
    process = await asyncio.create_subprocess_exec(
        *("rm", "-rf", "--", folder),
        stdin=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.DEVNULL,
        env={"PATH": os.environ.get("PATH", os.defpath)},
    )
    await process.wait()
