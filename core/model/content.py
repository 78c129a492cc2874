"""Shows a reply's text as it comes, and holds back whatever may yet turn out to be the model's markup."""

import re
from collections.abc import Callable, Sequence

from core.model import markup
from core.model.text import valid
from core.model.types import OnText, ToolSpec

_SIGN = re.compile("|".join(map(re.escape, markup.SIGNS)))
_LONGEST_SIGN = max(map(len, markup.SIGNS))
_BEGINNINGS = frozenset(sign[:end] for sign in markup.SIGNS for end in range(1, len(sign)))
_LAST_BRACKET = re.compile(r"[<\[◁][^<\[◁]*\Z")


class Content:
    def __init__(self, show: OnText | None, tools: Sequence[ToolSpec]) -> None:
        self.length = 0
        """This counts the characters of `text`."""
        self._show = show
        self._tools = tools
        self._state: Callable[[str], None] = self._opening
        self._half = ""
        self._held = ""
        self._tags = ("", "")
        self._shown: list[str] = []
        self._thought: list[str] = []
        self._suspect: list[str] = []

    @property
    def text(self) -> str:
        return "".join(self._shown)

    @property
    def thought(self) -> str:
        return "".join(self._thought).strip()

    def add(self, piece: str) -> None:
        piece, self._half = self._half + piece, ""
        if "\ud800" <= piece[-1:] <= "\udbff":  # The other half may be in the next piece.
            piece, self._half = piece[:-1], piece[-1]
        piece, self._held = self._held + valid(piece), ""
        self._state(piece)

    def end(self, *, cut: bool) -> list[tuple[str, str]] | None:
        """Release what was held back. Gives leaked calls' names and arguments; None if one is unreadable."""
        rest = "".join(self._suspect) + self._held + valid(self._half)
        if self._state == self._thinking:
            if cut:
                self._thought.append(rest)
                return []
            rest = "".join((self._tags[0], *self._thought, rest))
            self._thought.clear()
        shown = self.text
        if not (rest or shown.lstrip().startswith("[")):
            return []
        reading = markup.read(shown + rest, self._tools)
        self._thought += reading.thoughts
        if not reading.text.startswith(shown):
            self._shown, self.length, shown = [], 0, ""
            if self._show:
                self._show(None)
        self._emit(reading.text[len(shown) :])
        return None if reading.unreadable else reading.calls

    def _opening(self, piece: str) -> None:
        start = piece.lstrip()
        for tags in markup.THOUGHTS.items():
            if start.startswith(tags[0]):
                self._tags, self._state = tags, self._thinking
                return self._thinking(start.removeprefix(tags[0]))
        if not start or start in _BEGINNINGS:
            self._held = piece[-200:]  # This is bounded, as a model can write blanks without end.
        else:
            self._begin(piece)

    def _thinking(self, piece: str) -> None:
        closer = self._tags[1]
        thought, closed, rest = piece.partition(closer)
        if closed:
            self._thought.append(thought)
            self._state = self._pausing
            self._pausing(rest)
        else:
            self._thought.append(piece[: -len(closer)])
            self._held = piece[-len(closer) :]

    def _pausing(self, piece: str) -> None:
        if piece := piece.lstrip():
            self._begin(piece)

    def _begin(self, piece: str) -> None:
        bare_call = self._tools and piece.lstrip().startswith(("{", "[{"))
        self._state = self._suspect.append if bare_call else self._speaking
        self._state(piece)

    def _speaking(self, piece: str) -> None:
        if sign := _SIGN.search(piece):
            self._state = self._suspect.append
            self._suspect.append(piece[sign.start() :])
            piece = piece[: sign.start()]
        elif (tail := _LAST_BRACKET.search(piece[-_LONGEST_SIGN:])) and tail[0] in _BEGINNINGS:
            piece, self._held = piece.removesuffix(tail[0]), tail[0]
        self._emit(piece)

    def _emit(self, piece: str) -> None:
        if piece:
            self._shown.append(piece)
            self.length += len(piece)
            if self._show:
                self._show(piece)
