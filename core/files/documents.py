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
    """The first `limit` characters of a text file or document that Sidegate itself has put at `source`."""
    with explained(name), source.open("rb") as file, plain.decoding(name, None, "Use a copy saved as UTF-8."):
        if not is_document(file.read(plain.SNIFF_BYTES)):
            return beginning(plain.pieces_of(file, None), limit).replace("\0", "")
        if (size := source.stat().st_size) > plain.DOCUMENT_BYTES:
            raise ToolError(
                f"{name} has {size:,} bytes, over the limit of {plain.DOCUMENT_BYTES:,}. Split it."
            )
        return beginning(parts(source.read_bytes()), limit).replace("\0", "")


def parts(data: bytes) -> Iterator[str]:
    """The text, in pieces that each end a line. A PDF's pages are slow, so they are extracted on demand."""
    return _pdf_pages(data) if data.startswith(PDF) else iter([_office_text(data)])


def beginning(pieces: Iterable[str], limit: int) -> str:
    """The first `limit` characters, and a marker if there are more."""
    whole = ""
    for piece in pieces:
        whole += piece
        if len(whole) > limit:
            return f"{whole[:limit]}\n[cut at {limit:,} characters]"
    return whole


def _pdf_pages(data: bytes) -> Iterator[str]:
    from pypdf import PdfReader
    from pypdf.errors import FileNotDecryptedError

    found, blank = False, ""
    try:
        for number, page in enumerate(PdfReader(io.BytesIO(data)).pages, 1):
            if content := page.extract_text().strip():
                # A broken font map yields lone surrogates, which could be neither stored nor sent.
                yield f"{blank}[page {number}]\n{content}\n".encode(errors="replace").decode()
                found, blank = True, ""
            else:
                blank += f"[page {number} has no text; it may be a scan]\n"
    except FileNotDecryptedError:
        raise ToolError("The PDF is encrypted. Use a copy without a password.") from None
    except MemoryError:
        raise
    except Exception:  # The parser raises all kinds on damaged input.
        raise ToolError("The PDF is damaged and can't be read. Use another copy.") from None
    if not found:
        raise ToolError("The PDF has no text; it may be a scan. Use images of its pages, or OCR.")
    yield blank


def _office_text(data: bytes) -> str:
    import anydoc

    try:
        text = anydoc.to_markdown_bytes(data, ocr="reject")  # Any other value would upload a scan.
    except anydoc.EncryptedError:
        raise ToolError("The document is encrypted. Use a copy without a password.") from None
    except anydoc.ResourceLimitError:
        raise ToolError("The document is too large once unpacked. Use a part of it, or CSV.") from None
    except anydoc.UnsupportedError:
        raise ToolError(
            "The file is an archive, has a password, is damaged, or is in a format such as Apple's Pages. "
            "Unpack it, or use a copy saved without a password as PDF, docx, xlsx or pptx."
        ) from None
    except anydoc.ConvertError:
        raise ToolError("The document is damaged and can't be read. Use another copy.") from None
    if not text.strip():
        raise ToolError("The document has no text; it may hold only pictures. Use those as image files.")
    return text.rstrip("\n") + "\n"
