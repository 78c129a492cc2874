"""The home and `/tmp` that last from one command to the next."""

import asyncio
import os
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from core.files.workspace import open_folder
from core.shell.repositories import grant_access

HOME = Path("/sandbox/home")
_PARTS = {HOME: "home", Path("/tmp"): "tmp", Path("/dev/shm"): "shm"}
# Measuring may take one part in this many of the time.
_MEASURING_SHARE = 50


class SandboxHome:
    """Its methods block."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.mounts = {inside: folder / name for inside, name in _PARTS.items()}
        self._used = 0
        self._free = 0
        self._measure_after = 0.0

    def prepare(self, shown: Iterable[Path], names_in_tmp: Iterable[str]) -> None:
        """What is shown of the operator's home gets a link here, since programs look for it under `~`."""
        for source in self.mounts.values():
            source.mkdir(mode=0o700, parents=True, exist_ok=True)
            grant_access(source, source, 0o700)
        for name in names_in_tmp:
            with suppress(FileNotFoundError, IsADirectoryError):
                (self.folder / "tmp" / name).unlink()
        home, theirs = self.mounts[HOME], os.path.expanduser("~").rstrip("/") + "/"
        for path in map(str, shown):
            if path.startswith(theirs) and not os.path.lexists(f"{home}/{path.removeprefix(theirs)}"):
                link = home / path.removeprefix(theirs)
                with suppress(OSError), open_folder(home, link.parent, create=True) as parent:
                    os.symlink(path, link.name, dir_fd=parent)

    def exceeds(self, limit: int) -> bool:
        """Between measurements, all that the disk has lost is assumed to have come here."""
        free = shutil.disk_usage(self.folder).free
        self._used += max(0, self._free - free)
        self._free = free
        if self._used > limit or time.monotonic() >= self._measure_after:
            began = time.monotonic()
            self._used = self._measure()
            self._measure_after = began + (time.monotonic() - began) * _MEASURING_SHARE
        return self._used > limit

    def _measure(self) -> int:
        used, waiting = 0, [str(self.folder)]
        while waiting:
            with suppress(OSError), os.scandir(waiting.pop()) as scan:
                for entry in scan:
                    status = entry.stat(follow_symlinks=False)
                    used += status.st_blocks * 512
                    if entry.is_dir(follow_symlinks=False):
                        if status.st_mode & 0o500 != 0o500:
                            grant_access(self.folder, Path(entry), 0o500)
                        waiting.append(entry.path)
        return used


async def empty_folder(bwrap: str, folder: Path) -> None:
    """This runs confined, so that no link can lead it elsewhere. Go's caches are read-only, hence chmod."""
    script = 'chmod -R u+rwX "$0"; find "$0" -mindepth 1 -delete'
    confined = [bwrap, "--unshare-all", "--ro-bind", "/", "/", "--bind", str(folder), str(folder)]
    remover = await asyncio.create_subprocess_exec(
        *confined,
        "/bin/sh",
        "-c",
        script,
        folder,
        env={"PATH": os.defpath},
        stderr=asyncio.subprocess.DEVNULL,
    )
    await remover.wait()
