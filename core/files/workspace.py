"""Reaching files inside a workspace, and nowhere else.

The gateway is not sandboxed, while a command that is may change the workspace at any moment. So a path is
first resolved and checked, then opened one step at a time with symlinks refused.
"""

import errno
import os
import re
import shutil
import stat
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Literal

from core.support.errors import ToolError

Mode = Literal["rb", "wb", "xb"]

_PATH_LIMIT = 4096
_STEM_BYTES = 120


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


def open_inside(workspace: Path, path: str, mode: Mode) -> BinaryIO:
    """Open a regular file. Writing makes the folders that it needs."""
    real = _resolve_file(workspace, path)
    if mode != "rb":
        _refuse_git_control(workspace, real, path)
    with explained(path), open_folder(workspace, real.parent, create=mode != "rb") as folder:
        return open_in(folder, real.name, mode)


def load(workspace: Path, path: str, limit: int) -> bytes:
    """The whole of a file that has at most `limit` bytes."""
    with open_inside(workspace, path, "rb") as file, explained(path):
        size = os.fstat(file.fileno()).st_size
        if size > limit:
            raise ToolError(f"{path} has {size:,} bytes, over the limit of {limit:,}. Use a smaller file.")
        return file.read(size)


def store(workspace: Path, path: str, data: bytes) -> None:
    """Create or replace a file in one step, so that nobody sees half of it. Its mode is kept."""
    real = _resolve_file(workspace, path)
    _refuse_git_control(workspace, real, path)
    draft = f".sidegate-{os.urandom(8).hex()}"
    with explained(path), open_folder(workspace, real.parent, create=True) as folder:
        try:
            with open_in(folder, draft, "xb") as file:
                with suppress(FileNotFoundError):
                    old = _regular(os.stat(real.name, dir_fd=folder, follow_symlinks=False))
                    os.fchmod(file.fileno(), old.st_mode & 0o777)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            os.replace(draft, real.name, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft, dir_fd=folder)


def keep(workspace: Path, source: Path, name: str) -> str:
    """Copy a received file into `uploads/`, and return its path within the workspace. Blocks."""
    stem, suffix = _safe_name(name)
    uploads = resolve(workspace, "uploads")
    _refuse_git_control(workspace, uploads / (stem + suffix), "uploads")
    with (
        explained("uploads"),
        open_folder(workspace, uploads, create=True) as folder,
        source.open("rb") as received,
    ):
        unused, number = stem + suffix, 1
        while True:
            with suppress(FileExistsError), open_in(folder, unused, "xb") as kept:
                try:
                    shutil.copyfileobj(received, kept)
                    kept.flush()
                except OSError:  # Half a file would pass for the whole, and keep the disk full.
                    os.unlink(unused, dir_fd=folder)
                    raise
                break
            number += 1
            unused = f"{stem}-{number}{suffix}"
    return f"uploads/{unused}"


@contextmanager
def open_folder(workspace: Path, real: Path, *, create: bool = False) -> Iterator[int]:
    """A descriptor for a resolved folder, reached without following any link."""
    folder = os.open(workspace, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for part in real.relative_to(workspace).parts:
            if create:
                with suppress(FileExistsError):
                    os.mkdir(part, dir_fd=folder)
            parent = folder
            folder = os.open(part, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
            os.close(parent)
        yield folder
    finally:
        os.close(folder)


def open_in(folder: int, name: str, mode: Mode) -> BinaryIO:
    """Open a regular file of this folder. Raises `OSError` for a link, a FIFO and the like."""

    def opener(name: str, flags: int) -> int:
        descriptor = os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o666, dir_fd=folder)
        try:
            _regular(os.fstat(descriptor))
        except OSError:
            os.close(descriptor)
            raise
        return descriptor

    return open(name, mode, opener=opener)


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


def _refuse_git_control(workspace: Path, real: Path, path: str) -> None:
    # Every worker process imports this module as it starts, and few of them write.
    from core.files.git_layout import controls_git

    if controls_git(workspace, real):
        raise ToolError(
            f"{path} is part of git's own files, configuration or hooks, which file tools can't change. "
            "Use a git command, or ask an owner to make the change."
        )


def _regular(status: os.stat_result) -> os.stat_result:
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EISDIR if stat.S_ISDIR(status.st_mode) else errno.EINVAL, "not a regular file")
    return status


def _safe_name(name: str) -> tuple[str, str]:
    """The stem and suffix need no quoting in a shell, and look like no option, hidden file or git file."""
    last = unicodedata.normalize("NFC", re.split(r"[/\\]", name)[-1])
    plain = "".join(c if c in ".-" or unicodedata.category(c)[0] in "LMN" else " " for c in last)
    stem, suffix = "_".join(plain.split()), ""
    if found := re.search(r"(\.tar)?\.[A-Za-z0-9]{1,12}$", stem):
        stem, suffix = stem[: found.start()], found[0]
    stem = stem.strip("._-").encode()[:_STEM_BYTES].decode(errors="ignore") or "file"
    return "HEAD_" if stem + suffix == "HEAD" else stem, suffix
