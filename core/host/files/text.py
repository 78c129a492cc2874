"""Reading a file as text."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import BinaryIO

from core.host.errors import ToolError
from core.host.files.access import explained, load, open_inside
from core.host.operations import Here, operation

PAGE_CHARACTERS = 45_000
SNIFF_BYTES = 8192
DOCUMENT_BYTES = 50_000_000
PDF = b"%PDF-"
_ZIP, _OLD_OFFICE, _RTF = b"PK\3\4", b"\xd0\xcf\x11\xe0", b"{\\rtf"
_PIECE_CHARACTERS = 2**16
_PICTURE = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*|BM....\0{4}|....ftyp(hei[cx]|mif1|avif)",
    re.S,
)


def is_picture(start: bytes) -> bool:
    return bool(_PICTURE.match(start))


def declared_encoding(start: bytes) -> str:
    """Returns UTF-8, unless a byte-order mark declares UTF-16. The mark stays in the decoded text."""
    return {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}.get(start[:2], "utf-8")


def line_end(text: str) -> str:
    """Returns the character that ends a text's lines.

    Beside line feeds, a lone CR ends no line, as in a progress bar.
    """
    return "\r" if "\r" in text[: SNIFF_BYTES - 1] and "\n" not in text[:SNIFF_BYTES] else "\n"


def is_document(start: bytes) -> bool:
    """Whether a file that starts so needs a parser. Its name doesn't count, as downloads often have none."""
    return start.startswith((PDF, _ZIP, _OLD_OFFICE, _RTF))


@operation(largest=DOCUMENT_BYTES + 2**10)
def page(
    here: Here, path: str, line: int, column: int, limit: int | None, encoding: str | None
) -> str | bytes:
    """Returns what `page_of` does, or the bytes of a document, which a worker must parse."""
    advice = "Read it with its encoding, such as cp1252, gbk or utf-16; latin-1 shows any byte."
    with open_inside(here, path) as file, explained(path), decoding(path, encoding, advice):
        if is_document(start := file.read(SNIFF_BYTES)):
            return load(here, path, DOCUMENT_BYTES)
        if is_picture(start):
            raise ToolError(f"{path} is a picture, not text. A model that sees images can use read_image.")
        return page_of(pieces_of(file, encoding), path, line, column, limit)


def page_of(pieces: Iterator[str], path: str, line: int, column: int, limit: int | None) -> str:
    """Returns numbered lines from a line and a column on, and how to get what follows them."""
    rows = _numbered(pieces, path, line, column, limit)
    return "\n".join(rows).encode(errors="replace").decode() or "[The file is empty.]"


@contextmanager
def decoding(name: str, encoding: str | None, advice: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise ToolError(
            f"{name} is not {encoding or 'UTF-8'} text: it is in another encoding, or is binary. {advice}"
        ) from None


def pieces_of(file: BinaryIO, encoding: str | None) -> Iterator[str]:
    """Yields the text by lines. A long line comes in several pieces, so that it is never in memory whole."""
    file.seek(0)
    encoding = encoding or declared_encoding(file.read(2))
    file.seek(0)
    try:
        text = io.TextIOWrapper(file, encoding, newline="\n")
    except (LookupError, ValueError):
        raise ToolError(f"{encoding!r} is no text encoding. Use a name such as cp1252 or gbk.") from None
    if "\0" in (start := text.read(SNIFF_BYTES)):
        raise UnicodeError  # Zero bytes are valid UTF-8, but only binary files and UTF-16 have them.
    text.seek(0)
    if line_end(start) == "\r":
        text.reconfigure(newline=None)
    if start.startswith("\ufeff"):
        text.read(1)
    yield from iter(partial(text.readline, _PIECE_CHARACTERS), "")


def _lines(pieces: Iterator[str], first: int, column: int) -> Iterator[tuple[int, str]]:
    """Yields each line's number and text, from `column` in line `first`.

    A line may be cut past a page's size.
    """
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
