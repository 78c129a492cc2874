"""The text files of a search, in blocks of whole lines."""

import os
from collections.abc import Generator, Iterable, Iterator

from core.files.search.walk import Listing
from core.files.text import SNIFF_BYTES

_BLOCK_BYTES = 2**16
_LINE_BYTES = 2**24
"""A longer line is searched in parts."""
_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK

Block = tuple[str, int, bytes]
"""A file's path within the workspace, the number of the block's first line, and its bytes."""


def blocks(listings: Iterable[Listing]) -> Generator[Block, None, None]:
    """This uses bare system calls, as a file object for each file would take longer than the search."""
    for folder, base, names in listings:
        for name in names:
            try:
                descriptor = os.open(name, _FLAGS, dir_fd=folder)
            except OSError:  # It is a link or a socket, or was just deleted.
                continue
            try:
                data = os.pread(descriptor, _BLOCK_BYTES, 0)
                if not data or data.find(0, 0, SNIFF_BYTES) >= 0:
                    continue
                if len(data) < _BLOCK_BYTES:
                    yield base + name, 1, data
                else:
                    yield from _long_file(descriptor, base + name)
            except OSError:  # It is a FIFO, which can't be read at a position.
                continue
            finally:
                os.close(descriptor)


def _long_file(descriptor: int, path: str) -> Iterator[Block]:
    first = 1
    with open(descriptor, "rb", closefd=False) as file:
        while data := file.read(_BLOCK_BYTES) + file.readline(_LINE_BYTES):
            yield path, first, data
            first += data.count(b"\n")
