"""The text of a PDF."""

import io
import time
from collections.abc import Iterator

from core.support.errors import ToolError

_SECONDS = 40


def text(data: bytes, limit: int) -> str:
    """The first `limit` characters, and a marker if there are more. Blocks."""
    whole = ""
    for page in pages(data):
        whole += page
        if len(whole) > limit:
            return f"{whole[:limit]}\n[cut at {limit:,} characters]"
    return whole


def pages(data: bytes) -> Iterator[str]:
    """Each page that has text, under its number. Extraction is slow, so it happens on demand."""
    from pypdf import PdfReader
    from pypdf.errors import FileNotDecryptedError

    deadline = time.monotonic() + _SECONDS
    found = False
    try:
        for number, page in enumerate(PdfReader(io.BytesIO(data)).pages, 1):
            if time.monotonic() > deadline:
                yield f"[stopped before page {number}: extraction took over {_SECONDS} s]\n"
                return
            if content := page.extract_text().strip():
                found = True
                # A broken font map yields lone surrogates, which could be neither stored nor sent.
                yield f"[page {number}]\n{content}\n".encode(errors="replace").decode()
    except FileNotDecryptedError:
        raise ToolError("The PDF is encrypted. Use a copy without a password.") from None
    except Exception:  # the parser raises all kinds on damaged input
        raise ToolError("The PDF is damaged and can't be read. Use another copy.") from None
    if not found:
        raise ToolError("The PDF has no text; it may be a scan. Use images of its pages, or OCR.")
