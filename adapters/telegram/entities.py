"""Turns a received text and its entities into Markdown, so that formatting keeps its meaning.

Clients make entities of the marks that people type, so this also gives back `__init__` for an italic `init`.
"""

import re
from collections import deque
from collections.abc import Callable, Collection
from datetime import UTC, datetime

from adapters.telegram.payloads import Json

_MARKS = {"bold": "**", "italic": "__", "strikethrough": "~~", "spoiler": "||"}
_QUOTES = {"blockquote", "expandable_blockquote"}

INLINE_STYLES = frozenset({"bold", "italic", "spoiler", "code"})
ALL_STYLES = INLINE_STYLES | _QUOTES | {"pre", "strikethrough"}


def to_markdown(
    text: str, entities: list[Json], unmarked: Collection[str], edit_prose: Callable[[str], str]
) -> str:
    """Turns a text and its entities into Markdown.

    Styles in `unmarked` leave no trace. `edit_prose` is applied to all of the text that is not code.
    """
    encoded = text.encode("utf-16-le", "replace")
    waiting = deque(sorted(entities, key=lambda entity: (entity["offset"], -entity["length"])))

    def between(start: int, end: int) -> str:
        return encoded[2 * start : 2 * end].decode("utf-16-le", "replace")

    def render(start: int, end: int, in_code: bool) -> str:
        pieces, edit = [], str if in_code else edit_prose
        while waiting and waiting[0]["offset"] < end:
            entity = waiting.popleft()
            left = max(start, entity["offset"])
            right = max(left, min(end, entity["offset"] + entity["length"]))
            if entity["type"] not in ALL_STYLES | {"text_link", "date_time"}:
                continue
            inner = render(left, right, in_code or entity["type"] in ("code", "pre"))
            if entity["type"] not in unmarked and not in_code:
                inner = marked(inner, entity)
                if entity["type"] in _QUOTES | {"pre"}:
                    inner = _on_its_own_lines(
                        inner, between(max(0, left - 1), left), between(right, right + 1)
                    )
            pieces += [edit(between(start, left)), inner]
            start = right
        return "".join(pieces) + edit(between(start, end))

    return render(0, len(encoded) // 2, False)


def marked(text: str, style: Json) -> str:
    """Writes a text in a style, as Markdown.

    The style is an entity or a node of rich text, which have the same names for their types.
    """
    kind, words = style.get("type"), text.strip()
    if not words or not isinstance(kind, str):
        return text
    if kind in _MARKS:
        return text.replace(words, f"{_MARKS[kind]}{words}{_MARKS[kind]}", 1)
    if kind in _QUOTES:
        return "> " + text.replace("\n", "\n> ")
    if kind in ("code", "pre"):
        ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
        if kind == "code":
            return f"`{text}`" if ticks == "`" else f"{ticks} {text} {ticks}"
        fence = ticks.ljust(3, "`")
        return f"{fence}{style.get('language', '')}\n{text}\n{fence}"
    if kind == "date_time":
        return f"{text} ({datetime.fromtimestamp(style['unix_time'], UTC):%Y-%m-%d %H:%M} UTC)"
    return f"{text} ({url})" if (url := style.get("url")) and url != text else text


def _on_its_own_lines(block: str, before: str, after: str) -> str:
    return ("" if before in "\n" else "\n") + block + ("" if after in "\n" else "\n")
