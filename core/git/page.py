"""A diff as one HTML page that needs nothing else, and can load or run nothing. This runs in a worker."""

import re
from collections.abc import Iterator
from contextlib import suppress
from html import escape
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from core.git.patches import FilePatch, split_patch

if TYPE_CHECKING:  # Only workers import the highlighter.
    from pygments.lexer import Lexer

_LONGEST_COLOURED_LINE = 2000
_MOST_COLOURED_CHARACTERS = 300_000
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")
_KINDS = {"+": "add", "-": "cut"}


def render_page(patch: str, title: str, note: str, language: str) -> bytes:
    """Renders a patch as one HTML page. The `note` follows the last file."""
    from pygments.formatters import HtmlFormatter

    coloured = len(patch) <= _MOST_COLOURED_CHARACTERS
    sections = "".join(_section(each, coloured) for each in split_patch(patch))
    style = Path(__file__).with_name("page.css").read_text("utf-8")
    for scheme, theme in (("light", "default"), ("dark", "github-dark")):
        colours = HtmlFormatter(style=theme).get_token_style_defs("code")  # type: ignore[no-untyped-call]
        rules = "\n".join(colours)
        style += f"@media (prefers-color-scheme: {scheme}) {{\n{rules}\n}}\n"
    return (
        f'<!doctype html>\n<html lang="{escape(language)}"><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title><style>{style}</style>\n<h1>{escape(title)}</h1>\n"
        f"{sections}<p>{escape(note)}</p></html>\n"
    ).encode()


def _section(file: FilePatch, coloured: bool) -> str:
    added, removed = (sum(line.startswith(sign) for line in file.lines) for sign in "+-")
    return (
        f"<details open><summary><b>{escape(file.name)}</b> <ins>+{added}</ins> <del>−{removed}</del>"
        f"</summary>\n{''.join(_rows(file, _lexer(file) if coloured else None))}</details>\n"
    )


def _rows(file: FilePatch, lexer: "Lexer | None") -> Iterator[str]:
    old, new = 0, 0
    for is_code, group in groupby(file.lines, lambda line: line.startswith((" ", "+", "-"))):
        lines = list(group)
        if not is_code:
            for line in lines:
                if hunk := _HUNK.match(line):
                    old, new = int(hunk[1]), int(hunk[2])
                yield f'<div class="note">{escape(line)}</div>\n'
            continue
        # Each side is coloured by itself, since only then is it valid code.
        before, after = (_coloured([each[1:] for each in lines if each[0] != other], lexer) for other in "+-")
        for sign in (line[0] for line in lines):
            number, code = old if sign == "-" else new, ""
            if sign != "+":
                code, old = next(before), old + 1
            if sign != "-":
                code, new = next(after), new + 1
            yield f'<div class="{_KINDS.get(sign, "same")}"><i>{number}</i><code>{code}</code></div>\n'


def _lexer(file: FilePatch) -> "Lexer":
    from pygments.lexers import TextLexer, get_lexer_for_filename
    from pygments.util import ClassNotFound

    lexer: Lexer = TextLexer(stripnl=False)
    if all(len(line) <= _LONGEST_COLOURED_LINE for line in file.lines):
        with suppress(ClassNotFound):
            lexer = get_lexer_for_filename(file.name, stripnl=False)
    return lexer


def _coloured(lines: list[str], lexer: "Lexer | None") -> Iterator[str]:
    from pygments import highlight
    from pygments.formatters import HtmlFormatter

    if not lexer:
        return map(escape, lines)
    source = "".join(f"{line}\n" for line in lines)
    coloured = highlight(source, lexer, HtmlFormatter(nowrap=True)).split("\n")[:-1]
    return iter(coloured if len(coloured) == len(lines) else map(escape, lines))
