"""Carries a folder's changed files to the other side of its mirror. Each step is safe to repeat.

One side offers, the other accepts, and then the first settles. A ledger has each file as both last had it.
"""

import hashlib
import io
import os
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import BinaryIO, Literal

from core.host.errors import ToolError, require_room
from core.host.git_layout import checkout_at, controls_git, git_controls, real_path
from core.host.mirror.parcels import IN, LISTING_BYTES, OUT, PART_BYTES, checkout_of, ledger_at
from core.host.operations import Here, operation
from core.host.repositories.git import desk_git
from core.host.repositories.seats import Shelf, load, save
from core.host.snapshots.finding import holds_dependencies
from core.host.snapshots.store import DRAFT

MOST_FILES, MOST_BYTES = 100_000, 2_000_000_000
BESIDE = ".from-pod"
"""Where both sides have changed a file, the pod's version gets this ending."""
_IGNORED_IN_A_FOLDER, _IGNORED_FILES, _IGNORED_FILE_BYTES, _IGNORED_BYTES = 500, 5000, 5_000_000, 100_000_000
_LONGEST_LINK = 4096
_TICK_SECONDS = 0.02

Agreed = dict[str, tuple[str, str]]
"""Each path has the stamp of this side's file, and the digest of what both had."""


@dataclass(frozen=True, slots=True)
class Change:
    path: str
    kind: Literal["file", "link", "gone"]
    size: int = 0
    """So many bytes of the parcel are its contents, or its target."""
    permissions: int = 0
    ignored: bool = False


@dataclass(slots=True)
class Objections:
    refused: list[str] = field(default_factory=list)
    beside: list[str] = field(default_factory=list)


@operation(outside=True, seconds=600, largest=LISTING_BYTES)
def offer(here: Here, ledger: str) -> list[Change]:
    """Lists what has changed on this side, and makes a parcel of the contents."""
    folder = ledger_at(here, ledger)
    agreed: Agreed = load(folder / "files", Agreed, {})
    listed = dict.fromkeys(agreed, False) | _listing(here)
    is_direct = {each: real_path(here.root / each) == here.root / each for each in set(map(_above, listed))}
    found = {path: _status(f"{here.root}/{path}") if is_direct[_above(path)] else None for path in listed}
    found = {path: each for path, each in found.items() if _stamp(each) != agreed.get(path, ("", ""))[0]}
    if not found:
        return []
    size = sum(each.st_size for each in found.values() if each)
    if size > MOST_BYTES or len(found) > MOST_FILES:
        raise ToolError(
            f"{len(found):,} files with {size:,} bytes have changed, over the limit of {MOST_FILES:,} or "
            f"{MOST_BYTES:,}. Delete some, or add them to .gitignore."
        )
    require_room(folder, size)
    time.sleep(_TICK_SECONDS)  # A change after the reading then has another stamp.
    changes, offered = [], Agreed()
    with open(folder / OUT, "wb") as parcel:
        for path, status in found.items():
            start = parcel.tell()
            with suppress(OSError):  # It has changed again, or can't be read.
                offered[path] = _stamp(status), _digest(here.root / path, status, parcel)
            if path in offered and not (status and offered[path][1] == agreed.get(path, ("", ""))[1]):
                changes.append(_change(path, status, parcel.tell() - start, ignored=listed[path]))
            else:
                parcel.truncate(parcel.seek(start))
    save(folder / "offered", offered)
    if not changes:
        settle.function(here, ledger)
    return changes


@operation(outside=True, seconds=120)
def settle(here: Here, ledger: str) -> None:
    """Notes that the other side has what was last offered."""
    folder = ledger_at(here, ledger)
    agreed = load(folder / "files", Agreed, Agreed()) | load(folder / "offered", Agreed, Agreed())
    save(folder / "files", {path: each for path, each in agreed.items() if each[1]})
    for name in ("offered", OUT):
        (folder / name).unlink(missing_ok=True)


@operation(outside=True, seconds=600)
def accept(here: Here, ledger: str, changes: Sequence[Change], from_pod: bool) -> Objections:
    """Makes the other side's changes here. A pod may change only what a sandboxed command could."""
    assert here.state
    checkout_of(here)
    folder, objections = ledger_at(here, ledger), Objections()
    agreed: Agreed = load(folder / "files", Agreed, {})
    (folder / IN).touch()
    require_room(here.root, sum(each.size for each in changes))
    with Shelf(here.state, here.root).locked(), open(folder / IN, "rb") as parcel:
        (folder / IN).unlink()
        end = 0
        for change in sorted(changes, key=lambda each: each.kind != "gone"):
            parcel.seek(end)
            end += change.size
            try:
                if from_pod and not _is_allowed(here.root, change.path):
                    raise PermissionError
                if _make(here.root, change, parcel, agreed, from_pod=from_pod):
                    objections.beside.append(change.path)
            except (PermissionError, NotADirectoryError, FileExistsError, ValueError):
                objections.refused.append(change.path[:200])
                if change.path in agreed:  # This side's version is offered again.
                    agreed[change.path] = "unsent", "unsent"
        save(folder / "files", agreed)
    return Objections(objections.refused[:10], objections.beside[:10])


def _is_allowed(root: Path, path: str) -> bool:
    """Whether a path lies in the folder, and has no say in what git runs. A link above a hook has one."""
    parts, file = path.split("/"), root / path
    if {"", ".", ".."} & set(parts) or len(os.fsencode(file)) > 4000:
        return False
    if max(len(os.fsencode(each)) for each in parts) > 255 - len(BESIDE) or controls_git(root, file):
        return False
    checkouts = filter(None, map(checkout_at, file.parents))
    named = (each for checkout in checkouts for paths in git_controls(checkout) for each in paths)
    return not any(file in (each, *each.parents, *real_path(each).parents) for each in named)


