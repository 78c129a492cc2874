"""Keeps a git folder that no mount covers where it can be had back, until a week after it was last seen."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from core.host.errors import GitError, require_room
from core.host.repositories.git import confined_git
from core.host.repositories.positions import stamp_of
from core.host.repositories.seats import Shelf
from core.host.sandbox.home import empty_folder

_WEEK_SECONDS = 7 * 86400
# No copy is ever changed, and each shares its objects with the one before.
_COPYING = """mkdir "$2"; for name in objects lfs; do [ ! -d "$1/$name" ] || cp -al "$1/$name" "$2"; done
cp -aTu --reflink=auto --remove-destination "$0" "$2"; touch "$2" """


def keep(shelf: Shelf, marker: Path, last: str) -> str:
    """Copies a git folder if it has changed since the `last` copy, and returns the name of the newest.

    It is read in a sandbox, since a job could swap in a link.
    """
    kept, stamp = shelf.folder / "kept", stamp_of(marker)[:8]
    with suppress(GitError, OSError):
        if not (last.endswith(stamp) and (kept / last).exists()):
            new = _new_name(shelf, stamp)
            sandbox = confined_git(["--ro-bind", shelf.root, shelf.root, "--bind", kept, kept], {})
            require_room(kept, int(sandbox.run(["du", "-sk", marker]).split()[0]) * 1024)
            sandbox.run(["sh", "-ec", _COPYING, marker, kept / (last or "none"), new])
            return new.name
        os.utime(kept / last)
    return last


def retire(shelf: Shelf, folder: Path) -> str:
    """Moves a folder among the copies, and returns its name there."""
    if not os.path.lexists(folder):
        return ""
    os.utime(shutil.move(folder, new := _new_name(shelf, "moved")))
    return new.name


def expire(shelf: Shelf) -> None:
    for old in shelf.folder.glob("kept/*"):
        if old.lstat().st_mtime < time.time() - _WEEK_SECONDS:
            empty_folder(old)
            with suppress(OSError):
                old.rmdir()


def _new_name(shelf: Shelf, ending: str) -> Path:
    (kept := shelf.folder / "kept").mkdir(exist_ok=True)
    return kept / f"{time.time_ns()}-{ending}"
