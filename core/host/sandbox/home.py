"""The home and `/tmp` that last from one command to the next. All of this blocks."""

import os
import shlex
import shutil
import subprocess
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from core.host.policy import HOME

_PARTS = {HOME: "home", Path("/tmp"): "tmp", Path("/dev/shm"): "shm"}
# Measuring may take one part in this many of the time.
_MEASURING_SHARE = 50


class SandboxHome:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.mounts = {inside: folder / name for inside, name in _PARTS.items()}

    def prepare(self, names_in_tmp: Iterable[str]) -> None:
        for source in self.mounts.values():
            if not os.access(source, os.R_OK | os.W_OK | os.X_OK):
                source.mkdir(mode=0o700, parents=True, exist_ok=True)
                source.chmod(0o700)
        for name in names_in_tmp:
            with suppress(FileNotFoundError, IsADirectoryError):
                (self.folder / "tmp" / name).unlink()
        os.utime(self.folder)
        os.utime(self.folder.parent)

    def linking(self, shown: Iterable[Path]) -> str:
        """Returns a script that links what is shown of the operator's home here, where programs look."""
        theirs, lines = os.path.expanduser("~").rstrip("/") + "/", []
        for path in map(str, shown):
            name = path.removeprefix(theirs)
            if name != path and not os.path.lexists(f"{self.folder}/home/{name}"):
                folder, link = shlex.quote(str((HOME / name).parent)), shlex.quote(str(HOME / name))
                lines.append(f"mkdir -p {folder} && ln -sT {shlex.quote(path)} {link}\n")
        return "".join(lines)

    def exceeds(self, limit: int) -> bool:
        """Whether the home takes more room than the limit.

        Between measurements, all that the disk has lost is assumed to have come here.
        """
        note, free, now = self.folder / "measured", shutil.disk_usage(self.folder).free, time.time()
        with suppress(OSError, ValueError):
            used, free_then, began, due = map(float, note.read_text().split())
            if began <= now < due and used + max(0, free_then - free) <= limit:
                return False
        used = self._measure()
        if (pause := (time.time() - now) * _MEASURING_SHARE) > 0.1:
            with suppress(OSError):
                note.write_text(f"{used} {free} {now} {now + pause}")
        return used > limit

    def free_space(self, limit: int) -> str:
        """Empties `/tmp`, and the home too if need be. Returns which."""
        for name in ("tmp", "shm"):
            empty_folder(self.folder / name)
        if not self.exceeds(limit):
            return "/tmp was"
        empty_folder(self.folder / "home")
        return "both were"

    def _measure(self) -> int:
        used, waiting = 0, [str(self.folder)]
        while waiting:
            with suppress(OSError), os.scandir(waiting.pop()) as scan:
                for entry in scan:
                    status = entry.stat(follow_symlinks=False)
                    used += status.st_blocks * 512
                    if entry.is_dir(follow_symlinks=False):
                        if status.st_mode & 0o500 != 0o500:
                            _make_readable(entry.path)
                        waiting.append(entry.path)
        return used


def empty_folder(folder: Path) -> None:
    """Empties a folder, even of read-only files such as Go's caches.

    This runs confined if it can, so that no link can lead it elsewhere.
    """
    script = ["/bin/sh", "-c", 'chmod -R u+rwX "$0"; find "$0" -mindepth 1 -delete; true', str(folder)]
    confined = ["--unshare-all", "--ro-bind", "/", "/", "--bind", str(folder), str(folder)]
    bwrap = shutil.which("bwrap")
    for command in ([bwrap, *confined, *script], script) if bwrap else (script,):
        nowhere = subprocess.DEVNULL
        if not subprocess.call(command, env={"PATH": os.defpath}, stdin=nowhere, stderr=nowhere):
            return


def _make_readable(folder: str) -> None:
    """Makes a folder readable again.

    A command could have taken the permission away in order to hide what the folder holds.
    """
    with suppress(OSError):
        held = f"/proc/self/fd/{(descriptor := os.open(folder, os.O_PATH | os.O_DIRECTORY))}"
        try:
            if os.readlink(held) == folder:
                os.chmod(held, os.fstat(descriptor).st_mode | 0o500)
        finally:
            os.close(descriptor)


@contextmanager
def opened_folder(root: Path, inner: Path, *, create: bool = False) -> Iterator[int]:
    """Opens a folder below one that commands can write, and follows no link on the way."""
    with ExitStack() as held:
        held.callback(os.close, folder := os.open(root, os.O_RDONLY | os.O_DIRECTORY))
        for name in inner.parts:
            if create:
                with suppress(FileExistsError):
                    os.mkdir(name, 0o700, dir_fd=folder)
            folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
            held.callback(os.close, folder)
        yield folder


@contextmanager
def replacing(folder: int, name: str) -> Iterator[BinaryIO]:
    """Writes a private file in an open folder, in one step."""
    draft = f".sidegate-{os.urandom(8).hex()}"
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.rename(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft, dir_fd=folder)
