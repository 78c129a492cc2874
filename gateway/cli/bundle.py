"""The backup file: a gzipped tar of a manifest, the databases and the data folder's trees."""

import gzip
import io
import json
import os
import stat
import tarfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from gateway.cli.home import DATABASES, FOLDERS

FORMAT = 1
MANIFEST = "sidegate-backup.json"

OnProgress = Callable[[int, int], None]


class Unusable(Exception):
    """Its text says why, to follow the file's name."""


def pack(out: IO[bytes], snapshots: Path, data: Path, progress: OnProgress) -> list[str]:
    """Returns a note on each file that could not be saved whole."""
    notes: list[str] = []
    total = sum(status.st_size for *_, status in _entries(snapshots, data, []))
    done = 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        progress(done, total)

    with tarfile.open(fileobj=out, mode="w:gz", compresslevel=3) as tar:
        manifest = json.dumps({"format": FORMAT}).encode()
        head = tarfile.TarInfo(MANIFEST)
        head.size = len(manifest)
        tar.addfile(head, io.BytesIO(manifest))
        for name, folder, status in _entries(snapshots, data, notes):
            if why := _add(tar, name, folder, status, advance):
                notes.append(f"{str(name)!r} {why}")
    return notes


def _entries(snapshots: Path, data: Path, notes: list[str]) -> Iterator[tuple[Path, int, os.stat_result]]:
    """Each name in the backup, with its open folder: an agent at work may swap any path for a link."""

    def note(error: OSError) -> None:
        notes.append(f"{error.filename!r} was left out: {error.strerror}")

    trees = [(Path(), snapshots), *((Path(name), data / name) for name in FOLDERS if (data / name).is_dir())]
    for prefix, top in trees:
        for place, folders, files, folder in os.fwalk(top.resolve(), onerror=note):
            for name in folders + files:
                try:
                    status = os.stat(name, dir_fd=folder, follow_symlinks=False)
                except OSError as error:
                    note(error)
                else:
                    yield prefix / Path(place).relative_to(top.resolve()) / name, folder, status


def _add(
    tar: tarfile.TarFile, name: Path, folder: int, status: os.stat_result, advance: Callable[[int], None]
) -> str | None:
    member = tarfile.TarInfo(name.as_posix())
    member.mode, member.mtime = status.st_mode & 0o777, int(status.st_mtime)
    descriptor = None
    try:
        if stat.S_ISREG(status.st_mode):
            descriptor = os.open(name.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        elif stat.S_ISLNK(status.st_mode):
            member.type, member.linkname = tarfile.SYMTYPE, os.readlink(name.name, dir_fd=folder)
        else:
            member.type = tarfile.DIRTYPE if stat.S_ISDIR(status.st_mode) else tarfile.FIFOTYPE
    except OSError as error:
        return f"was left out: {error.strerror}"
    if descriptor is None:
        if not _belongs(member):
            return "was left out: it is not a file, a folder or a link inside a workspace"
        tar.addfile(member)
        return None
    with open(descriptor, "rb") as file:
        before = os.fstat(descriptor)
        member.size = before.st_size
        if _belongs(member):
            tar.addfile(member, _Padded(file, advance))
        return "changed while it was read" if os.fstat(descriptor).st_mtime_ns != before.st_mtime_ns else None


class _Padded:
    """Gives as many bytes as the member's header promised, even if the file shrinks meanwhile."""

    def __init__(self, file: IO[bytes], advance: Callable[[int], None]) -> None:
        self._file = file
        self._advance = advance

    def read(self, size: int = 0, /) -> bytes:
        self._advance(size)
        return self._file.read(size).ljust(size, b"\0")


def _belongs(member: tarfile.TarInfo) -> bool:
    parts = PurePosixPath(member.name).parts
    if not parts or ".." in parts or "\0" in member.name + member.linkname:
        return False
    if member.issym():  # such as a virtual environment's python; the tools never follow one out
        return parts[0] == "workspaces" and len(parts) > 2
    if len(parts) == 1:
        return member.isfile() if parts[0] in DATABASES else parts[0] in FOLDERS and member.isdir()
    return parts[0] in FOLDERS and (member.isfile() or member.isdir())


def unpack(file: Path, target: Path, progress: OnProgress) -> None:
    """Into an empty folder. Writes nothing outside it, whatever the file holds."""
    size = file.stat().st_size
    with file.open("rb") as raw, gzip.GzipFile(fileobj=raw) as stream:
        try:
            with tarfile.open(fileobj=stream, mode="r|") as tar:
                _check_manifest(tar)
                _extract(tar, target, lambda: progress(raw.tell(), size))
            while stream.read(2**20):  # the checksum comes last
                pass
        except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, OverflowError, ValueError):
            raise Unusable("is damaged, cut short or not a Sidegate backup. Use another copy") from None
        except (FileExistsError, NotADirectoryError):
            raise Unusable(
                "holds the same path twice, so Sidegate did not write it. Use another copy"
            ) from None


def _check_manifest(tar: tarfile.TarFile) -> None:
    head = tar.next()
    manifest = tar.extractfile(head) if head and head.name == MANIFEST and head.isfile() else None
    match manifest and json.loads(manifest.read(500)):
        case {"format": int(version)} if version > FORMAT:
            raise Unusable("was written by a newer Sidegate. Upgrade this one first")
        case {"format": int()}:
            return
    raise Unusable("is not a Sidegate backup. Give a file that `sidegate backup` wrote")


def _extract(tar: tarfile.TarFile, target: Path, tick: Callable[[], None]) -> None:
    links = []
    while member := tar.next():
        if not _belongs(member):
            raise Unusable(f"holds {member.name!r}, which has no place in a data folder. Use another copy")
        path = target / member.name
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        if member.issym():
            links.append((path, member.linkname))
        elif member.isdir():
            path.mkdir(0o700, exist_ok=True)
        elif content := tar.extractfile(member):
            with path.open("xb") as out:
                while chunk := content.read(2**16):
                    out.write(chunk)
                    tick()
            path.chmod(member.mode & 0o777)
            os.utime(path, (member.mtime, member.mtime))
    # Last, so that nothing is ever written through one.
    for path, destination in links:
        path.symlink_to(destination)
