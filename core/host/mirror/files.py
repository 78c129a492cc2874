"""Carries a folder's changed files to the other side of its mirror. Each step is safe to repeat.

One side offers, the other accepts, and then the first settles. A ledger has each file as both last had it.
"""

import os
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import BinaryIO, Literal

from core.host.dependencies import holds_dependencies
from core.host.errors import ToolError, require_room
from core.host.git_layout import checkout_at, controls_git, git_controls, real_path
from core.host.mirror.parcels import IN, LISTING_BYTES, OUT, checkout_of, ledger_at
from core.host.mirror.spots import plain_status, spot_at
from core.host.operations import Here, operation
from core.host.repositories.git import desk_git
from core.host.repositories.seats import Shelf, load, save
from core.host.snapshots.store import DRAFT

MOST_FILES, MOST_BYTES = 100_000, 2_000_000_000
BESIDE = ".from-pod"
"""Where both sides have changed a file, the pod's version gets this ending."""
_IGNORED_IN_A_FOLDER, _IGNORED_FILES, _IGNORED_FILE_BYTES, _IGNORED_BYTES = 500, 5000, 5_000_000, 100_000_000
_LONGEST_LINK = 4096
_TICK_SECONDS = 0.02
_NONE, _UNSENT = ("", ""), "unsent"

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
    listing, withheld = _listing(here), _withheld(here)
    listed = dict.fromkeys(agreed, False) | listing
    listed = {path: each for path, each in listed.items() if not f"{path}/".casefold().startswith(withheld)}
    is_direct = {each: real_path(here.root / each) == here.root / each for each in set(map(_above, listed))}
    found = {
        path: plain_status(f"{here.root}/{path}") if is_direct[_above(path)] else None for path in listed
    }
    found = {
        path: each
        for path, each in found.items()
        if _stamp(each) != agreed.get(path, _NONE)[0]
        and (path in listing or not each or each.st_size <= _IGNORED_FILE_BYTES)  # An ignored one may grow.
    }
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
                offered[path] = _stamp(status), _copy(here.root, path, status, parcel) if status else ""
            if path in offered and not (status and offered[path][1] == agreed.get(path, _NONE)[1]):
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
    withheld = _withheld(here)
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
                if from_pod and not _is_allowed(here.root, change.path, withheld):
                    raise PermissionError
                if change.kind == "gone":
                    _delete(here.root, change.path, agreed)
                elif _put(here.root, change, parcel, agreed, from_pod=from_pod):
                    objections.beside.append(change.path)
            except (PermissionError, NotADirectoryError, IsADirectoryError, ValueError):
                objections.refused.append(change.path[:200])
                if change.path in agreed:  # This side's version is offered again.
                    agreed[change.path] = _UNSENT, _UNSENT
        save(folder / "files", agreed)
    return Objections(objections.refused[:10], objections.beside[:10])


def _copy(root: Path, path: str, status: os.stat_result, parcel: BinaryIO) -> str:
    with spot_at(root, path) as spot:
        return spot.digest(status, parcel)


def _withheld(here: Here) -> tuple[str, ...]:
    """Returns what a sandbox would hide in the folder, such as Sidegate's settings. Each ends in a slash."""
    named = (*here.hidden, checkout_of(here).common_folder)
    return tuple(f"{each.relative_to(here.root)}/".casefold() for each in named if here.root in each.parents)


def _is_allowed(root: Path, path: str, withheld: tuple[str, ...] = ()) -> bool:
    """Whether a path lies in the folder, and has no say in what git runs. A link above a hook has one."""
    parts, file, name = path.split("/"), root / path, f"{path}/".casefold()
    if name.startswith(withheld) or any(each.startswith(name) for each in withheld):
        return False
    if {"", ".", ".."} & set(parts) or len(os.fsencode(file)) > 4000:
        return False
    if max(len(os.fsencode(each)) for each in parts) > 255 - len(BESIDE) or controls_git(root, file):
        return False
    checkouts = filter(None, map(checkout_at, file.parents))
    named = (each for checkout in checkouts for paths in git_controls(checkout) for each in paths)
    return not any(file in (each, *each.parents, *real_path(each).parents) for each in named)


def _delete(root: Path, path: str, agreed: Agreed) -> None:
    """Deletes a file, unless it has changed here, and the folders that this leaves empty."""
    with suppress(FileNotFoundError, NotADirectoryError), spot_at(root, path) as spot:
        if (status := spot.status()) and spot.digest(status) == agreed.get(path, _NONE)[1]:
            spot.remove()
            with suppress(OSError):
                for above in Path(path).parents[:-1]:
                    with spot_at(root, str(above)) as folder:
                        os.rmdir(folder.name, dir_fd=folder.folder)
    agreed.pop(path, None)


def _put(root: Path, change: Change, parcel: BinaryIO, agreed: Agreed, *, from_pod: bool) -> bool:
    """Writes a file or a link, and returns whether both sides had changed it."""
    if change.kind == "link" and not 0 < change.size < _LONGEST_LINK:
        raise ValueError
    with spot_at(root, path := change.path, create=True) as spot:
        status, (stamp, digest) = spot.status(), agreed.get(path, _NONE)
        if from_pod and change.ignored and status and not digest:  # Each side has built its own.
            return False
        present = digest if status and _stamp(status) == stamp else spot.digest(status)
        (draft := spot.named(f"{DRAFT}mirror")).remove()
        try:
            if change.kind == "link":
                draft.link(parcel.read(change.size))
            else:
                draft.write(parcel, change.size, change.permissions)
            arrived = draft.digest(draft.status())
            if clash := spot.stays_a_folder() or present not in ("", digest, arrived):
                if from_pod and not _is_allowed(root, path + BESIDE):
                    raise PermissionError
                (draft if from_pod else spot).move(spot.name + BESIDE)
            if present != arrived and not (clash and from_pod):
                draft.move(spot.name)
        finally:
            draft.remove()
        agreed[path] = _UNSENT if clash and from_pod else _stamp(spot.status()), arrived
        return clash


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
            status = None if path in found else plain_status(f"{root}/{path}")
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


def _stamp(status: os.stat_result | None) -> str:
    return f"{status.st_ino} {status.st_size} {status.st_ctime_ns}" if status else ""


def _change(path: str, status: os.stat_result | None, size: int, *, ignored: bool) -> Change:
    if not status:
        return Change(path, "gone")
    kind: Literal["file", "link"] = "link" if stat.S_ISLNK(status.st_mode) else "file"
    return Change(path, kind, size, status.st_mode & 0o777, ignored)
