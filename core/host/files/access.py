"""Opening a workspace's files. The check of a path explains a refusal, and the sandbox enforces it."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from core.host.errors import ToolError
from core.host.git_layout import controls_git
from core.host.operations import Here, operation

_PATH_LIMIT = 4096


def resolve(workspace: Path, path: str) -> Path:
    """Where the path really leads, which need not exist."""
    if len(path) > _PATH_LIMIT:
        raise ToolError(f"The path is over {_PATH_LIMIT} characters long. Use a shorter one.")
    if path.startswith(("http://", "https://")):
        raise ToolError(f"{path} is a web address, not a file. Use web_fetch.")
    try:
        real = Path(os.path.realpath(workspace / os.path.expanduser(path)))
    except (ValueError, OSError, RecursionError):
        raise ToolError(f"{path!r} is not a usable path. Check its characters and links.") from None
    if not real.is_relative_to(workspace):
        raise ToolError(f"{path} is outside the workspace. Use a relative path, such as notes/a.txt.")
    return real


@operation()
def locate(here: Here, path: str) -> Path:
    return resolve(here.root, path)


@operation(largest=51_000_000)
def fetch(here: Here, path: str, limit: int) -> bytes:
    """Returns a file that a worker is to parse."""
    return load(here.root, path, limit)


def open_inside(workspace: Path, path: str) -> BinaryIO:
    """Open a regular file for reading. A FIFO is refused, and not waited for."""
    real = _resolve_file(workspace, path)
    with explained(path):
        _regular(real.stat())
        return open(real, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))


def load(workspace: Path, path: str, limit: int) -> bytes:
    """The whole of a file that has at most `limit` bytes."""
    with open_inside(workspace, path) as file, explained(path):
        size = os.fstat(file.fileno()).st_size
        if size > limit:
            raise ToolError(f"{path} has {size:,} bytes, over the limit of {limit:,}. Use a smaller file.")
        return file.read(size)


def store(workspace: Path, path: str, data: bytes) -> None:
    """Create or replace a file in one step, so that nobody sees half of it. Its mode is kept."""
    real = _resolve_file(workspace, path)
    refuse_git_control(workspace, real, path)
    draft = real.with_name(f".sidegate-{os.urandom(8).hex()}")
    with explained(path):
        with suppress(FileExistsError):  # Opening the draft names that cause better.
            real.parent.mkdir(parents=True, exist_ok=True)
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


def _resolve_file(workspace: Path, path: str) -> Path:
    real = resolve(workspace, path)
    if real == workspace:
        raise ToolError(f"{path!r} is the workspace folder. Name a file; glob lists them.")
    return real


def refuse_git_control(workspace: Path, real: Path, path: str) -> None:
    """File tools need no approval even where there is no sandbox, so they must not plant a hook."""
    if controls_git(workspace, real):
        raise ToolError(
            f"{path} is part of git's own files, configuration or hooks, which file tools can't change. "
            "Use a git command, or ask an owner to make the change."
        )


def _regular(status: os.stat_result) -> os.stat_result:
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EISDIR if stat.S_ISDIR(status.st_mode) else errno.EINVAL, "not a regular file")
    return status
