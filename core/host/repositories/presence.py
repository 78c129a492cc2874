"""Whether commands are at work in a workspace, and the empty folders that their mounts need meanwhile."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from core.host.repositories.seats import Shelf

_PARTING_TRIES, _PAUSE_SECONDS = 20, 0.01


@contextmanager
def at_work(shelf: Shelf, *, owner: bool = True) -> Iterator[None]:
    """Holds the lock that says a command is at work.

    It counts from before its mounts are planned, however slowly its sandbox starts.
    """
    shelf.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as held:
        for name in ("at-work",) if owner else ("at-work", "users-at-work"):
            fcntl.flock(held.enter_context(open(shelf.folder / name, "wb")), fcntl.LOCK_SH)
        yield


def is_in_use(shelf: Shelf) -> bool:
    """Whether any command is at work in the workspace.

    The lock is let go a moment after a command's end is told, and a job from before a restart has none.
    """
    if not shelf.folder.exists():
        return False
    return _is_held(shelf.folder / "at-work", _PARTING_TRIES) or _is_mounted(f"/{shelf.folder.name}/")


def has_users(shelf: Shelf) -> bool:
    """Whether the command of someone who is no owner is at work there."""
    return _is_held(shelf.folder / "users-at-work", 2) or _is_mounted(f"/{shelf.folder.name}/users ")


def _is_held(file: Path, tries: int) -> bool:
    with open(file, "wb") as lock:
        for number in range(tries):
            time.sleep(_PAUSE_SECONDS if number else 0)
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return False
    return True


def _is_mounted(name: str) -> bool:
    """Whether a running sandbox has such a path mounted. A command's first process is `sh -c`."""
    for process in filter(str.isdigit, os.listdir("/proc") if os.path.isdir("/proc") else ()):
        with suppress(OSError):
            is_first = Path(f"/proc/{process}/cmdline").read_bytes().startswith(b"/bin/sh\0-c\0")
            if is_first and name.encode() in Path(f"/proc/{process}/mountinfo").read_bytes():
                return True
    return False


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
