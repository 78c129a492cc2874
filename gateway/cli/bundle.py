"""The backup file: a gzipped tar of a manifest, the databases and the data folder's trees.

Holes in sparse files and further names of hard-linked files are only recorded, in GNU tar's way. A backup
therefore never reads or restores more bytes than the files take on the disk.
"""

import errno
import gzip
import io
import json
import os
import stat
import tarfile
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple, cast

from gateway.cli.home import DATABASES, FOLDERS, PLATFORM_STATE

FORMAT = 1
MANIFEST = "sidegate-backup.json"

_DEEPEST = 100
_LONGEST_PATH = 3000
"""Linux allows 4,096 bytes, and a restore puts the data folder's own path in front."""
_CHUNK = 2**16
_CANNOT_HOLD = (errno.ENAMETOOLONG, errno.EILSEQ, errno.EINVAL, errno.EFBIG, errno.EMLINK)
"""These errors mean that a file system refuses one file, and will take the others."""

OnProgress = Callable[[int, int], None]
Extents = list[tuple[int, int]]
"""Each extent is the offset and length of a stretch of a file that is not a hole."""


class Unusable(Exception):
    """The backup can't be restored. The text says why, and is written to follow the file's name."""


class _Entry(NamedTuple):
    name: PurePosixPath
    folder: int
    """The entry is reached through its open folder, because an agent at work may swap any path for a link."""
    status: os.stat_result


