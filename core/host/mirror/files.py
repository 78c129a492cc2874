"""Carries a folder's changed files to the other side of its mirror. Each step is safe to repeat.

One side offers, the other accepts, and then the first settles. A ledger has each file as both last had it.
"""

import io
import os
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count, islice
from pathlib import Path
from typing import BinaryIO, Literal

from core.host.dependencies import holds_dependencies
from core.host.errors import ToolError, require_room
from core.host.git_layout import checkout_at, controls_git, git_controls, real_path
from core.host.mirror.parcels import IN, LISTING_BYTES, OUT, checkout_of, ledger_at
from core.host.mirror.spots import Spot, plain_status, spot_at
from core.host.operations import Here, operation
from core.host.repositories import nested
from core.host.repositories.git import desk_git
from core.host.repositories.seats import Shelf, load, save
from core.host.snapshots.store import DRAFT

MOST_FILES, MOST_BYTES = 100_000, 2_000_000_000
BESIDE = ".from-pod"
"""Where both sides have changed a file, the pod's version gets this ending."""
_IGNORED_IN_A_FOLDER, _IGNORED_FILES, _IGNORED_FILE_BYTES, _IGNORED_BYTES = 500, 5000, 5_000_000, 100_000_000
_LONGEST_LINK = 4096
_TICK_SECONDS = 0.02
_NONE, _UNSENT, _APART = ("", ""), "unsent", "apart"
"""After a clash the gateway's file is to be sent, unless each side has made its own ignored one."""

Extent = Literal["small", "all", "brought"]
"""So many ignored files travel. A pod gives all before it goes, and the next gets what pods brought."""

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
    replaces: str = ""
    """The sender last offered or agreed on this digest, so a file that has it is no clash."""


@dataclass(slots=True)
class Objections:
    refused: list[str] = field(default_factory=list)
    beside: list[str] = field(default_factory=list)


@operation(outside=True, seconds=600, largest=LISTING_BYTES)
def offer(here: Here, ledger: str, extent: Extent = "small") -> list[Change]:
    """Lists what has changed on this side, and makes a parcel of the contents."""
    folder = ledger_at(here, ledger)
    agreed: Agreed = load(folder / "files", Agreed, {})
    # The other side may or may not have what was never settled, so those paths are sent however they stand.
    unsettled = load(folder / "unsettled", dict[str, str], dict[str, str]())
    listing, withheld = _listing(here, extent), _withheld(here)
    shared = (path for path, (stamp, _) in agreed.items() if stamp != _APART)
    listed = dict.fromkeys((*shared, *unsettled), True) | listing
    listed = {path: each for path, each in listed.items() if not f"{path}/".casefold().startswith(withheld)}
    is_direct = {each: real_path(here.root / each) == here.root / each for each in set(map(_above, listed))}
    found = {
        path: plain_status(f"{here.root}/{path}") if is_direct[_above(path)] else None for path in listed
    }
    found = {
        path: each
        for path, each in found.items()
        if (path in unsettled or _stamp(each) != agreed.get(path, _NONE)[0])
        and (path in listing or not each or each.st_size <= _IGNORED_FILE_BYTES)  # An ignored one may grow.
    }
    if not found:
        return []
    size = sum(each.st_size for each in found.values() if each)
    if size > MOST_BYTES or len(found) > MOST_FILES:
        raise ToolError(
            f"{len(found):,} files with {size:,} bytes have changed, over the limit of {MOST_FILES:,} or "
            f"{MOST_BYTES:,}. Delete some{', or add them to .gitignore' * (extent == 'small')}."
        )
    require_room(folder, size)
    time.sleep(_TICK_SECONDS)  # A change after the reading then has another stamp.
    changes, offered = [], Agreed()
    with open(folder / OUT, "wb") as parcel:
        for path, status in found.items():
            start = parcel.tell()
            with suppress(OSError):  # It has changed again, or can't be read.
                offered[path] = _stamp(status), _copy(here.root, path, status, parcel) if status else ""
            before = unsettled.get(path, agreed.get(path, _NONE)[1])
            if path in offered and (path in unsettled or not status or offered[path][1] != before):
                changes.append(_change(path, status, parcel.tell() - start, before, ignored=listed[path]))
            else:
                parcel.truncate(parcel.seek(start))
    save(folder / "offered", offered)
    save(folder / "unsettled", unsettled | {each.path: offered[each.path][1] for each in changes})
    if not changes:
        settle.run_outside(here, ledger)
    return changes


@operation(outside=True, seconds=120)
def settle(here: Here, ledger: str) -> None:
    """Notes that the other side has what was last offered."""
    folder = ledger_at(here, ledger)
    offered = load(folder / "offered", Agreed, Agreed())
    agreed = load(folder / "files", Agreed, Agreed()) | offered
    save(folder / "files", {path: each for path, each in agreed.items() if each[1]})
    unsettled = load(folder / "unsettled", dict[str, str], dict[str, str]())
    save(folder / "unsettled", {path: each for path, each in unsettled.items() if path not in offered})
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
    with (shelf := Shelf(here.state, here.root)).locked(), open(folder / IN, "rb") as parcel:
        (folder / IN).unlink()
        end = 0
        for change in sorted(changes, key=lambda each: each.kind != "gone"):
            parcel.seek(end)
            end += change.size
            try:
                if from_pod and not _is_allowed(here.root, change.path, withheld):
                    raise PermissionError
                if change.kind == "gone":
                    _delete(here.root, change, agreed)
                elif _put(here.root, change, parcel, agreed, from_pod=from_pod):
                    objections.beside.append(change.path)
            except (PermissionError, NotADirectoryError, IsADirectoryError, ValueError):
                objections.refused.append(change.path[:200])
                if change.path in agreed:  # This side's version is offered again.
                    agreed[change.path] = _UNSENT, _UNSENT
        save(folder / "files", agreed)
        ignored = (each.path for each in changes if from_pod and each.ignored and each.path in agreed)
        if new := [path for path in ignored if agreed[path][0] != _APART]:
            save(shelf.folder / "brought", [*dict.fromkeys((*new, *_brought(shelf)))][:MOST_FILES])
    return Objections(objections.refused[:10], objections.beside[:10])