def _make(root: Path, change: Change, parcel: BinaryIO, agreed: Agreed, *, from_pod: bool) -> bool:
    """Makes one change, and returns whether both sides had changed the file."""
    path, file = change.path, root / change.path
    is_direct = real_path(file.parent) == file.parent
    status, (stamp, digest) = _status(file) if is_direct else None, agreed.get(path, ("", ""))
    present = digest if status and _stamp(status) == stamp else _digest(file, status)
    if change.kind == "gone":
        agreed.pop(path, None)
        if status and present == digest:
            file.unlink()
            with suppress(OSError):
                for each in file.parents[: path.count("/")]:
                    each.rmdir()
        return False
    if not is_direct or (change.kind == "link" and not 0 < change.size < _LONGEST_LINK):
        raise PermissionError
    if from_pod and change.ignored and status and not digest:  # Each side has built its own.
        return False
    file.parent.mkdir(parents=True, exist_ok=True)
    arrived = _write(draft := file.with_name(f"{DRAFT}mirror"), change, parcel)
    is_folder = file.is_dir() and not file.is_symlink() and not _remove_empty(file)
    clash = is_folder or present not in ("", digest, arrived)
    if clash and from_pod:
        if not _is_allowed(root, path + BESIDE) or Path(f"{file}{BESIDE}").is_dir():
            draft.unlink()
            raise PermissionError
        draft.replace(f"{file}{BESIDE}")
        agreed[path] = "unsent", arrived
        return True
    if clash:
        file.replace(f"{file}{BESIDE}")
    draft.unlink() if present == arrived else draft.replace(file)
    agreed[path] = _stamp(_status(file)), arrived
    return clash


def _remove_empty(folder: Path) -> bool:
    with suppress(OSError):
        for each, _, _ in os.walk(folder, topdown=False):
            os.rmdir(each)
    return not folder.exists()


def _write(draft: Path, change: Change, parcel: BinaryIO) -> str:
    draft.unlink(missing_ok=True)
    if change.kind == "link":
        draft.symlink_to(os.fsdecode(parcel.read(change.size)))
    else:
        with open(draft, "xb") as file:
            for done in range(0, change.size, PART_BYTES):
                file.write(parcel.read(min(PART_BYTES, change.size - done)))
        draft.chmod(change.permissions & 0o777 | 0o400)
    return _digest(draft, draft.lstat())


def _listing(here: Here) -> dict[str, bool]:
    """Returns the files that are mirrored, and whether git ignores each.

    Ignored ones count only while they are few and small, and are no dependencies.
    """
    git, root = desk_git(checkout_of(here)), str(here.root)
    listing = ("ls-files", "-z", "--others", "--exclude-standard")
    named = (each.removesuffix("/") for each in git(*listing, "--cached").split("\0")[:-1])
    found = {path: False for each in named for path in _files_at(root, each)}
    files, room = _IGNORED_FILES, _IGNORED_BYTES
    for top in git(*listing, "--ignored", "--directory").split("\0")[:-1]:
        inside = list(islice(_files_at(root, top.removesuffix("/")), _IGNORED_IN_A_FOLDER + 1))
        for path in inside if len(inside) <= min(files, _IGNORED_IN_A_FOLDER) else ():
            status = None if path in found else _status(f"{root}/{path}")
            if status and status.st_size <= min(room, _IGNORED_FILE_BYTES):
                found[path], files, room = True, files - 1, room - status.st_size
    return found


def _files_at(root: str, top: str) -> Iterator[str]:
    """Yields a file, or those below a folder, such as a submodule. Links are never followed."""
    waiting = [top]
    for path in waiting:
        name, file = os.path.basename(path), f"{root}/{path}"
        with suppress(OSError):
            if name == ".git" or name.startswith(DRAFT):
                continue
            if not stat.S_ISDIR(os.lstat(file).st_mode):
                yield path
            elif not holds_dependencies(file):
                waiting += (f"{path}/{each}" for each in os.listdir(file))


def _above(path: str) -> str:
    return path.rpartition("/")[0]


def _status(file: Path | str) -> os.stat_result | None:
    with suppress(FileNotFoundError, NotADirectoryError):
        if stat.S_IFMT((status := os.lstat(file)).st_mode) in (stat.S_IFREG, stat.S_IFLNK):
            return status
    return None


def _stamp(status: os.stat_result | None) -> str:
    return f"{status.st_ino} {status.st_size} {status.st_ctime_ns}" if status else ""


def _change(path: str, status: os.stat_result | None, size: int, *, ignored: bool) -> Change:
    if not status:
        return Change(path, "gone")
    kind: Literal["file", "link"] = "link" if stat.S_ISLNK(status.st_mode) else "file"
    return Change(path, kind, size, status.st_mode & 0o777, ignored)


def _digest(file: Path, status: os.stat_result | None, copy: BinaryIO | None = None) -> str:
    """Returns what stands for a file's kind and contents, which are also written to `copy`."""
    if not status:
        return ""
    is_link = stat.S_ISLNK(status.st_mode)
    digest = hashlib.sha256(b"link " if is_link else b"%o " % (status.st_mode & 0o377))
    with _opened(file, is_link=is_link) as source:
        for done in range(0, status.st_size, PART_BYTES):
            digest.update(part := source.read(min(PART_BYTES, status.st_size - done)))
            if copy:
                copy.write(part)
    return digest.hexdigest()[:32]


def _opened(file: Path, *, is_link: bool) -> BinaryIO:
    if is_link:
        return io.BytesIO(os.fsencode(file.readlink()))
    return open(os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb")
