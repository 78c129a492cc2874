"""A name in an open folder. No link is followed on the way there, even one that appears meanwhile."""

import hashlib
import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from core.host.mirror.parcels import PART_BYTES

_FOLDER = os.O_RDONLY | os.O_DIRECTORY


@dataclass(frozen=True, slots=True)
class Spot:
    folder: int
    name: str

    def named(self, name: str) -> "Spot":
        return Spot(self.folder, name)

    def status(self) -> os.stat_result | None:
        return plain_status(self.name, self.folder)

    def digest(self, status: os.stat_result | None, copy: BinaryIO | None = None) -> str:
        """Returns what stands for its kind and contents, which are also written to `copy`."""
        if not status:
            return ""
        is_link = stat.S_ISLNK(status.st_mode)
        digest = hashlib.sha256(b"link " if is_link else b"%o " % (status.st_mode & 0o377))
        with self._opened(is_link=is_link) as source:
            for done in range(0, status.st_size, PART_BYTES):
                digest.update(part := source.read(min(PART_BYTES, status.st_size - done)))
                if copy:
                    copy.write(part)
        return digest.hexdigest()[:32]

    def link(self, target: bytes) -> None:
        os.symlink(target, self.name, dir_fd=self.folder)

    def write(self, source: BinaryIO, size: int, permissions: int) -> None:
        with open(os.open(self.name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, dir_fd=self.folder), "wb") as file:
            os.fchmod(file.fileno(), permissions & 0o777 | 0o400)
            for done in range(0, size, PART_BYTES):
                file.write(source.read(min(PART_BYTES, size - done)))

    def move(self, to: "Spot") -> None:
        os.replace(self.name, to.name, src_dir_fd=self.folder, dst_dir_fd=to.folder)

    def remove(self) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self.name, dir_fd=self.folder)

    def stays_a_folder(self) -> bool:
        """Removes it if it is a folder with no file below it, and returns whether a folder is left."""
        try:
            if stat.S_ISDIR(os.lstat(self.name, dir_fd=self.folder).st_mode):
                for _, inner, _, opened in os.fwalk(self.name, topdown=False, dir_fd=self.folder):
                    for each in inner:
                        os.rmdir(each, dir_fd=opened)
                os.rmdir(self.name, dir_fd=self.folder)
        except OSError as error:
            return not isinstance(error, FileNotFoundError)
        return False

    def _opened(self, *, is_link: bool) -> BinaryIO:
        if is_link:
            return io.BytesIO(os.fsencode(os.readlink(self.name, dir_fd=self.folder)))
        return open(os.open(self.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=self.folder), "rb")


@contextmanager
def spot_at(root: Path, path: str, *, create: bool = False) -> Iterator[Spot]:
    """Raises `FileNotFoundError` or `NotADirectoryError` unless only folders lead to the path."""
    *folders, name = path.split("/")
    opened = os.open(root, _FOLDER)
    try:
        for each in folders:
            if create:
                with suppress(FileExistsError):
                    os.mkdir(each, dir_fd=opened)
            if not stat.S_ISDIR(os.lstat(each, dir_fd=opened).st_mode):
                raise NotADirectoryError
            opened, outer = os.open(each, _FOLDER | os.O_NOFOLLOW, dir_fd=opened), opened
            os.close(outer)
        yield Spot(opened, name)
    finally:
        os.close(opened)


def plain_status(path: str, folder: int | None = None) -> os.stat_result | None:
    """Returns the status of a file or a link, and None for anything else."""
    with suppress(FileNotFoundError, NotADirectoryError):
        if stat.S_IFMT((status := os.lstat(path, dir_fd=folder)).st_mode) in (stat.S_IFREG, stat.S_IFLNK):
            return status
    return None
