"""Locks folders and files against other processes."""

import fcntl
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


@contextmanager
def locked_folder(folder: Path, *, shared: bool = False) -> Iterator[None]:
    """Holds the folder's lock. Some network file systems can't lock a folder, and there work goes on."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
        yield
    finally:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_UN)  # A forked child may hold a copy of the descriptor.
        os.close(descriptor)


@contextmanager
def sharing(files: Iterable[Path]) -> Iterator[None]:
    """Holds a shared lock on each file, which it makes if need be."""
    with ExitStack() as held:
        for file in files:
            fcntl.flock(held.enter_context(open(file, "wb")), fcntl.LOCK_SH)
        yield
