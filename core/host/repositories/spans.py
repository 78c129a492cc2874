"""When commands were at work in a workspace, in the times that its file system gives to files."""

import re
import subprocess
from contextlib import suppress
from pathlib import Path

from core.host.repositories.seats import Shelf

AT_WORK = 9 * 10**18
"""This stands for the end of a span that goes on."""


def now(shelf: Shelf) -> int:
    (file := shelf.folder / "started").touch()
    return file.stat().st_ctime_ns


def born(path: Path) -> int:
    """Returns when a path came to be, or 0 if its file system can't say. No command can change that."""
    said = subprocess.run(["stat", "-c", "%.9W", "--", path], capture_output=True).stdout
    return int(re.sub(rb"\D", b"", said) or 0)


def add(shelf: Shelf, start: int, end: int) -> None:
    with open(shelf.folder / "spans", "a") as spans:
        spans.write(f"{start} {end}\n")


def include(shelf: Shelf, time: int) -> bool:
    """Whether that time lies in a span that has ended."""
    with suppress(FileNotFoundError):
        words = list(map(int, (shelf.folder / "spans").read_text().split()))
        return any(start <= time < end for start, end in zip(words[::2], words[1::2], strict=False))
    return False
