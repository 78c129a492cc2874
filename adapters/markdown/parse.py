"""Turning Markdown into runs. List markers, rules and tables become text, since no platform has them all."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from itertools import takewhile
from typing import TYPE_CHECKING
from urllib.parse import unquote

from adapters.markdown import formulas, tables
from adapters.markdown.mathematics import Mathematics
from adapters.markdown.runs import PLAIN, Run, Style, linkable, merged, text_of

if TYPE_CHECKING:
    from markdown_it.token import Token

PHONE_WIDTH = 40
"""A phone shows this many columns of monospaced text without wrapping."""

_MARKUP = re.compile(r"[\\`*_~\[<&|$\r\0]|^(?:[^\S\n]|[#>+=-]|\d+[.)])|[^\S\n]$|\n\n\n", re.MULTILINE)
_LANGUAGE = re.compile(r"[\w+#.-]{1,32}(?!\S)", re.ASCII)
_WIDEST_INDENT = 16
_MOST_BARS = 3
"""Margins are repeated on every line, so deeper nesting adds nothing to them."""
_BULLETS = "•◦▪"
_CHECKBOXES = {"[ ] ": "☐ ", "[x] ": "☑ ", "[X] ": "☑ "}


def preload() -> None:
    """Imports the parser, which takes longer than a whole turn. It may be called on another thread."""
    import_module("adapters.markdown.dialect")


def parse(markdown: str, width: int = PHONE_WIDTH) -> list[Run]:
    """Parses Markdown into styled runs. Tables wider than `width` become records."""
    # JSON can carry half a surrogate pair, which nothing downstream could encode.
    markdown = markdown.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if not _MARKUP.search(markdown):
        return merged([Run(markdown.strip())])
    from adapters.markdown.dialect import tokens

    text, found = formulas.set_aside(markdown)
    spent = sum(3 + 2 * formula.source.count("\n") for formula in found)
    runs = _Page(width, Mathematics(found)).read(iter(tokens(text, spent) or ()))
    # Text is shown as written if it was too dense to parse, or is only markers, such as a lone `>`.
    return runs if text_of(runs).strip() else merged([Run(markdown.strip())])


@dataclass(slots=True)
class _List:
    first: str = ""
    items: int = 0
    counting: bool = True
    indent: int = 0

    def marker(self, item: "Token", depth: int) -> str:
        """Returns a list item's marker.

        Numbers stay as written, unless every item repeats the first, which asks for counting.
        """
        if item.markup == "+":  # The sign may belong to a sum, a diff or a list of advantages.
            return "+ "
        if not item.info:
            return f"{_BULLETS[depth % len(_BULLETS)]} "
        self.first = self.first or item.info
        self.counting &= item.info == self.first == "1"
        self.items += 1
        return f"{self.items if self.counting else item.info}{item.markup} "


class _Page:
    """A page lays blocks out one under another."""

    def __init__(self, width: int, mathematics: Mathematics) -> None:
        self._mathematics = mathematics
        self._width = width
        self._runs: list[Run] = []
        self._lists: list[_List] = []
        self._quotes = 0
        self._markers = ""  # These belong to list items that have shown nothing yet.
        self._gap = ""  # This goes before the next block, if one comes.
        self._gap_style = PLAIN

    def read(self, tokens: Iterator["Token"]) -> list[Run]:
        for token in tokens:
            base = Style(quote=self._quotes > 0)
            match token.type:
                case "paragraph_open":
                    self._paragraph(next(tokens), base, tight=token.hidden)
                case "summary":
                    self._prose([Run("▸ ", base), *self._inline(next(tokens), base._replace(bold=True))])
                case "heading_open":
                    title = self._inline(next(tokens), base._replace(heading=int(token.tag[1])))
                    self._prose(title or [Run(token.markup, base)])
                case "hr":
                    self._prose([Run("─" * 12, base)])
                case "fence" | "code_block":
                    self._code(token, base)
                case "table_open":
                    self._table(token, tokens, base)
                case _:
                    self._nest(token)
        return merged(self._runs)

    def _inline(self, token: "Token", base: Style) -> list[Run]:
        return self._mathematics.shown(_inline(token, base))

    def _nest(self, token: "Token") -> None:
        match token.type:
            case "bullet_list_open" | "ordered_list_open":
                self._lists.append(_List())
            case "bullet_list_close" | "ordered_list_close":
                self._lists.pop()
                self._gap = self._gap if self._lists else "\n\n"
            case "list_item_open":
                self._lists[-1].indent = 0
                marker = self._lists[-1].marker(token, len(self._lists) - 1)
                self._markers = (self._markers or self._indent) + marker
                self._lists[-1].indent = len(marker)
            case "list_item_close" if self._markers:
                self._prose([], tight=True)
            case "blockquote_open":
                self._quotes += 1
            case "blockquote_close":
                self._quotes -= 1
                self._gap_style = Style(quote=self._quotes > 0)

    @property
    def _indent(self) -> str:
        return " " * min(sum(level.indent for level in self._lists), _WIDEST_INDENT)

    def _paragraph(self, token: "Token", base: Style, *, tight: bool) -> None:
        runs = self._inline(token, base)
        box = _CHECKBOXES.get(token.content[:4]) if self._markers else None
        if box and runs[0].text.startswith(token.content[:4]):
            runs[0] = Run(box + runs[0].text[4:], runs[0].style)
        self._prose(runs, tight=tight)

    def _prose(self, runs: list[Run], *, tight: bool = False) -> None:
        inner_quotes = "│ " * min(self._quotes - 1, _MOST_BARS)
        base = Style(quote=self._quotes > 0)
        margin = Run(f"\n{inner_quotes}{self._indent}", base)
        block = [Run(inner_quotes + (self._markers or self._indent), base)]
        for run in runs:
            first, *others = run.text.split("\n")
            block.append(Run(first, run.style))
            for line in others:
                block += [margin, Run(line, run.style)]
        self._markers = ""
        self._add(block, "\n" if tight else "\n\n")

    def _code(self, token: "Token", base: Style) -> None:
        info = self._mathematics.as_written(token.info.strip())
        named = _LANGUAGE.match(info)
        code = self._mathematics.as_written(token.content.removesuffix("\n"))
        language = named[0] if named and code.strip() else ""
        if remark := info.removeprefix(language).strip():
            self._prose([Run(remark, base)], tight=True)
        if code.strip():
            self._unindented([Run(code, base._replace(language=language))])

    def _table(self, opening: "Token", tokens: Iterator["Token"], base: Style) -> None:
        lines = takewhile(lambda token: token.type != "table_close", tokens)
        rows = [[self._inline(cell, base) for cell in line.children or ()] for line in lines]
        self._unindented(tables.layout(rows, opening.meta["rules"], self._width, base))

    def _unindented(self, runs: list[Run]) -> None:
        if self._markers:
            self._prose([], tight=True)
        self._add(runs, "\n\n")

    def _add(self, block: list[Run], gap: str) -> None:
        if self._runs:
            self._runs.append(Run(self._gap, self._gap_style))
        self._runs += block
        self._gap, self._gap_style = gap, Style(quote=self._quotes > 0)


def _inline(parent: "Token", base: Style) -> list[Run]:
    if not parent.children:
        return [Run(parent.content, base)] if parent.content else []
    runs: list[Run] = []
    depth = {"strong": 0, "em": 0, "s": 0}
    style = base
    links: list[tuple[Token, int]] = []
    for token in parent.children:
        match token.type:
            case "softbreak" | "hardbreak":
                runs.append(Run("\n", style))
            case "code_inline":
                runs.append(Run(token.content, Style(code=True, heading=base.heading, quote=base.quote)))
            case "image":
                runs += _link(token, _inline(token, style), style)
            case "link_open":
                links.append((token, len(runs)))
            case "link_close":
                opening, start = links.pop()
                runs[start:] = _link(opening, runs[start:], style)
            case _ if token.nesting:
                depth[token.tag] += token.nesting
                bold = base.bold or depth["strong"] > 0
                style = base._replace(bold=bold, italic=depth["em"] > 0, strike=depth["s"] > 0)
            case _:
                runs.append(Run(token.content, style))
    return runs


def _link(token: "Token", label: list[Run], style: Style) -> list[Run]:
    """Returns a link if the platforms would take it, and otherwise the label with its target in brackets."""
    url = str(token.attrs.get("href") or token.attrs.get("src") or "")
    text = text_of(label)
    if token.markup == "autolink" or unquote(text) == unquote(url):
        runs = label
    elif not text.strip():
        runs = [Run(url, style)]
    elif linkable(url) and "://" not in text and not any(run.style.url for run in label):
        # Discord would repeat the target on each line of the label.
        runs = [Run(run.text.replace("\n", " "), run.style._replace(url=url, code=False)) for run in label]
    elif token.type == "image" or re.search(r"[:/.#]", url):
        runs = [*label, Run(f" ({url if linkable(url) else unquote(url)})", style)]
    else:  # The target is no address, as in `handlers[0](event)`.
        runs = [Run("[", style), *label, Run(f"]({unquote(url)})", style)]
    if title := token.attrs.get("title"):
        return [*runs, Run(f" ({title})", style)]
    return runs
