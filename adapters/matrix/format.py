"""Markdown as Matrix's HTML, with plain text beside it for notifications and simple clients."""

import json
import re
from html import escape
from itertools import groupby
from urllib.parse import quote

from adapters.contract import Outgoing, Part
from adapters.markdown.parse import parse
from adapters.markdown.runs import Run, lines_of
from adapters.markdown.split import split_runs
from adapters.matrix.api import Json

_CHARACTERS = 16_000
_BYTES = 36_000
"""An event holds 65,536 bytes, encryption adds a third, and a label and an edit's summary need room."""
_NO_PREVIEWS: Json = {"com.beeper.linkpreviews": []}
"""This asks clients to fetch none of the message's addresses (MSC4095)."""
_SUMMARY = 300
_INDENT = re.compile("^ +")


def split(markdown: str) -> list[Part]:
    """Splits Markdown into parts.

    Each is the JSON of its two forms, escaped as it will be inside an encrypted event.
    """
    messages = split_runs(parse(markdown), _CHARACTERS, lambda runs: len(_part(runs)) / _BYTES)
    return [_part(runs) for runs in messages]


def content_of(message: Outgoing) -> Json:
    """Builds a message's content.

    `m.mentions` is always there, since without it any name in the text would ping its bearer.
    """
    plain, html = json.loads(message.body)
    if who := message.mention:
        plain, html = f"{who.name}: {plain}", f'<a href="{permalink(who.id)}">{escape(who.name)}</a>: {html}'
    if message.label:
        gap = bool(plain)
        plain = message.label + "\n" * gap + plain
        html = f"<em>{escape(message.label)}</em>{'<br>' * gap}{html}"
    return {
        "msgtype": "m.notice" if message.quiet and not who else "m.text",
        "body": plain,
        "format": "org.matrix.custom.html",
        "formatted_body": html,
        "m.mentions": {"user_ids": [who.id]} if who else {},
        **_NO_PREVIEWS,
    }


def replacement(event: str, content: Json) -> Json:
    """Builds the content of an edit.

    Only clients that know no edits show the outer body, so a summary will do there.
    """
    return {
        "msgtype": content["msgtype"],
        "body": f"* {content['body'][:_SUMMARY]}",
        **_NO_PREVIEWS,
        "m.mentions": {},
        "m.new_content": content,
        "m.relates_to": {"rel_type": "m.replace", "event_id": event},
    }


def permalink(*ids: str) -> str:
    return "https://matrix.to/#/" + "/".join(quote(each, safe="!@:$") for each in filter(None, ids))


def _part(runs: list[Run]) -> Part:
    plain = "".join(f"{text} ({style.url})" if style.url else text for text, style in runs)
    return Part(json.dumps([plain, _html(runs)]))


def _html(runs: list[Run]) -> str:
    lines = (line for line in lines_of(runs) if line)
    stretches = groupby(lines, lambda line: line[0].style.quote)
    return _stacked(
        [
            (f"<blockquote>{html}</blockquote>", True) if quoted else (html, False)
            for quoted, stretch in stretches
            for html in [_stacked([_line(line) for line in stretch])]
        ]
    )


def _stacked(lines: list[tuple[str, bool]]) -> str:
    """Joins lines of HTML.

    Each comes with whether it is a block, which brings its own line ends and margins.
    """
    pieces = []
    for is_block, stretch in groupby(lines, lambda line: line[1]):
        texts = [html for html, _ in stretch]
        pieces.append("".join(texts) if is_block else "\n".join(texts).strip("\n").replace("\n", "<br>"))
    return "".join(pieces)


def _line(line: list[Run]) -> tuple[str, bool]:
    style = line[0].style
    if style.language is not None:
        language = f' class="language-{escape(style.language)}"' if style.language else ""
        code = escape("".join(run.text for run in line), quote=False).replace("\n", "&#10;")
        return f"<pre><code{language}>{code}</code></pre>", True
    html = _INDENT.sub(lambda spaces: "&nbsp;" * len(spaces[0]), "".join(map(_inline, line)))
    if level := line[-1].style.heading:
        level = min(level + 2, 6)  # The largest headings would fill a phone's screen.
        return f"<h{level}>{html}</h{level}>", True
    return html, False


def _inline(run: Run) -> str:
    html, style = escape(run.text, quote=False), run.style
    for tag, wanted in (
        ("code", style.code),
        ("del", style.strike),
        ("em", style.italic),
        ("strong", style.bold),
    ):
        if wanted and html:
            html = f"<{tag}>{html}</{tag}>"
    return f'<a href="{escape(style.url)}">{html}</a>' if style.url else html
