"""A way back for files that are too large to copy. While a turn works, the store has a hard link to each.

That costs no room until the file is removed or replaced. It can't help one that is overwritten in place.
"""

import hashlib
import os
import stat
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from core.host.errors import ToolError, room
from core.host.operations import Here, operation
from core.host.snapshots.notes import decoded, notes_of
from core.host.snapshots.repository import Repository
from core.host.snapshots.store import STORE, Store

KEPT_SECONDS = 7 * 24 * 3600
_FOLDER = "spares"


@operation(seconds=120, largest=2**24)
def wanted(here: Here) -> list[str]:
    """Returns the files of which the latest snapshot has no copy, the smallest first.

    Those that the repository tracks are left out, since a new link would make git read them again.
    """
    notes = decoded(((store := Store(here)).folder / "notes").read_bytes())
    files = notes.files | notes_of(store, [notes.bulky]).get(notes.bulky, notes).files
    unkept = {path for path, note in files.items() if note.stamp and note.size}
    unkept -= Repository(store).tracked() if unkept else set()
    return sorted(unkept, key=lambda path: files[path].size)


@operation(outside=True)
def hold(here: Here, conversation: int, paths: Sequence[str]) -> None:
    """Links these files, as far as the disk could do without their room. No symbolic link is followed."""
    from core.host.sandbox.home import opened_folder  # A runner starts sooner without this.

    (folder := here.mounted(STORE) / _FOLDER).mkdir(exist_ok=True)
    left = _affordable(folder)
    for path in map(Path, paths):
        if path.is_absolute() or {"..", ".git"} & set(path.parts):
            raise ToolError("That is no file of the workspace.")
        # A link can't lead to another disk, and the file may be gone.
        with suppress(OSError), opened_folder(here.root, path.parent) as parent:
            status = os.stat(path.name, dir_fd=parent, follow_symlinks=False)
            if stat.S_ISREG(status.st_mode) and (left := left - status.st_blocks * 512) >= 0:
                spare = folder / f"{conversation}-{_name(str(path), status.st_mtime_ns)}"
                os.link(path.name, spare, src_dir_fd=parent, follow_symlinks=False)


@operation(outside=True)
def release(here: Here, at_work: Sequence[int], owners: list[int] | None) -> bool:
    """Lets go of the links that are no longer needed, and returns whether any is left.

    One whose file is still there lasts only for its turn, so that a person's own deleting frees the room.
    With `owners`, only those conversations keep any.
    """
    folder = here.mounted(STORE) / _FOLDER
    found = _statuses(folder.glob("*"))
    removed, left = _removed(found), _affordable(folder.parent)
    for spare, status in sorted(found.items(), key=lambda each: each[1].st_size):
        number, _, stamp = spare.name.split("-", 2)
        is_needed = (owners is None or int(number) in owners) and stamp == str(status.st_mtime_ns)
        if spare not in removed:
            is_needed = is_needed and int(number) in at_work
        elif is_needed := is_needed and time.time() - status.st_ctime < KEPT_SECONDS:
            is_needed = (left := left - status.st_blocks * 512) >= 0
        if not is_needed:
            spare.unlink(missing_ok=True)
    return any(folder.glob("*"))


@operation(outside=True)
def size(here: Here, stores: str) -> int:
    """Returns the bytes that removed files take in all the stores under this folder."""
    return 512 * sum({each.st_ino: each.st_blocks for each in _removed_under(here, stores).values()}.values())


@operation(outside=True, seconds=600)
def delete(here: Here, stores: str, inode: int | None) -> None:
    """Frees the room of one removed file, or of all."""
    for spare, status in _removed_under(here, stores).items():
        if inode in (None, status.st_ino):
            spare.unlink(missing_ok=True)


def find(store: Store, stamps: Mapping[str, int]) -> dict[str, Path]:
    """Returns what holds these versions of files, unless they have been overwritten since."""
    paths = {_name(path, stamp): path for path, stamp in stamps.items()}
    return {
        path: spare
        for spare, status in _statuses((store.folder / _FOLDER).glob("*")).items()
        if (path := paths.get(spare.name.partition("-")[2])) and status.st_mtime_ns == stamps[path]
    }


def _statuses(spares: Iterable[Path]) -> dict[Path, os.stat_result]:
    found = {}
    for spare in spares:
        with suppress(FileNotFoundError):
            if stat.S_ISREG((status := spare.lstat()).st_mode):
                found[spare] = status
    return found


def _removed(found: Mapping[Path, os.stat_result]) -> dict[Path, os.stat_result]:
    """Returns the spares whose files have no other name any more."""
    links = Counter(status.st_ino for status in found.values())
    return {spare: status for spare, status in found.items() if status.st_nlink <= links[status.st_ino]}


def _removed_under(here: Here, stores: str) -> dict[Path, os.stat_result]:
    from core.host.sandbox.planner import under

    assert here.state
    return _removed(_statuses(under(here.state, stores).glob(f"*/{_FOLDER}/*")))


def _name(path: str, stamp: int) -> str:
    return f"{hashlib.sha256(os.fsencode(path)).hexdigest()[:32]}-{stamp}"


def _affordable(folder: Path) -> int:
    """Removed files are kept only while the disk has as much free again, which copying them back needs."""
    free, spared = room(folder)
    return free - 2 * spared