def pack(out: IO[bytes], snapshots: Path, data: Path, progress: OnProgress) -> list[str]:
    """Writes the backup's archive, and returns a note on each file that could not be saved whole."""
    notes: list[str] = []
    statuses = (entry.status for entry in _entries(snapshots, data, []))
    total = sum(min(status.st_size, status.st_blocks * 512) // max(1, status.st_nlink) for status in statuses)
    done = 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        progress(done, max(done, total))

    with tarfile.open(fileobj=out, mode="w:gz", compresslevel=3) as tar:
        manifest = json.dumps({"format": FORMAT}).encode()
        head = tarfile.TarInfo(MANIFEST)
        head.size = len(manifest)
        tar.addfile(head, io.BytesIO(manifest))
        packer = _Packer(tar, advance)
        for entry in _entries(snapshots, data, notes):
            if why := packer.add(entry):
                notes.append(_note(entry.name, why))
    return notes


def _note(name: PurePosixPath | str, why: str) -> str:
    name = str(name)
    return f"{name if len(name) <= 200 else f'{name[:130]}…{name[-60:]}'!r} {why}"


def _entries(snapshots: Path, data: Path, notes: list[str]) -> Iterator[_Entry]:
    yield from _walk(PurePosixPath(), str(snapshots.resolve()), None, notes)
    for name in FOLDERS:
        if name != PLATFORM_STATE and (data / name).is_dir():  # That one is among the snapshots.
            yield from _walk(PurePosixPath(name), str((data / name).resolve()), None, notes)


def _walk(name: PurePosixPath, path: str, parent: int | None, notes: list[str]) -> Iterator[_Entry]:
    """Yields all that lies in the folder, which `path` names within `parent`."""
    with ExitStack() as held:
        try:
            folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
            held.callback(os.close, folder)
            children = sorted(os.listdir(folder))
        except OSError as error:
            notes.append(_note(name, f"was left out: {error.strerror}"))
            return
        for child in children:
            try:
                entry = _Entry(name / child, folder, os.stat(child, dir_fd=folder, follow_symlinks=False))
            except OSError as error:
                notes.append(_note(name / child, f"was left out: {error.strerror}"))
                continue
            if len(entry.name.parts) > _DEEPEST:
                notes.append(_note(entry.name, f"was left out: it lies more than {_DEEPEST} folders deep"))
            elif len(os.fsencode(entry.name)) > _LONGEST_PATH:
                notes.append(_note(entry.name, f"was left out: its path is over {_LONGEST_PATH:,} bytes"))
            else:
                yield entry
                if stat.S_ISDIR(entry.status.st_mode):
                    yield from _walk(entry.name, child, folder, notes)


class _Packer:
    def __init__(self, tar: tarfile.TarFile, advance: Callable[[int], None]) -> None:
        self._tar = tar
        self._advance = advance
        self._first_names: dict[tuple[int, int, int], str] = {}

    def add(self, entry: _Entry) -> str | None:
        """Adds an entry to the archive, and returns what went wrong if it was not saved whole."""
        name, folder, status = entry
        member = tarfile.TarInfo(str(name))
        member.mode, member.mtime = status.st_mode & 0o777, int(status.st_mtime)
        with ExitStack() as held:
            content = None
            try:
                if first := self._first_names.get(_identity(status)):
                    member.type, member.linkname = tarfile.LNKTYPE, first
                elif stat.S_ISREG(status.st_mode):
                    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
                    held.callback(os.close, descriptor := os.open(name.name, flags, dir_fd=folder))
                    content = _Content(descriptor, self._advance)
                    content.describe(member)
                elif stat.S_ISLNK(status.st_mode):
                    member.type, member.linkname = tarfile.SYMTYPE, os.readlink(name.name, dir_fd=folder)
                else:
                    member.type = tarfile.DIRTYPE if stat.S_ISDIR(status.st_mode) else tarfile.FIFOTYPE
            except OSError as error:
                return f"was left out: {error.strerror}"
            if not _belongs(member):
                return "was left out: it is not a file, a folder or a link inside a workspace"
            self._tar.addfile(member, content)
            if content and status.st_nlink > 1:
                self._first_names[_identity(status)] = member.name
            return content.problem() if content else None


def _identity(status: os.stat_result) -> tuple[int, int, int]:
    """Returns what identifies a file.

    The time tells a file from an earlier one whose inode it has taken over.
    """
    return status.st_dev, status.st_ino, status.st_ctime_ns


class _Content:
    """A file's content has as many bytes as its header promised, even if it shrinks or fails meanwhile."""

    def __init__(self, descriptor: int, advance: Callable[[int], None]) -> None:
        self._descriptor = descriptor
        self._advance = advance
        self._before = os.fstat(descriptor)
        self._extents = deque(_extents(descriptor, self._before))
        self._failure = ""

    def describe(self, member: tarfile.TarInfo) -> None:
        member.size = sum(length for _, length in self._extents)
        if member.size < self._before.st_size:
            extents = [*self._extents, (self._before.st_size, 0)]
            member.pax_headers = {
                "GNU.sparse.size": str(self._before.st_size),
                "GNU.sparse.numblocks": str(len(extents)),
                "GNU.sparse.map": ",".join(f"{offset},{length}" for offset, length in extents),
            }

    def read(self, size: int = 0, /) -> bytes:
        self._advance(size)
        data = b""
        while len(data) < size:
            offset, length = self._extents.popleft()
            wanted = min(length, size - len(data))
            if wanted < length:
                self._extents.appendleft((offset + wanted, length - wanted))
            data += self._read_at(offset, wanted).ljust(wanted, b"\0")
        return data

    def _read_at(self, offset: int, size: int) -> bytes:
        try:
            return b"" if self._failure else os.pread(self._descriptor, size, offset)
        except OSError as error:
            self._failure = f"was saved only up to byte {offset:,}: {error.strerror}"
            return b""

    def problem(self) -> str | None:
        changed = os.fstat(self._descriptor).st_mtime_ns != self._before.st_mtime_ns
        return self._failure or ("changed while it was read" if changed else None)


def _extents(descriptor: int, status: os.stat_result) -> Extents:
    size = status.st_size
    if status.st_blocks * 512 >= size:
        return [(0, size)]
    extents, end = [], 0
    try:
        while (start := os.lseek(descriptor, end, os.SEEK_DATA)) < size:
            end = min(os.lseek(descriptor, start, os.SEEK_HOLE), size)
            extents.append((start, end - start))
    except OSError as error:
        if error.errno != errno.ENXIO:  # This error only says that the rest of the file is a hole.
            raise
    return extents


def _belongs(member: tarfile.TarInfo) -> bool:
    parts = PurePosixPath(member.name).parts
    if not parts or ".." in parts or "\0" in member.name + member.linkname:
        return False
    if member.issym():  # A link may lead anywhere, since the tools never follow one out of a workspace.
        return parts[0] == "workspaces" and len(parts) > 2
    if len(parts) == 1:
        return member.isfile() if parts[0] in DATABASES else parts[0] in FOLDERS and member.isdir()
    return parts[0] in FOLDERS and (member.isfile() or member.isdir() or member.islnk())


def unpack(file: Path, target: Path, progress: OnProgress) -> list[str]:
    """Fills an empty folder, and writes nothing outside it. Returns a note on each file left out."""
    size = file.stat().st_size
    with file.open("rb") as raw, gzip.GzipFile(fileobj=raw) as stream:
        try:
            with tarfile.open(fileobj=stream, mode="r|") as tar:
                _check_manifest(tar)
                notes = _extract(tar, target, lambda: progress(raw.tell(), size))
            while stream.read(2**20):  # The checksum comes last.
                pass
        except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, OverflowError, ValueError):
            raise Unusable("is damaged, cut short or not a Sidegate backup. Use another copy") from None
        except (FileExistsError, NotADirectoryError):
            raise Unusable(
                "holds the same path twice, so Sidegate did not write it. Use another copy"
            ) from None
    return notes


