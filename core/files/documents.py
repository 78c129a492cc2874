"""The text of PDFs and of what office programs save."""

import io
from collections.abc import Iterable, Iterator

from core.support.errors import ToolError

MAX_BYTES = 50_000_000
_PDF, _ZIP, _OLD_OFFICE, _RTF = b"%PDF-", b"PK\3\4", b"\xd0\xcf\x11\xe0", b"{\\rtf"


def is_document(start: bytes) -> bool:
    """Whether a file that starts so is for `parts`. Its name doesn't count, as downloads often have none."""
    return start.startswith((_PDF, _ZIP, _OLD_OFFICE, _RTF))


def parts(data: bytes) -> Iterator[str]:
    """The text, in pieces that each end a line. A PDF's pages are slow, so they are extracted on demand."""
    return _pdf_pages(data) if data.startswith(_PDF) else iter([_office_text(data)])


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
