"""Files that come into a workspace from a chat, and that leave it for one."""

import os
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass

from core.host.errors import require_room
from core.host.files import access
from core.host.git_layout import acknowledged_checkout
from core.host.lifeline import uninterrupted
from core.host.operations import Here, operation

PART_BYTES = 2**23
_STEM_BYTES = 120


@dataclass(frozen=True, slots=True)
class FilePart:
    name: str
    size: int
    inode: int
    data: bytes


@operation(largest=PART_BYTES + 2**16)
def read_part(here: Here, path: str, offset: int) -> FilePart:
    with access.open_inside(here.root, path) as file, access.explained(path):
        status, name = os.fstat(file.fileno()), access.resolve(here.root, path).name
        return FilePart(name, status.st_size, status.st_ino, os.pread(file.fileno(), PART_BYTES, offset))


@operation(seconds=300)
def store(here: Here, path: str, data: bytes) -> None:
    with uninterrupted():
        access.store(here.root, path, data)


@operation(seconds=300)
def keep(here: Here, name: str, data: bytes) -> str:
    """Puts a received file into `uploads/`, and returns its path within the workspace."""
    stem, suffix = _safe_name(name)
    uploads = access.resolve(here.root, "uploads")
    access.refuse_git_control(here.root, uploads / (stem + suffix), "uploads")
    require_room(here.root, len(data))
    with access.explained("uploads"), uninterrupted():
        uploads.mkdir(parents=True, exist_ok=True)
        unused, number = stem + suffix, 1
        while True:
            with suppress(FileExistsError), open(uploads / unused, "xb") as kept:
                try:
                    kept.write(data)
                    kept.flush()
                except OSError:  # Half a file would pass for the whole, and keep the disk full.
                    os.unlink(uploads / unused)
                    raise
                return f"uploads/{unused}"
            number += 1
            unused = f"{stem}-{number}{suffix}"


@operation(outside=True)
def exclude(here: Here, path: str) -> None:
    """Keeps an upload out of `git status`. The path holds no wildcard."""
    if not (checkout := acknowledged_checkout(here.root)):
        return
    with suppress(OSError):  # The file has arrived all the same.
        (checkout.common_folder / "info").mkdir(exist_ok=True)
        folder = os.open(checkout.common_folder / "info", os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK
        try:
            with open(os.open("exclude", flags, 0o666, dir_fd=folder), "wb") as patterns:
                patterns.write(os.fsencode(f"\n/{path}\n"))
        finally:
            os.close(folder)


def _safe_name(name: str) -> tuple[str, str]:
    """The stem and suffix need no quoting in a shell, and look like no option, hidden file or git file."""
    last = unicodedata.normalize("NFC", re.split(r"[/\\]", name)[-1])
    plain = "".join(c if c in ".-" or unicodedata.category(c)[0] in "LMN" else " " for c in last)
    stem, suffix = "_".join(plain.split()), ""
    if found := re.search(r"(\.tar)?\.[A-Za-z0-9]{1,12}$", stem):
        stem, suffix = stem[: found.start()], found[0]
    stem = stem.strip("._-").encode()[:_STEM_BYTES].decode(errors="ignore") or "file"
    return "HEAD_" if stem + suffix == "HEAD" else stem, suffix
