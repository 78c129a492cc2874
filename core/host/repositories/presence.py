"""Whether commands are at work in a workspace, and the empty folders that their mounts need meanwhile."""

import fcntl
import os
import time
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from core.host.locks import sharing
from core.host.repositories.seats import Shelf

_PARTING_TRIES, _PAUSE_SECONDS = 20, 0.01


def at_work(shelf: Shelf, *, owner: bool = True) -> AbstractContextManager[None]:
    """Holds the locks that say a command is at work.

    The host holds them from before the mounts are planned, and the keeper for as long as the command runs.
    """
    shelf.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return sharing(locks_of(shelf, owner=owner))


def locks_of(shelf: Shelf, *, owner: bool) -> list[Path]:
    return [shelf.folder / name for name in (("at-work",) if owner else ("at-work", "users-at-work"))]


def is_in_use(shelf: Shelf) -> bool:
    """Whether any command is at work in the workspace. The host lets go a moment after an end is told."""
    return shelf.folder.exists() and _is_held(shelf.folder / "at-work", _PARTING_TRIES)


def has_users(shelf: Shelf) -> bool:
    """Whether the command of someone who is no owner is at work there."""
    return _is_held(shelf.folder / "users-at-work", 2)


def _is_held(file: Path, tries: int) -> bool:
    with open(file, "wb") as lock:
        for number in range(tries):
            time.sleep(_PAUSE_SECONDS if number else 0)
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return False
    return True


def make_mount_point(shelf: Shelf, name: str) -> None:
    with suppress(OSError):  # It is there already, or else no command can make it either.
        (shelf.root / name).mkdir()
        with open(shelf.folder / "mount-points", "ab") as made:
            made.write(os.fsencode(f"{name}\0"))


def remove_mount_points(shelf: Shelf) -> None:
    """A mount comes off a folder that is removed, so no command may be at work. A filled one stays.

    A command that is starting keeps them all until it has ended, and none can start meanwhile.
    """
    with suppress(FileNotFoundError, BlockingIOError), open(shelf.folder / "at-work", "wb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        names = os.fsdecode((made := shelf.folder / "mount-points").read_bytes()).split("\0")[:-1]
        made.unlink()
        for name in names:
            with suppress(OSError):
                (shelf.root / name).rmdir()
