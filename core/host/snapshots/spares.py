"""A way back for files that are too large to copy. While a turn works, the store has a hard link to each.

That costs no room until the file is removed or replaced. It can't help one that is overwritten in place.
"""

import hashlib
import os
import stat
import time
from collections import Counter
from collections.abc import Sequence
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
    found = {each: each.lstat() for each in folder.glob("*")}
    links, left = Counter(status.st_ino for status in found.values()), _affordable(folder.parent)
    for spare, status in sorted(found.items(), key=lambda each: each[1].st_size):
        number, _, stamp = spare.name.split("-", 2)
        if status.st_nlink > links[status.st_ino]:
            is_needed = int(number) in at_work
        else:
            left -= status.st_blocks * 512
            is_owned = owners is None or int(number) in (*owners, *at_work)
            is_needed = is_owned and left >= 0 and time.time() - status.st_ctime < KEPT_SECONDS
        if not (is_needed and stamp == str(status.st_mtime_ns)):
            spare.unlink()
    return any(folder.glob("*"))


def find(store: Store, path: str, stamp: int) -> Path | None:
    """Returns what holds that version of a file, unless it has been overwritten since."""
    for spare in (store.folder / _FOLDER).glob(f"*-{_name(path, stamp)}"):
        if stat.S_ISREG((status := spare.lstat()).st_mode) and status.st_mtime_ns == stamp:
            return spare
    return None


def _name(path: str, stamp: int) -> str:
    return f"{hashlib.sha256(os.fsencode(path)).hexdigest()[:32]}-{stamp}"


def _affordable(folder: Path) -> int:
    """Removed files are kept only while the disk has as much free again, which copying them back needs."""
    free, spared = room(folder)
    return free - 2 * spared
