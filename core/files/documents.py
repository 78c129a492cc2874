"""The text of PDFs and of what office programs save. These functions block, and run in a worker."""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path

from core.host.files import text as plain
from core.host.files.access import explained
from core.host.files.text import PDF, is_document
from core.support.errors import ToolError

__all__ = ["beginning", "beginning_of_file", "is_document", "page", "parts"]


def page(data: bytes, path: str, line: int, column: int, limit: int | None) -> str:
    return plain.page_of(
        (row for part in parts(data) for row in io.StringIO(part)), path, line, column, limit
    )


def beginning_of_file(source: Path, name: str, limit: int) -> str:
    """Returns the first `limit` characters of a text file or document that Sidegate has put at `source`."""
    with explained(name), source.open("rb") as file, plain.decoding(name, None, "Use a copy saved as UTF-8."):
        if not is_document(file.read(plain.SNIFF_BYTES)):
            return beginning(plain.pieces_of(file, None), limit).replace("\0", "")
        if (size := source.stat().st_size) > plain.DOCUMENT_BYTES:
            raise ToolError(
                f"{name} has {size:,} bytes, over the limit of {plain.DOCUMENT_BYTES:,}. Split it."
            )
        return beginning(parts(source.read_bytes()), limit).replace("\0", "")


def parts(data: bytes) -> Iterator[str]:
    """Yields a document's text, in pieces that each end a line.

    A PDF's pages are slow, so they are extracted on demand.
    """
    if data.startswith(PDF):
        from core.files.pdf import pages

        return pages(data)
    from core.files.office.reading import text_of

    return iter([text_of(data)])


def beginning(pieces: Iterable[str], limit: int) -> str:
    """Returns the first `limit` characters, and a marker if there are more."""
    whole = ""
    for piece in pieces:
        whole += piece
        if len(whole) > limit:
            return f"{whole[:limit]}\n[cut at {limit:,} characters]"
    return whole
