"""Separates what a model says from the markup that some servers leave in it."""

import json
import re
from collections.abc import Callable
from typing import Any

from pydantic_core import from_json

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_THINK, _THOUGHT = "<think>", "</think>"

# DeepSeek's own notation for tool calls, which leaks when the server fails to parse it.
_OPENERS = ("<｜DSML｜", "<｜｜DSML｜｜", "<|DSML|", "<||DSML||")
_OPENER = re.compile("|".join(map(re.escape, _OPENERS)))
_TAG = re.compile(r"<(/?)[｜|]{1,2}DSML[｜|]{1,2} ?(\w+)([^<>]{0,500})>")
_NAME = re.compile(r'name="([^"]*)"')


def valid(text: str) -> str:
    """Text that any database and platform will take: no NUL, and no half of a surrogate pair."""
    if not _UNSTORABLE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").replace("\0", "")


def is_object(arguments: str) -> bool:
    try:
        return isinstance(from_json(arguments.encode(), allow_inf_nan=False), dict)
    except ValueError:
        return False


class Content:
    """A reply's content, piece by piece. Holds back whatever may yet turn out to be markup."""

    def __init__(self, show: Callable[[str], None] | None) -> None:
        self._show = show
        self._state: Callable[[str], None] = self._opening
        self._half = ""
        self._held = ""
        self._shown: list[str] = []
        self._thought: list[str] = []
        self._markup: list[str] = []

    @property
    def text(self) -> str:
        return "".join(self._shown)

    @property
    def thought(self) -> str:
        return "".join(self._thought).strip()

    def add(self, piece: str) -> None:
        piece, self._half = self._half + piece, ""
        if "\ud800" <= piece[-1:] <= "\udbff":  # the other half may be in the next piece
            piece, self._half = piece[:-1], piece[-1]
        piece, self._held = self._held + valid(piece), ""
        self._state(piece)

    def end(self, *, cut: bool) -> list[tuple[str, str]] | None:
        """Release what was held back. Gives leaked calls' names and arguments; None if one breaks off."""
        rest = self._held + valid(self._half)
        if self._state == self._thinking:
            self._thought.append(rest)
            if not cut:  # never closed, so it was no thought
                self._emit(_THINK + "".join(self._thought))
                self._thought.clear()
            return []
        rest = "".join(self._markup) + rest
        quoted = self.text.count("```") % 2 or self.text.endswith("`")
        if not quoted and (tag := _TAG.match(rest)) and tag[2].endswith(("calls", "invoke")):
            calls, rest = _leaked_calls(rest)
            self._emit(rest)
            return calls
        self._emit(rest)
        return []

    def _opening(self, piece: str) -> None:
        start = piece.lstrip()
        if start.startswith(_THINK):
            self._state = self._thinking
            self._thinking(start.removeprefix(_THINK))
        elif _THINK.startswith(start):
            self._held = piece[-200:]  # bounded, as a model can write blanks without end
        else:
            self._state = self._speaking
            self._speaking(piece)

    def _thinking(self, piece: str) -> None:
        thought, closed, rest = piece.partition(_THOUGHT)
        if closed:
            self._thought.append(thought)
            self._state = self._pausing
            self._pausing(rest)
        else:
            self._thought.append(piece[: -len(_THOUGHT)])
            self._held = piece[-len(_THOUGHT) :]

    def _pausing(self, piece: str) -> None:
        if piece := piece.lstrip():
            self._state = self._speaking
            self._speaking(piece)

    def _speaking(self, piece: str) -> None:
        if (last := piece.rfind("<")) >= 0:
            if opener := _OPENER.search(piece):
                self._state = self._markup.append
                self._markup.append(piece[opener.start() :])
                piece = piece[: opener.start()]
            elif any(each.startswith(piece[last:]) for each in _OPENERS):
                piece, self._held = piece[:last], piece[last:]
        self._emit(piece)

    def _emit(self, piece: str) -> None:
        if piece:
            self._shown.append(piece)
            if self._show:
                self._show(piece)


def _leaked_calls(markup: str) -> tuple[list[tuple[str, str]] | None, str]:
    """The calls, and the text that follows them."""
    calls: list[tuple[str, str]] = []
    name: str | None = None
    arguments: dict[str, Any] = {}
    opened, end = None, 0
    for tag in _TAG.finditer(markup):
        end = tag.end()
        match tag[1] + tag[2]:
            case "invoke":
                name, arguments = _name(tag), {}
            case "parameter":
                opened = tag
            case "/parameter" if opened:
                arguments[_name(opened)] = _value(markup[opened.end() : tag.start()], opened)
            case "/invoke" if name:
                calls.append((name, json.dumps(arguments, ensure_ascii=False)))
                name = None
    return (calls, markup[end:].rstrip()) if calls and name is None else (None, "")


def _name(tag: re.Match[str]) -> str:
    return name[1] if (name := _NAME.search(tag[3])) else ""


def _value(text: str, tag: re.Match[str]) -> Any:
    try:
        return from_json(text, allow_inf_nan=False) if 'string="false"' in tag[3] else text
    except ValueError:
        return text
