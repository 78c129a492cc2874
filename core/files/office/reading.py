"""An office file's text, with all that a person would see in it or a line on what is missing."""

import re

import anydoc

from core.files.office import excel, grid, legacy, opendocument, slides, word
from core.files.office.package import Package
from core.support.errors import ToolError

_TEXT = "headers, footers, comments, text boxes, pictures, and which words a tracked change has deleted"
_SHEETS = (
    "hidden or filtered rows, hidden columns and sheets, cell positions, links, comments, formulas and charts"
)
_SLIDES = "slide numbers, footers, comments, charts and pictures"
_RTF_DELETION = re.compile(rb"(\\\\)|\\deleted(?![a-z])")
_AT_RISK = {
    **dict.fromkeys(("doc", "docx", "odt", "rtf"), (_TEXT, "docx")),
    **dict.fromkeys(("xlsx", "ods"), (_SHEETS, "xlsx")),
    **dict.fromkeys(("ppt", "pptx", "odp"), (_SLIDES, "pptx")),
}


def text_of(data: bytes) -> str:
    kind = anydoc.format_from_bytes(data) or ""
    if kind == "rtf":  # The converter would run a tracked change's old and new words together.
        data = _RTF_DELETION.sub(lambda found: found[1] or rb"\strike", data)
    try:
        text, warning = _converted(data, kind)
    except MemoryError:
        raise
    except Exception:  # It is no zip, or too large or odd to change. The converter may still read it.
        text, warning = _as_it_is(data), _warning(data, kind)
    if not text.strip():
        raise ToolError("The document has no text; it may hold only pictures. Use those as image files.")
    return warning + text.strip("\n") + "\n"


def _converted(data: bytes, kind: str) -> tuple[str, str]:
    """Returns the text, and a line on what an old format's conversion leaves behind."""
    if kind not in ("doc", "ppt", "xlsx") or data.startswith(b"PK"):
        return _whole(data, kind), ""
    old: legacy.Kind = "doc" if kind == "doc" else "ppt" if kind == "ppt" else "xls"
    warning = f"[This may leave out {legacy.LOST[old]}. A copy saved as {old}x shows more.]\n"
    return _whole(legacy.modern(data, old), f"{old}x"), warning


def _whole(data: bytes, kind: str) -> str:
    package = Package(data)
    sheets: list[grid.Sheet] = []
    after: list[str] = []
    match kind:
        case "docx":
            after = word.reveal(package)
        case "pptx":
            slides.reveal(package)
        case "xlsx":
            sheets = excel.reveal(package)
        case "odt":
            after = opendocument.reveal_text(package)
        case "odp":
            after = opendocument.reveal_slides(package)
        case "ods":
            sheets = opendocument.reveal_sheets(package)
        case _:
            raise ValueError(kind)
    left_out, changed = package.left_out(), package.saved()
    del package  # The converter needs the memory.
    text = _markdown(changed)
    text = grid.render(text, sheets) if sheets else text
    if left_out and (text.strip() or after):
        after.append(f"Left out: {left_out}")
    return "\n".join([text.rstrip("\n"), "", *(f"[{line}]" for line in after)])


def _warning(data: bytes, kind: str) -> str:
    """Says what the text may leave out. It stands first, where a reader of only the first page sees it."""
    if kind not in _AT_RISK:
        return "[Left out: any pictures]\n"
    parts, better = _AT_RISK[kind]
    copy = (
        f"A smaller or newly saved {better} copy" if data.startswith(b"PK") else f"A copy saved as {better}"
    )
    return f"[This may leave out {parts}. {copy} shows more.]\n"


def _markdown(data: bytes) -> str:
    return anydoc.to_markdown_bytes(data, ocr="reject")  # Any other value would upload a scan.


def _as_it_is(data: bytes) -> str:
    try:
        return _markdown(data)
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
