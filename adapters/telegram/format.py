"""Markdown as Telegram text with entities, which needs no escaping and can't fail to parse."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from adapters.contract import LABEL_LIMIT, Part
from adapters.markdown.parse import parse
from adapters.markdown.runs import URL, Document, Run, Style, linkable, text_of, utf16_length
from adapters.markdown.split import split_runs

Entity = dict[str, Any]

_ROOM = 4096 - LABEL_LIMIT - 1
_ENTITIES = 96  # Telegram ignores those past 100; a label and a mention each add one
_URL_BYTES = 6000  # it also refuses a message whose links' targets are too long in all
_USERNAME = re.compile(r"(?<![A-Za-z0-9_])@[A-Za-z0-9_]{2,}")


def split(markdown: str) -> list[Part]:
    """Each part is the JSON of its text and entities."""
    messages = split_runs(parse(markdown), _ROOM, _fits)
    return [Part(json.dumps([text_of(runs), _entities(runs)], ensure_ascii=False)) for runs in messages]


def unpack(part: Part, label: str = "") -> tuple[str, list[Entity]]:
    """A message's `text` and `entities`, with the label as its first line."""
    text, entities = json.loads(part)
    if not (label := " ".join(label.split())):
        return text, entities
    length = utf16_length(label)
    heading = {"type": "code" if _USERNAME.search(label) else "italic", "offset": 0, "length": length}
    moved = [entity | {"offset": entity["offset"] + length + 1} for entity in entities]
    return f"{label}\n{text}" if text else label, [heading, *moved]


def _fits(runs: list[Run]) -> bool:
    if utf16_length(text_of(runs)) > _ROOM:
        return False
    entities = _entities(runs)
    return len(entities) <= _ENTITIES and sum(len(entity.get("url", "")) for entity in entities) <= _URL_BYTES


def _entities(runs: list[Run]) -> list[Entity]:
    entities: list[Entity] = []
    growing: dict[tuple[str, str], Entity] = {}
    offset = 0
    for run in _without_pings(runs):
        length = utf16_length(run.text)
        previous, growing = growing, {}
        unbroken = True
        for mark in _marks(run.style):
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
    """Entity types with their language or URL, outermost first."""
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
    """Telegram notifies any `@username` outside code and links, so each becomes one or the other."""
    text = text_of(runs)
    if "@" not in text:
        return runs
    addresses = (url for url in URL.finditer(text) if "@" in url[0] and linkable(url[0]))
    runs = _restyled(runs, addresses, lambda style, url: style._replace(url=url))
    return _restyled(runs, _USERNAME.finditer(text), lambda style, _: style._replace(code=True))


def _restyled(
    runs: list[Run], matches: Iterable[re.Match[str]], change: Callable[[Style, str], Style]
) -> list[Run]:
    """With a changed style for the text of each match, unless it is a link already."""
    document, restyled, done = Document(runs), [], 0
    for match in matches:
        restyled += document.between(done, match.start())
        for run in document.between(*match.span()):
            restyled.append(run if run.style.url else Run(run.text, change(run.style, match[0])))
        done = match.end()
    return restyled + document.between(done, len(document.text))
