"""Cutting runs into messages, at the best border that lets each one fit."""

import re
from collections.abc import Callable
from itertools import count

from adapters.markdown.runs import Document, Run

Load = Callable[[list[Run]], float]
"""Tells how full the runs would make a message. They fit if the result is at most 1."""

_BORDERS = [re.compile(rf"(?s:.*)(?:{end})") for end in (r"\n\n", r"\n", r"[.!?] |[。！？]", r" |[，、；]")]
"""The best kind of border comes first. Each pattern matches up to the last border of its kind."""
_SPACE = re.compile(r"\s*")
_FULL_ENOUGH = 0.9


def split_runs(runs: list[Run], limit: int, load: Load) -> list[list[Run]]:
    """Splits runs into at least one message. None has more than `limit` characters of text."""
    return _Splitter(Document(runs), limit, load).messages() or [[]]


class _Splitter:
    def __init__(self, document: Document, limit: int, load: Load) -> None:
        self._document = document
        self._text = document.text.rstrip()
        self._limit = limit
        self._measure = load

    def messages(self) -> list[list[Run]]:
        messages = []
        start, guess = self._skip_space(0), self._limit
        while start < len(self._text):
            end = self._reach(start, guess)
            guess = end - start
            if end < len(self._text):
                end = self._border(start, end)
                # Shorter text can take more room: half a URL needs escapes that the whole one doesn't.
                while end > start + 1 and (load := self._load(start, end)) > 1:
                    end = self._border(start, start + max(1, int((end - start) / load)))
            if message := self._message(start, end):
                messages.append(message)
            start = self._skip_space(end)
        return messages

    def _skip_space(self, position: int) -> int:
        """Returns where the next message starts. A line of code keeps its indentation."""
        space = _SPACE.match(self._text, position)
        end = space.end() if space else position
        if position < end < len(self._text) and self._document.run_at(end)[2].language is not None:
            return max(position, self._text.rfind("\n", position, end) + 1, end - self._limit // 2)
        return end

    def _message(self, start: int, end: int) -> list[Run]:
        return self._document.between(start, start + len(self._text[start:end].rstrip()))

    def _load(self, start: int, end: int) -> float:
        length = (end - start) / self._limit
        return length if length > 1 else max(length, self._measure(self._message(start, end)))

    def _reach(self, start: int, guess: int) -> int:
        """Finds the end of a nearly full message. Measuring is costly, so each load aims the next try."""
        rest = len(self._text) - start
        fitting, too_long = 1, min(rest, self._limit) + 1
        length = min(guess, too_long - 1)
        for attempt in count():
            load = self._load(start, start + length)
            fitting, too_long = (length, too_long) if load <= 1 else (fitting, length)
            rest_may_fit = rest < too_long and rest * load / length < 1 / _FULL_ENOUGH
            if too_long - fitting <= max(1, fitting // 20) and not (rest_may_fit and fitting < rest):
                break
            if _FULL_ENOUGH <= load <= 1 and not rest_may_fit:
                break
            length = rest if rest_may_fit else min(int(0.97 * length / load), rest, self._limit)
            if not fitting < length < too_long or (attempt > 2 and not rest_may_fit):
                length = (fitting + too_long) // 2
        return start + fitting

    def _border(self, start: int, reach: int) -> int:
        first, last, style = self._document.run_at(reach)
        whole = style.language is not None or style.code or style.url
        if whole and first > start and self._load(first, last) <= 1:
            return self._before_heading(start, first)
        for border in _BORDERS:
            if found := border.match(self._text, (start + reach) // 2, reach):
                _, last, style = self._document.run_at(found.end() - 1)
                if style.language is not None and last <= reach:
                    return last
                return self._before_heading(start, found.end())
        return self._between_graphemes(start, reach)

    def _before_heading(self, start: int, end: int) -> int:
        """Moves a message's end before a closing heading, which goes with what follows it."""
        body, _, last_line = self._text[start:end].rstrip().rpartition("\n")
        if body and len(last_line) < 200 and self._document.run_at(start + len(body) + 1)[2].heading:
            return start + len(body)
        return end

    def _between_graphemes(self, start: int, reach: int) -> int:
        if self._text[reach - 1 : reach + 1].isascii():
            return reach
        import regex

        last: str = regex.findall(r"\X", self._text[start : reach + 1])[-1]
        border = reach + 1 - len(last)
        return border if border > start else reach
