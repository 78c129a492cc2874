"""Reading a file as text. These functions block, and run in a worker."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

from core.files import documents
from core.files.workspace import explained, open_inside
from core.support.errors import ToolError

PAGE_CHARACTERS = 45_000
SNIFF_BYTES = 8192
_PIECE_CHARACTERS = 2**16


def page(
    workspace: Path, path: str, line: int, column: int, limit: int | None, encoding: str | None = None
) -> str:
    """Numbered lines from a line and a column on, and how to get what follows them."""
    advice = "Read it with its encoding, such as cp1252, gbk or utf-16; latin-1 shows any byte."
    with open_inside(workspace, path, "rb") as file, explained(path), _decoding(path, encoding, advice):
        rows = _numbered(_pieces(file, path, encoding), path, line, column, limit)
        return "\n".join(rows).encode(errors="replace").decode() or "[The file is empty.]"


def beginning(source: Path, name: str, limit: int) -> str:
    """The first `limit` characters of a file that Sidegate itself has put at `source`."""
    with explained(name), source.open("rb") as file, _decoding(name, None, "Use a copy saved as UTF-8."):
        return documents.beginning(_pieces(file, name, None), limit).replace("\0", "")


@contextmanager
def _decoding(name: str, encoding: str | None, advice: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise ToolError(
            f"{name} is not {encoding or 'UTF-8'} text: it is in another encoding, or is binary. {advice}"
        ) from None


def _pieces(file: BinaryIO, name: str, encoding: str | None) -> Iterator[str]:
    """The text by lines. A long line comes in several pieces, so that it is never in memory whole."""
    start = file.read(SNIFF_BYTES)
    file.seek(0)
    if documents.is_document(start):
        if (size := os.fstat(file.fileno()).st_size) > documents.MAX_BYTES:
            raise ToolError(
                f"{name} has {size:,} bytes, over the limit of {documents.MAX_BYTES:,}. Split it."
            )
        for part in documents.parts(file.read(size)):
            yield from io.StringIO(part)
        return
    try:
        text = io.TextIOWrapper(file, encoding or "utf-8-sig", newline="\n")
    except (LookupError, ValueError):
        raise ToolError(f"{encoding!r} is no text encoding. Use a name such as cp1252 or gbk.") from None
    if "\0" in text.read(SNIFF_BYTES):
        raise UnicodeError  # Zero bytes are valid UTF-8, but only binary files and UTF-16 have them.
    text.seek(0)
    yield from iter(partial(text.readline, _PIECE_CHARACTERS), "")


def _lines(pieces: Iterator[str], first: int, column: int) -> Iterator[tuple[int, str]]:
    """Each line's number and text, starting at `column` in line `first`. It may be cut past a page's size."""
    number, skip, line, unfinished = 1, column - 1, "", False
    for piece in pieces:
        unfinished = not piece.endswith("\n")
        if number >= first:
            line += piece[skip:]
            skip = max(0, skip - len(piece)) if unfinished else 0
        if not unfinished or len(line) > PAGE_CHARACTERS + 1:
            yield number, line.removesuffix("\n").removesuffix("\r")
            number, line = number + 1, ""
    if unfinished:
        yield number, line


def _numbered(pieces: Iterator[str], path: str, first: int, column: int, limit: int | None) -> list[str]:
    rows: list[str] = []
    size = number = 0
    for number, line in _lines(pieces, first, column):
        if number < first:
            continue
        row = f"{number}\t{line[:PAGE_CHARACTERS]}"
        size += len(row) + 1
        if rows and (size > PAGE_CHARACTERS or len(rows) == limit):
            return [*rows, f"[More follows: read on with offset={number}.]"]
        if len(line) > PAGE_CHARACTERS:
            return [row, f"[More follows: read on with offset={number}, column={column + PAGE_CHARACTERS}.]"]
        rows.append(row)
    if number and not rows:
        raise ToolError(f"{path} ends at line {number}. Use a smaller offset.")
    return rows