def _check_manifest(tar: tarfile.TarFile) -> None:
    head = tar.next()
    manifest = tar.extractfile(head) if head and head.name == MANIFEST and head.isfile() else None
    match manifest and json.loads(manifest.read(500)):
        case {"format": int(version)} if version > FORMAT:
            raise Unusable("was written by a newer Sidegate. Upgrade this one first")
        case {"format": int()}:
            return
    raise Unusable("is not a Sidegate backup. Give a file that `sidegate backup` wrote")


def _extract(tar: tarfile.TarFile, target: Path, tick: Callable[[], None]) -> list[str]:
    notes: list[str] = []
    links = []
    while member := tar.next():
        if not _belongs(member) or (member.islnk() and not _is_in_a_tree(member.linkname)):
            raise Unusable(f"holds {member.name!r}, which has no place in a data folder. Use another copy")
        path = target / member.name
        with _noting_refusal(member, notes):
            _make_folder(path if member.isdir() else path.parent)
            if member.issym():
                links.append(member)
            elif member.islnk() and os.path.isfile(target / member.linkname):
                os.link(target / member.linkname, path)
            elif member.islnk():
                notes.append(_note(member.name, "was not restored: it is another name of a missing file"))
            elif member.isfile():
                _write(tar, member, path, tick)
    # Symbolic links are made last, so that nothing is ever written through one.
    for member in links:
        with _noting_refusal(member, notes):
            (target / member.name).symlink_to(member.linkname)
    return notes


def _is_in_a_tree(name: str) -> bool:
    return "/" in name.strip("/") and _belongs(tarfile.TarInfo(name))


@contextmanager
def _noting_refusal(member: tarfile.TarInfo, notes: list[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _CANNOT_HOLD or member.name in DATABASES:
            raise
        notes.append(_note(member.name, f"was not restored: {error.strerror}"))


def _make_folder(folder: Path) -> None:
    """Makes a folder and its parents in a loop, since a deep path would exhaust `Path.mkdir`'s recursion."""
    if not folder.is_dir():
        for missing in reversed([folder, *takewhile(lambda parent: not parent.is_dir(), folder.parents)]):
            missing.mkdir(0o700)


def _write(tar: tarfile.TarFile, member: tarfile.TarInfo, path: Path, tick: Callable[[], None]) -> None:
    extents = cast("Extents | None", member.sparse) or [(0, member.size)]
    # The member is read as it is stored, because tarfile would fill each hole with zeros.
    member.sparse, member.size = None, sum(length for _, length in extents)
    content = cast("IO[bytes]", tar.extractfile(member))
    with path.open("xb") as out, ExitStack() as undo:
        undo.callback(path.unlink)
        for offset, length in extents:
            out.seek(offset)
            for done in range(0, length, _CHUNK):
                out.write(content.read(min(_CHUNK, length - done)))
                tick()
        out.truncate()
        undo.pop_all()
    path.chmod(member.mode & 0o777)
    with suppress(OverflowError):
        os.utime(path, (member.mtime, member.mtime))
