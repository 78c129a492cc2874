"""Markdown in Discord's own dialect, in which all that isn't formatting is escaped."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import groupby

from adapters.contract import LABEL_LIMIT, Part
from adapters.markdown.parse import parse
from adapters.markdown.runs import URL, Run, Style, lines_of, text_of, utf16_length
from adapters.markdown.split import split_runs

_ROOM = 2000 - len("-# \n") - 2 * LABEL_LIMIT  # Escapes can double a label's length.
_BREAK = "\u200b"
"""This invisible character keeps markers apart where Discord has no escape that would."""
_BEFORE_SYNTAX = re.compile(
    r"""(?=
      [\\`*_~|\[\]]
    | <(?![ ])                             # This starts a mention, channel, command, emoji, time or link.
    | @(?=everyone|here)
    | :(?=//|[a-z+][\w+-]*:|-?\d+:(?!\d))  # This is part of a URL, or starts an emoji's name.
    )""",
    re.VERBOSE,
)
_BLOCK_SYNTAX = re.compile(r"^[^\S\n]*+(?:(?=[>-]|#+(?!\w))|\d++(?=\.(?!\S)))", re.MULTILINE)


def split(markdown: str) -> list[Part]:
    render = cache(_quoted_line)  # A line is rendered each time that a message holding it is measured.

    def message(runs: list[Run]) -> str:
        return "\n".join([render(tuple(line)) for line in lines_of(runs, keep_plain=True)])

    messages = split_runs(parse(markdown), _ROOM, lambda runs: utf16_length(message(runs)) / _ROOM)
    return [Part(message(runs)) for runs in messages]


def content(part: Part, label: str = "") -> str:
    """Returns a message's content, with the label in small print above it."""
    label = _escaped(" ".join(label.split()))
    return f"-# {label}\n{part}".rstrip() if label else part


def _quoted_line(runs: Sequence[Run]) -> str:
    text = _line(runs)
    return "> " + text.replace("\n", "\n> ") if any(run.style.quote for run in runs) else text


def _line(runs: Sequence[Run]) -> str:
    if runs and (language := runs[0].style.language) is not None:
        return f"```{language}\n{re.sub('(?<=``)(?=`)', _BREAK, runs[0].text)}\n```"
    level = runs[0].style.heading if runs else 0
    pieces = ["#" * min(level, 3) + " " if level else ""]
    for url, group in groupby(runs, lambda run: run.style.url):
        for piece in [_link(list(group), url)] if url else map(_run, group):
            if pieces[-1].endswith(("*", "~", "`")) and piece.startswith(pieces[-1][-1]):
                pieces.append(_BREAK)
            pieces.append(piece)
    return "".join(pieces)


def _link(label: list[Run], url: str) -> str:
    """Writes a link.

    Escapes don't work in a link's label, so one that needs them stands before its target.
    """
    url = url.translate({ord(char): f"%{ord(char):02X}" for char in "()*"})
    text = text_of(label)
    if not text.strip():
        return text
    if _escaped(text) == text or re.fullmatch(r"\[\d+\]", text):
        return f"[{_emphasised(text, label[0].style)}](<{url}>)"
    return f"{_emphasised(_literal(text), label[0].style)} (<{url}>)"


def _run(run: Run) -> str:
    if not run.style.code:
        return _emphasised(_literal(run.text), run.style)
    if "`" not in run.text:
        return f"`{run.text}`"
    code = re.sub("(?<=`)(?=`)", _BREAK, run.text)
    return f"``{' ' * code.startswith('`')}{code}{' ' * code.endswith('`')}``"


def _emphasised(text: str, style: Style) -> str:
    marks = "~~" * style.strike + "**" * style.bold + "*" * style.italic
    if not marks or not (words := text.strip()):
        return text
    before, _, after = text.partition(words)
    guard = _BREAK if words.endswith(("~", "*")) else ""
    return f"{before}{marks}{words}{guard}{marks[::-1]}{after}"


def _literal(text: str) -> str:
    """Escapes text, and puts URLs in angle brackets, or a backslash would become part of one."""
    if "://" not in text:
        return _escaped(text)
    pieces, done = [], 0
    for url in URL.finditer(text):
        pieces += [_escaped(text[done : url.start()]), f"<{url[0]}>"]
        done = url.end()
    return "".join(pieces) + _escaped(text[done:])


def _escaped(text: str) -> str:
    return _BLOCK_SYNTAX.sub(lambda margin: margin[0] + "\\", _BEFORE_SYNTAX.sub(r"\\", text))