@operation(outside=True, seconds=120)
def inner_repository(here: Here) -> str:
    """Names a repository among the folder's files, if there is one. Its history never travels."""
    assert here.state
    where = Shelf(here.state, here.root), here.root, checkout_of(here)
    found = (*nested.listed(*where), *nested.ignored(*where))
    names = (each.relative_to(here.root) for each in found)
    kept = (each for each in names if not any(holds_dependencies(str(here.root / up)) for up in each.parents))
    return str(next(kept, ""))


def _brought(shelf: Shelf) -> list[str]:
    """Returns the ignored files that pods have put in the folder."""
    return load(shelf.folder / "brought", list[str], list[str]())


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


def _delete(root: Path, change: Change, agreed: Agreed) -> None:
    """Deletes a file, unless it has changed here, and the folders that this leaves empty."""
    path = change.path
    with suppress(FileNotFoundError, NotADirectoryError), spot_at(root, path) as spot:
        if (status := spot.status()) and spot.digest(status) in (agreed.get(path, _NONE)[1], change.replaces):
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
        present = digest if status and _stamp(status) == stamp else spot.digest(status)
        (draft := spot.named(f"{DRAFT}mirror")).remove()
        try:
            if change.kind == "link":
                draft.link(parcel.read(change.size))
            else:
                draft.write(parcel, change.size, change.permissions)
            arrived = draft.digest(draft.status())
            if clash := spot.stays_a_folder() or present not in ("", digest, arrived, change.replaces):
                # Until the pod hears of a clash, its later versions take the place of its first.
                outdated = (arrived, digest if stamp in (_UNSENT, _APART) else arrived) if from_pod else ()
                _set_beside(root, change, draft if from_pod else spot, outdated, from_pod=from_pod)
            if present != arrived and not (clash and from_pod):
                draft.move(spot)
        finally:
            draft.remove()
        waiting = _APART if change.ignored and (stamp == _APART or not digest) else _UNSENT
        agreed[path] = waiting if clash and from_pod else _stamp(spot.status()), arrived
        return clash and stamp != _APART


def _set_beside(root: Path, change: Change, pods: Spot, outdated: tuple[str, ...], *, from_pod: bool) -> None:
    """Gives the pod's version a name that is free, or whose file has an `outdated` digest.

    An ignored one goes in a folder that git ignores too, or the next commit could publish a secret.
    """
    above, name = os.path.split(change.path)
    for number in count(1):
        path = os.path.join(above, BESIDE * change.ignored, f"{name}{f'.{number}' * (number > 1)}{BESIDE}")
        if from_pod and not _is_allowed(root, path):
            raise PermissionError
        with spot_at(root, path, create=True) as spot:
            if change.ignored:
                with suppress(FileExistsError):
                    spot.named(".gitignore").write(io.BytesIO(b"*\n"), 2, 0o644)
            if not spot.stays_a_folder() and spot.digest(spot.status()) in ("", *outdated):
                return pods.move(spot)


def _listing(here: Here, extent: Extent) -> dict[str, bool]:
    """Returns the files that are mirrored, and whether git ignores each.

    Dependencies never count. Other ignored ones do while they are few and small, or lie within the extent.
    """
    assert here.state
    shelf = Shelf(here.state, here.root)
    git, root = desk_git(checkout_of(here)), str(here.root)
    listing = ("ls-files", "-z", "--others", "--exclude-standard")
    named = (each.removesuffix("/") for each in git(*listing, "--cached").split("\0")[:-1])
    found = {path: False for each in named for path in _files_at(root, each)}
    files, room = _IGNORED_FILES, _IGNORED_BYTES
    for top in git(*listing, "--ignored", "--directory").split("\0")[:-1]:
        below = _files_at(root, top.removesuffix("/"))
        if extent == "all" or (extent == "brought" and shelf.is_task):  # A reopened task has its leftovers.
            found |= {path: True for path in below if path not in found}
        inside = list(islice(below, _IGNORED_IN_A_FOLDER + 1))
        for path in inside if len(inside) <= min(files, _IGNORED_IN_A_FOLDER) else ():
            status = None if path in found else plain_status(f"{root}/{path}")
            if status and status.st_size <= min(room, _IGNORED_FILE_BYTES):
                found[path], files, room = True, files - 1, room - status.st_size
    brought = _brought(shelf) if extent == "brought" else []
    return dict.fromkeys(brought, True) | found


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


def _change(path: str, status: os.stat_result | None, size: int, replaces: str, *, ignored: bool) -> Change:
    if not status:
        return Change(path, "gone", replaces=replaces)
    kind: Literal["file", "link"] = "link" if stat.S_ISLNK(status.st_mode) else "file"
    return Change(path, kind, size, status.st_mode & 0o777, ignored, replaces)
