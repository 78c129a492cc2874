"""Files that come from a chat, and that leave for one.

A conversation's files lie on its shelf: a folder under the state folder, outside every workspace.
"""

import filecmp
import itertools
import os
import re
import shutil
import stat
import subprocess
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from core.host.errors import require_room
from core.host.files import access
from core.host.lifeline import uninterrupted
from core.host.operations import Here, operation
from core.host.policy import UPLOADS, Policy
from core.host.sandbox.planner import under

PART_BYTES = 2**23
_STEM_BYTES = 120


@dataclass(frozen=True, slots=True)
class FilePart:
    name: str
    size: int
    inode: int
    data: bytes


@dataclass(frozen=True, slots=True)
class Kept:
    name: str
    displaced: bool
    """The project has an `uploads/` of its own, which commands see in place of the conversation's."""


@operation(largest=PART_BYTES + 2**16)
def read_part(here: Here, path: str, offset: int) -> FilePart:
    with access.open_inside(here, path) as file, access.explained(path):
        status, name = os.fstat(file.fileno()), access.resolve(here, path).name
        return FilePart(name, status.st_size, status.st_ino, os.pread(file.fileno(), PART_BYTES, offset))


@operation(seconds=300)
def store(here: Here, path: str, data: bytes) -> None:
    with uninterrupted():
        access.store(here, path, data)


def _shelves_of(policy: Policy) -> bytes:
    return "\n".join(policy.shelves).encode()


def _folders(here: Here) -> list[Path]:
    assert here.state
    return [under(here.state, each) for each in here.given.decode().split()]


@operation(outside=True, seconds=300, given=_shelves_of)
def keep(here: Here, name: str, data: bytes, shelf: str = "") -> Kept:
    """Puts a file on that shelf, or else on the conversation's, under a name that nothing in sight has."""
    assert here.state
    seen = _folders(here)
    folder = under(here.state, shelf) if shelf else seen[0]
    with access.explained("uploads"), uninterrupted():
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        require_room(folder, len(data))
        with _new_file(folder, _safe_name(name), [*seen, here.root / "uploads"]) as file:
            file.write(data)
    return Kept(Path(file.name).name, access.has_own_uploads(here.root))


def move(old: Path, new: Path) -> None:
    """Moves one shelf's files to another.

    Each keeps the name that the agent was told, so an older one of that name steps aside.
    """
    new.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name in os.listdir(old):
        if os.path.lexists(new / name):
            os.rename(new / name, new / free_name(name, [new, old]))
        os.rename(old / name, new / name)
    old.rmdir()


def free_name(name: str, folders: Sequence[Path]) -> str:
    """Returns a name like this one that none of the folders has."""
    return _unused(_safe_name(name), folders)


@operation(outside=True, seconds=300)
def copy_named(here: Here, sources: Sequence[str], target: str, text: str) -> None:
    """Copies the files whose names the text holds. Commands can write a shelf, so no link is followed."""
    assert here.state
    new = under(here.state, target)
    for old in filter(Path.is_dir, (under(here.state, each) for each in sources)):
        for name in os.listdir(old):
            named = re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)", text, re.ASCII)
            if named and not os.path.lexists(new / name):
                new.mkdir(mode=0o700, parents=True, exist_ok=True)
                copy_plain(old / name, new)


@operation(seconds=600)
def adopt(here: Here, names: Sequence[str], needed: Sequence[str]) -> None:
    """Takes uploads out of the workspace, where formats 1 and 2 kept them.

    One that is `needed` there, or that git tracks, is only copied.
    """
    old, new = here.root / "uploads", here.mounted(UPLOADS)
    for name in () if old.is_symlink() else names:
        with uninterrupted():
            if os.path.lexists(new / name):
                is_kept = os.path.isfile(old / name) and filecmp.cmp(old / name, new / name, shallow=False)
            else:
                is_kept = copy_plain(old / name, new)
            if is_kept and name not in needed and not _is_tracked(old / name):
                (old / name).unlink()


def _is_tracked(file: Path) -> bool:
    command = ["git", "-c", "core.fsmonitor=false", "ls-files", "--", file.name]
    with suppress(OSError):
        return bool(subprocess.run(command, cwd=file.parent, capture_output=True).stdout)
    return False


def copy_plain(file: Path, folder: Path) -> bool:
    """Copies a plain file into a folder, and returns False for anything else."""
    try:
        descriptor = os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return False
    try:
        if not stat.S_ISREG((status := os.fstat(descriptor)).st_mode):
            return False
        require_room(folder, status.st_size)
        with open(descriptor, "rb", closefd=False) as old, _new_file(folder, (file.name, ""), []) as new:
            shutil.copyfileobj(old, new)
    finally:
        os.close(descriptor)
    return True


@contextmanager
def _new_file(folder: Path, name: tuple[str, str], beside: Sequence[Path]) -> Iterator[BinaryIO]:
    while True:
        path = folder / _unused(name, [folder, *beside])
        with suppress(FileExistsError):
            file = open(path, "xb")  # noqa: SIM115 - It is closed below.
            break
    try:
        with file:
            yield file
            file.flush()
            os.fsync(file.fileno())
    except OSError:  # Half a file would pass for the whole, and keep the disk full.
        path.unlink()
        raise


def _unused(name: tuple[str, str], folders: Sequence[Path]) -> str:
    stem, suffix = name
    names = (f"{stem}-{number}{suffix}" if number > 1 else stem + suffix for number in itertools.count(1))
    return next(each for each in names if not any(os.path.lexists(folder / each) for folder in folders))


def _safe_name(name: str) -> tuple[str, str]:
    """Returns a stem and suffix that need no quoting, and look like no option, hidden file or git file."""
    last = unicodedata.normalize("NFC", re.split(r"[/\\]", name)[-1])
    plain = "".join(c if c in ".-" or unicodedata.category(c)[0] in "LMN" else " " for c in last)
    stem, suffix = "_".join(plain.split()), ""
    if found := re.search(r"(\.tar)?\.[A-Za-z0-9]{1,12}$", stem):
        stem, suffix = stem[: found.start()], found[0]
    stem = stem.strip("._-").encode()[:_STEM_BYTES].decode(errors="ignore") or "file"
    return "HEAD_" if stem + suffix == "HEAD" else stem, suffix
