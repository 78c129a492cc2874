"""A PDF's pages, each with its text and what lies over it: form values, notes and links."""

import io
from collections.abc import Iterator
from typing import Any

from pypdf import PdfReader
from pypdf.errors import FileNotDecryptedError
from pypdf.generic import NameObject, StreamObject, create_string_object

from core.support.errors import ToolError

_HIDDEN = 1 << 1
_PASSWORD = 1 << 13
_PUSH_BUTTON = 1 << 16
_DEEPEST_FIELD = 20
_MARKS = {"/Text": "note", "/FreeText": "text box", "/StrikeOut": "strike-out", "/Ink": "drawing"}


def pages(data: bytes) -> Iterator[str]:
    found, waiting = False, ""
    try:
        reader = PdfReader(io.BytesIO(data))
        if _get(reader.root_object, "/AcroForm", "/XFA"):
            waiting += "[Left out: the XFA version of this form, which may hold other values]\n"
        if _get(reader.root_object, "/Names", "/EmbeddedFiles"):
            waiting += "[Left out: files attached to the PDF]\n"
        for number, page in enumerate(reader.pages, 1):
            content, over = page.extract_text().strip(), _over(page)
            if content:
                pictures = "[Left out: this page's pictures]\n" if _has_pictures(page) else ""
                waiting += f"[page {number}]\n{content}\n{pictures}"
            else:
                waiting += f"[page {number} has no text; it may be a scan]\n"
            if content or over:
                # A broken font map yields lone surrogates, which could be neither stored nor sent.
                yield (waiting + over).encode(errors="replace").decode()
                found, waiting = True, ""
    except FileNotDecryptedError:
        raise ToolError("The PDF is encrypted. Use a copy without a password.") from None
    except MemoryError:
        raise
    except Exception:  # The parser raises all kinds on damaged input.
        raise ToolError("The PDF is damaged and can't be read. Use another copy.") from None
    if not found:
        raise ToolError("The PDF has no text; it may be a scan. Use images of its pages, or OCR.")
    yield waiting


def _get(item: Any, *keys: str) -> Any:
    """Follows keys and references, and gives None where the way ends."""
    for key in keys:
        item = item.get_object() if item is not None else None
        item = item.get(key) if isinstance(item, dict) else None
    item = item.get_object() if hasattr(item, "get_object") else item
    return item if isinstance(item, dict | list | str | bytes | int | float) else None


def _has_pictures(holder: Any, depth: int = 2) -> bool:
    return any(
        _get(each, "/Subtype") == "/Image" or (depth > 0 and _has_pictures(each, depth - 1))
        for each in (_get(holder, "/Resources", "/XObject") or {}).values()
    )


def _over(page: Any) -> str:
    lines = []
    for each in _get(page, "/Annots") or ():
        try:
            lines.append("" if (_get(each, "/F") or 0) & _HIDDEN else _annotation(each))
        except MemoryError:
            raise
        except Exception:  # One damaged note must not cost the page.
            lines.append("Left out: a damaged note or field")
    return "".join(f"[{line}]\n" for line in dict.fromkeys(lines) if line)


def _annotation(item: Any) -> str:
    match kind := _get(item, "/Subtype"):
        case "/Widget":
            return _field(item)
        case "/Link":
            return f"link: {address}" if (address := _words(_get(item, "/A", "/URI"))) else ""
        case "/Popup" | None:
            return ""
        case "/FileAttachment":
            return f"Left out: the attached file {_words(_get(item, '/FS', '/F'))}"
    author, words = _words(_get(item, "/T")), _words(_get(item, "/Contents") or _get(item, "/RC"))
    label = _MARKS.get(kind, kind[1:].lower()) + (f" by {author}" if author else "")
    words = words or (_words(_get(item, "/Name")) if kind == "/Stamp" else "")
    return f"{label}: {words}" if words else f"{label}; its place on the page is left out"


def _field(widget: Any) -> str:
    """Describes a form's field and its value.

    A field takes what it doesn't say itself from its parents, as each button of a group does.
    """
    line = [widget]
    while len(line) < _DEEPEST_FIELD and (parent := _get(line[-1], "/Parent")):
        line.append(parent)

    def inherited(key: str) -> Any:
        return next((found for each in line if (found := _get(each, key)) is not None), None)

    kind, flags, value = inherited("/FT"), inherited("/Ff") or 0, inherited("/V")
    if kind == "/Btn" and flags & _PUSH_BUTTON:
        return ""
    name = ".".join(filter(None, (_words(_get(each, "/T")) for each in reversed(line))))
    if (label := _words(inherited("/TU"))) and label != name:
        name += f" ({label})"
    if kind == "/Sig":
        shown = "signed (not verified)" if value else "not signed"
    elif kind == "/Btn":
        state = _words(value or _get(widget, "/AS"))
        shown = "not ticked" if state in ("", "Off") else f"ticked ({state})"
    elif kind == "/Tx" and flags & _PASSWORD and value:
        shown = "(a password)"
    else:
        pairs = (each.get_object() for each in inherited("/Opt") or ())
        labels = {_words(each[0]): _words(each[1]) for each in pairs if isinstance(each, list)}
        chosen = map(_words, value if isinstance(value, list) else [value])
        shown = ", ".join(labels.get(each, each) for each in chosen) or "(empty)"
    return f"field {name}: {shown}"


def _words(value: Any) -> str:
    if (value := _get(value)) is None:
        return ""
    if isinstance(value, StreamObject):
        value = create_string_object(value.get_data())
    return "\n".join(str(value[1:] if isinstance(value, NameObject) else value).splitlines()).strip()
