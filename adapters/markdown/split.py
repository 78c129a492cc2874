"""Cutting runs into messages, at the best border that lets each one fit."""

import re
from bisect import bisect_left
from collections.abc import Callable

from adapters.markdown.runs import Document, Run

Fits = Callable[[list[Run]], bool]

_BORDERS = [re.compile(rf"(?s:.*)(?:{end})") for end in (r"\n\n", r"\n", r"[.!?] |[。！？]", r" |[，、；]")]
"""Best first. Each matches up to the last border of its kind."""
_SPACE = re.compile(r"\s*")


def split_runs(runs: list[Run], limit: int, fits: Fits) -> list[list[Run]]:
    """At least one message. `limit` is a length of text beyond which nothing `fits`."""
    return _Splitter(Document(runs), limit, fits).messages() or [[]]


class _Splitter:
    def __init__(self, document: Document, limit: int, fits: Fits) -> None:
        self._document = document
        self._text = document.text.rstrip()
        self._limit = limit
        self._test = fits

    def messages(self) -> list[list[Run]]:
        messages = []
        start = self._skip_space(0)
        if self._fits(start, len(self._text)):
            return [self._message(start, len(self._text))]
        while start < len(self._text):
            end = self._reach(start)
            if end < len(self._text):
                end = self._border(start, end)
                # Shorter text can take more room: half a URL needs escapes that the whole one doesn't.
                while end > start + 1 and not self._fits(start, end):
                    end = self._border(start, end - 1)
            if message := self._message(start, end):
                messages.append(message)
            start = self._skip_space(end)
        return messages

    def _skip_space(self, position: int) -> int:
        """Where the next message starts. A line of code keeps its indentation."""
        space = _SPACE.match(self._text, position)
        end = space.end() if space else position
        if position < end < len(self._text) and self._document.run_at(end)[2].language is not None:
            return max(position, self._text.rfind("\n", position, end) + 1, end - self._limit // 2)
        return end

    def _message(self, start: int, end: int) -> list[Run]:
        return self._document.between(start, start + len(self._text[start:end].rstrip()))

    def _fits(self, start: int, end: int) -> bool:
        return end - start <= self._limit and self._test(self._message(start, end))

    def _reach(self, start: int) -> int:
        """How far a message can go. Doubling first keeps the work in proportion to the message found."""
        low, high = start + 1, min(start + 256, len(self._text))
        while self._fits(start, high):
            if high == len(self._text):
                return high
            low, high = high, min(2 * high - start, len(self._text))
        return low + bisect_left(range(low + 1, high), True, key=lambda end: not self._fits(start, end))

    def _border(self, start: int, reach: int) -> int:
        first, last, style = self._document.run_at(reach)
        whole = style.language is not None or style.code or style.url
        if whole and first > start and self._fits(first, last):
            return self._before_heading(start, first)
        for border in _BORDERS:
            if found := border.match(self._text, (start + reach) // 2, reach):
                _, last, style = self._document.run_at(found.end() - 1)
                if style.language is not None and last <= reach:
                    return last
                return self._before_heading(start, found.end())
        return self._between_graphemes(start, reach)

    def _before_heading(self, start: int, end: int) -> int:
        """A heading goes with what follows it."""
        body, _, last_line = self._text[start:end].rstrip().rpartition("\n")
        if body and len(last_line) < 200 and self._document.run_at(start + len(body) + 1)[2].heading:
            return start + len(body)
        return end

    def _between_graphemes(self, start: int, reach: int) -> int:
        import regex

        last: str = regex.findall(r"\X", self._text[start : reach + 1])[-1]
        border = reach + 1 - len(last)
        return border if border > start else reach
