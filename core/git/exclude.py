"""Keeps a file that Sidegate put in a repository out of `git status`."""

import os
from contextlib import suppress
from pathlib import Path

from core.files.git_layout import acknowledged_checkout
from core.files.workspace import open_folder


def exclude(workspace: Path, path: str) -> None:
    """`path` must hold no wildcard. The repository's own files stay as they are. This blocks."""
    if not (checkout := acknowledged_checkout(workspace)):
        return
    common = checkout.common_folder
    flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK
    with (
        suppress(OSError),  # The file has arrived all the same.
        open_folder(common, common / "info", create=True) as folder,
        open(os.open("exclude", flags, 0o666, dir_fd=folder), "wb") as patterns,
    ):
        patterns.write(os.fsencode(f"\n/{path}\n"))
