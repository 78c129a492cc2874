"""Erases what lies in the host's state folder."""

import os
import shutil
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress

from core.host.operations import Here, operation
from core.host.sandbox.home import empty_folder
from core.host.sandbox.planner import under

_TRIES = 3


@operation(outside=True, seconds=600)
def empty(here: Here, patterns: Sequence[str]) -> None:
    """Empties the folders that match. They stay, since a running command may have them mounted."""
    assert here.state
    for pattern in patterns:
        under(here.state, pattern)
        for folder in here.state.glob(pattern):
            if folder.is_dir():
                empty_folder(folder)


@operation(outside=True, seconds=600)
def remove(here: Here, source: str) -> None:
    """Removes a folder that no command can write."""
    assert here.state
    shutil.rmtree(under(here.state, source), ignore_errors=True)


@operation(outside=True, seconds=3600)
def remove_unused(here: Here, patterns: Sequence[str], seconds: float) -> None:
    """Removes the folders that match, and that no command has used for so long."""
    assert here.state
    for folder in (each for pattern in patterns for each in here.state.glob(pattern)):
        with suppress(OSError, subprocess.SubprocessError):
            if time.time() - folder.stat().st_mtime > seconds:
                empty_folder(folder)
                os.rmdir(folder)


@operation(outside=True, largest=2**24)
def names(here: Here, patterns: Sequence[str]) -> list[str]:
    assert here.state
    return [str(each.relative_to(here.state)) for pattern in patterns for each in here.state.glob(pattern)]


@operation(outside=True, seconds=600)
def erase(here: Here, sources: Sequence[str]) -> None:
    """Removes folders that commands can write. One that is being killed may still add a file."""
    assert here.state
    for folder in (under(here.state, each) for each in sources):
        for _ in range(_TRIES):
            if folder.is_dir():
                empty_folder(folder)
                with suppress(OSError):
                    folder.rmdir()
