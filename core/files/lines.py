"""Reading text by lines, in bounded memory and time."""

import time
from collections.abc import Iterator
from typing import BinaryIO


def is_binary(file: BinaryIO) -> bool:
    start = file.read(8192)
    file.seek(0)
    return b"\0" in start


def lines(file: BinaryIO, width: int, deadline: float) -> Iterator[str]:
    """Each line without its end, cut at `width` bytes. Raises `TimeoutError` at the monotonic `deadline`."""
    cut = False
    while piece := file.readline(width):
        if time.monotonic() > deadline:
            raise TimeoutError
        in_tail, cut = cut, len(piece) == width and not piece.endswith(b"\n")
        if not in_tail:
            line = piece.decode(errors="replace").removesuffix("\n").removesuffix("\r")
            yield f"{line} [line cut at {width:,} bytes]" if cut else line
