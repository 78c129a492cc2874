"""Opening a workspace's files. The check of a path explains a refusal, and the sandbox enforces it."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from core.host.errors import ToolError, require_room
from core.host.files import lookalikes
from core.host.git_layout import controls_git
from core.host.operations import Here, operation
from core.host.policy import TMP, UPLOADS

_PATH_LIMIT = 4096


Reach = Path | Here
"""A bare path stands for the workspace alone, without the conversation's uploads and `/tmp`."""


def shelves(reach: Reach) -> list[Path]:
    """Returns the folders that make up `uploads/`, the conversation's own first."""
    places = {} if isinstance(reach, Path) else reach.places
    return [folder for target, folder in sorted(places.items()) if target.startswith(str(UPLOADS))]


def has_own_uploads(workspace: Path) -> bool:
    """Whether the project uses that name itself. An empty folder may be a mere mount point."""
    if not os.path.lexists(folder := workspace / "uploads"):
        return False
    with suppress(OSError), os.scandir(folder) as entries:
        return folder.is_symlink() or any(entries)
    return True


def resolve(reach: Reach, path: str) -> Path:
    """Returns where a path really leads, which need not exist. One that leads out of reach is refused."""
    if len(path) > _PATH_LIMIT:
        raise ToolError(f"The path is over {_PATH_LIMIT} characters long. Use a shorter one.")
    if path.startswith(("http://", "https://")):
        raise ToolError(f"{path} is a web address, not a file. Use web_fetch.")
    named = _root(reach) / os.path.expanduser(path)
    try:
        real = Path(os.path.realpath(named))
        if uploaded := _uploaded(reach, Path(os.path.normpath(named))) or _uploaded(reach, real):
            real = Path(os.path.realpath(uploaded))
        if not os.path.lexists(real) and (area := area_of(reach, real)):
            real = Path(os.path.realpath(lookalikes.existing(area, real.relative_to(area))))
    except (ValueError, OSError, RecursionError):
        raise ToolError(f"{path!r} is not a usable path. Check its characters and links.") from None
    if not area_of(reach, real):
        raise ToolError(f"{path} is outside the workspace. Use a relative path, such as notes/a.txt.")
    if isinstance(reach, Here) and ".git" in map(str.casefold, real.parts[len(reach.root.parts) :]):
        raise ToolError(f"{path} is among git's own files, which file tools don't reach. Use a git command.")
    return real


def area_of(reach: Reach, real: Path) -> Path | None:
    """Returns the workspace, the shelf or the `/tmp` in which a resolved path lies."""
    root = _root(reach)
    areas = [root, *shelves(reach)]
    # With no sandbox, /tmp is the whole machine's. What surrounds a workspace in it is not the actor's.
    if isinstance(reach, Here) and reach.places.get(str(TMP)) == TMP and real.parts[:3] != root.parts[:3]:
        areas.append(TMP)
    return next((each for each in areas if real.is_relative_to(each)), None)


def _root(reach: Reach) -> Path:
    return reach if isinstance(reach, Path) else reach.root


def _uploaded(reach: Reach, path: Path) -> Path | None:
    """Maps a path under `uploads/` to its shelf.

    A name on a shelf wins over the project's. A new one goes where a command would put it.
    """
    root, folders = _root(reach), shelves(reach)
    if not (folders and root / "uploads" in path.parents):
        return None
    inner = path.relative_to(root / "uploads")
    found = next(filter(os.path.lexists, (lookalikes.existing(each, inner) for each in folders)), None)
    return found or (None if has_own_uploads(root) else folders[0] / inner)


@operation()
def locate(here: Here, path: str) -> Path:
    return resolve(here.root, path)


@operation(largest=51_000_000)
def fetch(here: Here, path: str, limit: int) -> bytes:
    """Returns a file that a worker is to parse."""
    return load(here, path, limit)


def open_inside(reach: Reach, path: str) -> BinaryIO:
    """Open a regular file for reading. A FIFO is refused, and not waited for."""
    real = _resolve_file(reach, path)
    with explained(path):
        _regular(real.stat())
        return open(real, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))


def load(reach: Reach, path: str, limit: int) -> bytes:
    """Reads the whole of a file that has at most `limit` bytes."""
    with open_inside(reach, path) as file, explained(path):
        size = os.fstat(file.fileno()).st_size
        if size > limit:
            raise ToolError(f"{path} has {size:,} bytes, over the limit of {limit:,}. Use a smaller file.")
        return file.read(size)


def store(reach: Reach, path: str, data: bytes) -> None:
    """Create or replace a file in one step, so that nobody sees half of it. Its mode is kept."""
    real = _resolve_file(reach, path)
    if real.is_relative_to(workspace := _root(reach)):
        refuse_git_control(workspace, real, path)
    draft = real.with_name(f".sidegate-{os.urandom(8).hex()}")
    with explained(path):
        with suppress(FileExistsError):  # Opening the draft names that cause better.
            real.parent.mkdir(parents=True, exist_ok=True)
        require_room(real.parent, len(data))
        try:
            with draft.open("xb") as file:
                with suppress(FileNotFoundError):
                    os.fchmod(file.fileno(), _regular(real.stat()).st_mode & 0o777)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(real)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def explained(path: str) -> Iterator[None]:
    """Turn the system's errors into ones that the model can act on."""
    try:
        yield
    except FileNotFoundError:
        raise ToolError(f"{path} does not exist. Find the right path with glob.") from None
    except IsADirectoryError:
        raise ToolError(f"{path} is a folder. Name a file; glob lists them.") from None
    except OSError as error:
        raise ToolError(f"Can't use {path}: {error.strerror}.") from None


def _resolve_file(reach: Reach, path: str) -> Path:
    real = resolve(reach, path)
    if real == _root(reach):
        raise ToolError(f"{path!r} is the workspace folder. Name a file; glob lists them.")
    return real


def refuse_git_control(workspace: Path, real: Path, path: str) -> None:
    """Refuses a write that could change what git runs.

    File tools need no approval even where there is no sandbox, so they must not plant a hook.
    """
    if controls_git(workspace, real):
        raise ToolError(
            f"{path} is part of git's own files, configuration or hooks, which file tools can't change. "
            "Use a git command, or ask an owner to make the change."
        )


def _regular(status: os.stat_result) -> os.stat_result:
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EISDIR if stat.S_ISDIR(status.st_mode) else errno.EINVAL, "not a regular file")
    return status
