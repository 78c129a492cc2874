"""Markdown as Slack's blocks. A part is the JSON of one block, and the words for its notification.

Slack renders Markdown itself, with real tables and headings, but documents no way to keep `<@U1>`, `:x:` or
`2*3*4` as they are. So a text that it might read otherwise than Sidegate goes as rich text, which is literal.
"""

import json
import re
from itertools import groupby

from adapters.contract import Part
from adapters.markdown.parse import parse
from adapters.markdown.runs import URL, Run, Style, text_of, utf16_length
from adapters.markdown.split import split_runs
from adapters.shortening import shortened
from adapters.slack.api import Json

_ROOM = 9000
"""Slack takes 12,000 characters of Markdown, and about 13,200 with the label and the buttons."""
_NOTIFICATION = 300
_MOST_BREAKS = 16
"""Slack may make a block of each heading, rule and fence and of what follows it, and allows 50 in all."""
_TABLE_ROWS, _TABLE_COLUMNS = 100, 20

_PINGS = re.compile(r"<[@!#]|@(?:here|channel|everyone)|&#?\w+;|[\ud800-\udfff]")
_CODE = re.compile(r"(?ms)^```[\w+#-]*\n(?:(?!```).)*+```$|(?<![`\\])`[^`\n|]+`(?!`)")
_AMBIGUOUS = re.compile(
    r"""
      [<\\$@`] | !\[ | \]: | \]\((?!https?://[^\s()]+\))  # HTML, escapes, formulas, images and odd links
    | :[\w+-]+: | __ | (?<!~)~(?!~) | ~~~                 # an emoji's name, `__init__`, "about" or a fence
    | [^\s*]\*++[^\s*.,:;!?)] | /\*                       # a product, a pattern, or emphasis within a word
    | \S[ ]*\n[ ]*[=-]+[ ]*$                              # a line that would underline a heading
    """,
    re.VERBOSE | re.MULTILINE,
)
_BREAK = re.compile(r"(?m)^ *(?:#|```|---|\*\*\*)")
_TABLE_RULE = re.compile(r"(?m)^(?=.*\|)(?=.*-)[ |:-]+$")


def split(markdown: str) -> list[Part]:
    runs = parse(markdown)
    if _is_unambiguous(markdown):
        return [_part({"type": "markdown", "text": markdown.strip("\n")}, runs)]
    messages = split_runs(runs, _ROOM, lambda each: utf16_length(_json(_rich_text(each))) / _ROOM)
    return [_part(_rich_text(each), each) for each in messages]


def plain(text: str) -> Part:
    runs = [Run(shortened(text, 2000))]
    return _part(_rich_text(runs), runs)


def unpacked(part: Part) -> tuple[list[Json], str]:
    """Returns the part's blocks, of which a blank one has none, and the words for its notification."""
    blocks, words = json.loads(part)
    return blocks, words


def as_rich_text(block: Json) -> Json:
    return _rich_text(parse(block["text"])) if block["type"] == "markdown" else block


def _part(block: Json, runs: list[Run]) -> Part:
    words = text_of(runs).strip()
    return Part(_json([[block], shortened(words, _NOTIFICATION)] if words else [[], ""]))


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _is_unambiguous(markdown: str) -> bool:
    if len(markdown) > _ROOM or _PINGS.search(markdown) or utf16_length(markdown) > _ROOM:
        return False
    prose = _CODE.sub("code", markdown)
    if _AMBIGUOUS.search(prose) or len(_BREAK.findall(markdown)) > _MOST_BREAKS:
        return False
    if not (tables := len(_TABLE_RULE.findall(prose))):
        return True
    # A message holds one table, and a row that is wider than its header loses cells.
    widths = [line.strip().strip("|").count("|") + 1 for line in prose.split("\n") if "|" in line]
    return tables == len(set(widths)) == 1 and len(widths) <= _TABLE_ROWS and widths[0] <= _TABLE_COLUMNS


def _rich_text(runs: list[Run]) -> Json:
    sections = []
    for kind, group in groupby(runs, lambda run: _kind(run.style)):
        held = list(group)
        if kind != "rich_text_preformatted":  # A section's border ends a line by itself.
            held[0] = held[0]._replace(text=held[0].text.removeprefix("\n"))
            held[-1] = held[-1]._replace(text=held[-1].text.removesuffix("\n"))
        elements = [element for run in held for element in _elements(run)]
        sections.append({"type": kind, "elements": elements or [{"type": "text", "text": "\n"}]})
    return {"type": "rich_text", "elements": sections}


def _kind(style: Style) -> str:
    if style.language is not None:
        return "rich_text_preformatted"
    return "rich_text_quote" if style.quote else "rich_text_section"


def _elements(run: Run) -> list[Json]:
    text, style = run
    marks = {"bold": style.bold or style.heading, "italic": style.italic, "strike": style.strike}
    used = {name: True for name, on in (marks | {"code": style.code}).items() if on}
    if style.url or style.code or style.language is not None:
        pieces = [(text, style.url)]
    else:  # Slack makes no link of an address in rich text.
        pieces, done = [], 0
        for address in URL.finditer(text):
            pieces += [(text[done : address.start()], ""), (address[0], address[0])]
            done = address.end()
        pieces.append((text[done:], ""))
    return [
        ({"type": "link", "url": url} if url else {"type": "text"})
        | {"text": words}
        | ({"style": used} if used else {})
        for words, url in pieces
        if words
    ]
