"""Keeps a git folder that no mount covers where it can be had back, until a week after it was last seen."""

import os
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from core.host.errors import GitError, require_room
from core.host.repositories.git import confined_git
from core.host.repositories.positions import stamp_of
from core.host.repositories.scripts import script
from core.host.repositories.seats import News, Shelf
from core.host.sandbox.home import empty_folder

_WEEK_SECONDS = 7 * 86400
_LATEST_COPIES = 10
_ROOM_FACTOR = 4
"""A workspace's copies take at most one part in so many of the free room, and so never crowd out the work."""


def keep(shelf: Shelf, marker: Path, copies: Sequence[str] = ()) -> list[str]:
    """Copies a git folder if it has changed, and returns its copies: the first, and the latest few.

    Each has all the objects of those before it. Raises `GitError` or `OSError` if there can be no copy.
    """
    stamp, last = stamp_of(marker)[:8], path(shelf, copies[-1] if copies else "none")
    if last.name.endswith(stamp) and last.exists():
        os.utime(last)
        return list(copies)
    expire(shelf)
    new = _new_path(shelf, stamp)
    # A job could swap in a link.
    sandbox = confined_git(["--ro-bind", shelf.root, shelf.root, "--bind", new.parent, new.parent], {})
    sizes = sandbox.run(["du", "-skc", marker, new.parent], check=False).split()
    require_room(new.parent, int(sizes[-2] if sizes else 0) * 1024 * _ROOM_FACTOR)
    try:
        sandbox.script(script("copy.sh", source=marker, last=last, new=new))
    except GitError:
        _remove(new)
        raise
    first, *later = *copies, new.name
    for name in later[:-_LATEST_COPIES]:
        _remove(path(shelf, name))
    return [first, *later[-_LATEST_COPIES:]]


def retire(shelf: Shelf, folder: Path) -> str:
    """Moves a folder among the copies, and returns its name there."""
    if not os.path.lexists(folder):
        return ""
    os.utime(shutil.move(folder, new := _new_path(shelf, "moved")))
    return new.name


def expire(shelf: Shelf) -> None:
    for old in shelf.folder.glob("kept/*"):
        if old.lstat().st_mtime < time.time() - _WEEK_SECONDS:
            _remove(old)


def path(shelf: Shelf, copy: str) -> Path:
    return shelf.folder / "kept" / copy


def news_of_removal(shelf: Shelf, name: str, copy: str) -> News:
    return News("removed", name, str(path(shelf, copy).relative_to(shelf.homes.parent)))


def _new_path(shelf: Shelf, ending: str) -> Path:
    (new := path(shelf, f"{time.time_ns()}-{ending}")).parent.mkdir(exist_ok=True)
    return new


def _remove(copy: Path) -> None:
    empty_folder(copy)
    with suppress(OSError):
        copy.rmdir()
