"""Reads a rich message. It goes by the names of fields, so that future kinds of block give up their words."""

from adapters.telegram.entities import marked
from adapters.telegram.payloads import Json

_WORDS = {"text", "summary", "caption", "credit", "expression", "alternative_text"}
_MEDIA = {"photo", "video", "animation", "audio", "document", "voice_note", "location"}
_DEEPEST = 100


def read_rich(message: object) -> tuple[str, list[Json]]:
    """Returns the words, and each embedded file or map in the form that a message's body would hold it."""
    media: list[Json] = []

    def read(node: object, separator: str, depth: int) -> str:
        if depth > _DEEPEST:
            return "…"
        if isinstance(node, list):
            return separator.join(filter(None, [read(each, separator, depth + 1) for each in node]))
        if not isinstance(node, dict):
            return node if isinstance(node, str) else ""
        lines = []
        for name, value in node.items():
            if name in _MEDIA:
                media.append({name.removesuffix("_note"): value})
            elif name in _WORDS:
                lines.append(read(value, "", depth + 1))
            elif name == "cells" and isinstance(value, list):
                lines += [read(row, " | ", depth + 1) for row in value]
            elif isinstance(value, list | dict):
                lines.append(read(value, "\n", depth + 1))
        return _with_label(marked("\n".join(filter(None, lines)), node), node)

    return read(message, "\n", 0), media


def _with_label(text: str, item: Json) -> str:
    if item.get("has_checkbox"):
        text = f"[{'x' if item.get('is_checked') else ' '}] {text}"
    return f"{label} {text}" if (label := item.get("label")) else text
