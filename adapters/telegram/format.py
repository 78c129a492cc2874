"""Markdown as Telegram text with entities, which needs no escaping and can't fail to parse."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

from adapters.contract import LABEL_LIMIT, Part
from adapters.markdown.parse import parse
from adapters.markdown.runs import PLAIN, URL, Run, Style, linkable, text_of, utf16_length
from adapters.markdown.split import split_runs

Entity = dict[str, Any]

_ROOM = 4096 - LABEL_LIMIT - 1
_ENTITIES = 96  # Telegram ignores those past 100, and a label and a mention each add one.
_URL_BYTES = 6000  # Telegram refuses a message whose links' targets are too long in all.
_USERNAME = re.compile(r"@(?<![A-Za-z0-9_]@)[A-Za-z0-9_]{2,}+(?:[ ,]++@[A-Za-z0-9_]{2,}+)*+")
"""A row of names is one match, so that it takes one entity."""
_NO_SPAN = (sys.maxsize, sys.maxsize, "")


def split(markdown: str) -> list[Part]:
    """Splits Markdown into parts, each of which is the JSON of its text and entities."""
    messages = split_runs(parse(markdown), _ROOM, _load)
    return [Part(json.dumps([text_of(runs), _entities(runs)], ensure_ascii=False)) for runs in messages]


def unpack(part: Part, label: str = "") -> tuple[str, list[Entity]]:
    """Returns a message's `text` and `entities`, with the label as its first line."""
    text, entities = json.loads(part)
    if not (label := " ".join(label.split())):
        return text, entities
    length = utf16_length(label)
    heading = {"type": "code" if _USERNAME.search(label) else "italic", "offset": 0, "length": length}
    moved = [entity | {"offset": entity["offset"] + length + 1} for entity in entities]
    return f"{label}\n{text}" if text else label, [heading, *moved]


def _load(runs: list[Run]) -> float:
    entities = _entities(runs)
    url_bytes = sum(len(entity.get("url", "")) for entity in entities)
    return max(utf16_length(text_of(runs)) / _ROOM, len(entities) / _ENTITIES, url_bytes / _URL_BYTES)


def _entities(runs: list[Run]) -> list[Entity]:
    entities: list[Entity] = []
    growing: dict[tuple[str, str], Entity] = {}
    offset = 0
    for run in _without_pings(runs):
        length = utf16_length(run.text)
        previous, growing = growing, {}
        unbroken = True
        for mark in _marks(run.style) if run.style != PLAIN else ():
            # Entities must nest, so one that outlasts an outer one starts afresh.
            unbroken = unbroken and next(iter(previous), None) == mark
            if unbroken:
                growing[mark] = previous.pop(mark)
                growing[mark]["length"] += length
            else:
                growing[mark] = _entity(*mark, offset, length)
                entities.append(growing[mark])
        offset += length
    return entities


def _entity(kind: str, detail: str, offset: int, length: int) -> Entity:
    entity: Entity = {"type": kind, "offset": offset, "length": length}
    if detail:
        entity["language" if kind == "pre" else "url"] = detail
    return entity


def _marks(style: Style) -> Iterator[tuple[str, str]]:
    """Yields entity types with their language or URL, outermost first."""
    if style.quote:
        yield "blockquote", ""
    if style.language is not None:
        yield "pre", style.language
    elif style.code:
        yield "code", ""
    else:
        if style.url:
            yield "text_link", style.url
        if style.bold or style.heading:
            yield "bold", ""
        if style.italic:
            yield "italic", ""
        if style.strike:
            yield "strikethrough", ""


def _without_pings(runs: list[Run]) -> list[Run]:
    """Makes each `@username` code or part of a link, since Telegram notifies any other."""
    text = text_of(runs)
    if "@" not in text:
        return runs
    addresses = (url for url in URL.finditer(text) if "@" in url[0] and linkable(url[0]))
    runs = _restyled(runs, addresses, lambda style, url: style._replace(url=url))
    return _restyled(runs, _USERNAME.finditer(text), lambda style, _: _as_code(style))


@lru_cache(maxsize=64)
def _as_code(style: Style) -> Style:
    return style._replace(code=True)


def _restyled(
    runs: list[Run], matches: Iterable[re.Match[str]], change: Callable[[Style, str], Style]
) -> list[Run]:
    """Changes the style of the text of each match, unless it is a link already."""
    spans = ((match.start(), match.end(), match[0]) for match in matches)
    restyled, position = [], 0
    start, end, matched = next(spans, _NO_SPAN)
    for text, style in runs:
        offset, stop = position, position + len(text)
        while position < stop:
            if position >= end:
                start, end, matched = next(spans, _NO_SPAN)
            inside = position >= start
            border = min(end if inside else start, stop)
            piece = text[position - offset : border - offset]
            restyled.append(Run(piece, change(style, matched) if inside and not style.url else style))
            position = border
    return restyled
