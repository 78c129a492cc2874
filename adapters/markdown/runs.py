"""The neutral form of formatted text: a flat list of runs, each in one style, line ends included."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate, groupby
from typing import NamedTuple

URL = re.compile(
    r"https?://(?:[^\s<>\"`\\|*~()\u2000-\u206f\u3000-\u303f\uff00-\uffef]|~(?!~)|\([\w%,.-]*+\))+"
    r"(?<![.,:;!?'\]])",
    re.IGNORECASE,
)
"""This matches an address written out in prose, without the punctuation that follows it."""

_PUBLIC_URL = re.compile(
    r"https?://(?:(?:[\w-]{1,63}\.)+(?:[a-z]{2,24}|xn--[a-z0-9-]+)|\d{1,3}(?:\.\d{1,3}){3})"
    r"(?::[1-9]\d{0,3}|:[1-5]\d{4})?(?:[/?#]\S*)?",
    re.IGNORECASE | re.ASCII,
)


class Style(NamedTuple):
    bold: bool = False
    italic: bool = False
    strike: bool = False
    code: bool = False
    """Inline code is never also bold, italic, struck or a link."""
    url: str = ""
    heading: int = 0
    quote: bool = False
    language: str | None = None
    """The language is None outside a code block, and "" in one that names none."""


PLAIN = Style()


class Run(NamedTuple):
    text: str
    style: Style = PLAIN


class Document:
    """A document finds runs by their position in its text."""

    def __init__(self, runs: list[Run]) -> None:
        self.text = text_of(runs)
        self._runs = runs
        self._starts = [0, *accumulate(len(run.text) for run in runs)]

    def run_at(self, position: int) -> tuple[int, int, Style]:
        """Returns the start, end and style of the run that holds this character."""
        index = bisect_right(self._starts, position) - 1
        return self._starts[index], self._starts[index + 1], self._runs[index].style

    def between(self, start: int, end: int) -> list[Run]:
        if start >= end:
            return []
        first, last = (bisect_right(self._starts, position) - 1 for position in (start, end - 1))
        runs = self._runs[first : last + 1]
        runs[-1] = Run(runs[-1].text[: end - self._starts[last]], runs[-1].style)
        runs[0] = Run(runs[0].text[start - self._starts[first] :], runs[0].style)
        return runs


def text_of(runs: Iterable[Run]) -> str:
    return "".join([run.text for run in runs])


def lines_of(runs: list[Run], *, keep_plain: bool = False) -> list[list[Run]]:
    """Splits runs into lines.

    A code block counts as one line. An empty line holds an empty run, to tell whether it is quoted. With
    `keep_plain`, the whole lines inside a plain run also count as one, which is cheaper.
    """
    lines: list[list[Run]] = [[]]
    for run in runs:
        if run.style.language is not None or "\n" not in run.text:
            lines[-1].append(run)
            continue
        first, *others = run.text.split("\n")
        if keep_plain and run.style == PLAIN and len(others) > 2:
            others = ["\n".join(others[:-1]), others[-1]]
        lines[-1].append(Run(first, run.style))
        lines += ([Run(text, run.style)] for text in others)
    return [[run for run in line if run.text] or line for line in lines]


def merged(runs: Iterable[Run]) -> list[Run]:
    """Drops empty runs, and joins neighbours of one style."""
    filled = (run for run in runs if run.text)
    return [Run(text_of(group), style) for style, group in groupby(filled, lambda run: run.style)]


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def linkable(url: str) -> bool:
    """Whether an address can be a link's target.

    Platforms refuse one that is long, has another scheme or names a local host.
    """
    encoded = len(url) + 2 * sum(map(url.count, "()*"))  # Discord needs these three percent-encoded.
    return encoded <= 1000 and bool(_PUBLIC_URL.fullmatch(url))
