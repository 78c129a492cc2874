"""Copies a workspace's files into a git object folder. All of this blocks.

Git runs outside the sandbox, and would follow a folder that a command swaps for a link while it reads. So
it is never git that copies a file's content.
"""

import hashlib
import os
import stat
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from core.files.workspace import open_folder, open_in

MAX_FILE_BYTES = 5_000_000
LINK, PLAIN, EXECUTABLE = "120000", "100644", "100755"


@dataclass(frozen=True, slots=True)
class FileVersion:
    mode: str
    blob: str


def _framed(data: bytes) -> bytes:
    return b"blob %d\0%b" % (len(data), data)


def blob_id(data: bytes) -> str:
    return hashlib.sha1(_framed(data), usedforsecurity=False).hexdigest()


NOT_KEPT_TEXT = b"(too large or unreadable, so not kept)\n"
ABSENT = FileVersion("000000", "0" * 40)
NOT_KEPT = FileVersion(LINK, blob_id(NOT_KEPT_TEXT))
"""This stands in for such a file. It is a link, so that git never reads the file to compare the two."""


def read_version(workspace: Path, path: str) -> tuple[FileVersion, bytes]:
    """Whatever git would not track, such as a folder or a pipe, is absent."""
    file = workspace / path
    try:
        with open_folder(workspace, file.parent) as folder:
            status = os.stat(file.name, dir_fd=folder, follow_symlinks=False)
            if stat.S_ISLNK(status.st_mode):
                mode, data = LINK, os.fsencode(os.readlink(file.name, dir_fd=folder))
            elif not stat.S_ISREG(status.st_mode):
                return ABSENT, b""
            elif status.st_size > MAX_FILE_BYTES:
                return NOT_KEPT, NOT_KEPT_TEXT
            else:
                with open_in(folder, file.name, "rb") as opened:
                    data = opened.read(status.st_size)
                mode = EXECUTABLE if status.st_mode & stat.S_IXUSR else PLAIN
    except (FileNotFoundError, NotADirectoryError):
        return ABSENT, b""
    except OSError:
        return NOT_KEPT, NOT_KEPT_TEXT
    return FileVersion(mode, blob_id(data)), data


def write_blob(store: Path, blob: str, data: bytes) -> None:
    target = store / "objects" / blob[:2] / blob[2:]
    if not target.exists():
        target.parent.mkdir(exist_ok=True)
        draft = store / "objects" / f"tmp_{os.urandom(8).hex()}"  # `git prune` removes what a kill leaves.
        draft.write_bytes(zlib.compress(_framed(data), 1))
        draft.replace(target)


def copy_in(store: Path, workspace: Path, paths: Iterable[str]) -> dict[str, FileVersion]:
    versions = {}
    for path in paths:
        versions[path], data = read_version(workspace, path)
        if versions[path] != ABSENT:
            write_blob(store, versions[path].blob, data)
    return versions


def bytes_to_copy(workspace: Path, paths: Iterable[str]) -> int:
    total = 0
    for path in paths:
        try:
            size = os.lstat(f"{workspace}/{path}").st_size
        except OSError:
            continue
        total += size if size <= MAX_FILE_BYTES else 0
    return total
