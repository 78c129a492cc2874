"""Removes the folders that Sidegate's own git has made."""

import asyncio
import os
from pathlib import Path


async def remove_tree(folder: Path) -> None:
    """Removes all that it can. `shutil.rmtree` would hold a thread, and overflow its stack in a deep tree."""
    process = await asyncio.create_subprocess_exec(
        *("rm", "-rf", "--", folder),
        stdin=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.DEVNULL,
        env={"PATH": os.environ.get("PATH", os.defpath)},
    )
    await process.wait()
