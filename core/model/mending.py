"""Mends a call's name and JSON where only one thing can be meant.

This happens as a reply is read, so history, checkpoints and rights all see the call that will run.
"""

import ast
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from core.model.text import is_object

_AROUND_NAME = re.compile(r"^(?:functions?|tools?|default_api)[.:/]|(?:<\|.*|:\d{1,4}|\(\))$")
_BETWEEN_WORDS = re.compile(r"[-_. ]+|(?<=[a-z])(?=[A-Z])")
_FENCE = re.compile(r"```(?:json)?(.*)```", re.DOTALL)
_STRING_OR_LAST_COMMA = re.compile(r'("(?:[^"\\]++|\\.)*+"?)|,(?=\s*+[}\]])', re.DOTALL)
_LONGEST_LITERAL = 20_000


def respelt(word: str, known: Iterable[str]) -> str:
    """Returns the one known word that differs only in case and separators, or else `word` itself."""
    wanted = _folded(word)
    alike = [each for each in known if _folded(each) == wanted]
    return alike[0] if len(alike) == 1 else word


def tool_name(name: str, known: list[str]) -> str:
    if name in known or len(name) > 200:
        return name
    meant = respelt(_AROUND_NAME.sub("", name), known)
    return meant if meant in known else name


def strict_json(arguments: str) -> str:
    """Returns the arguments as a JSON object, or unchanged.

    Nothing is ever closed, so a cut call stays broken.
    """
    if is_object(arguments):
        return arguments
    with suppress(ValueError):
        value = loosely(arguments)
        value = loosely(value) if isinstance(value, str) else value
        if is_object(mended := json.dumps({} if value is None else value, ensure_ascii=False)):
            return mended
    return arguments


def loosely(text: str) -> Any:
    """Reads JSON that may have raw line breaks, last commas or a fence, or a value as Python prints it."""
    text = text.strip()
    if fenced := _FENCE.fullmatch(text):
        text = fenced[1].strip()
    try:
        return parse(_STRING_OR_LAST_COMMA.sub(r"\1", text))
    except json.JSONDecodeError:
        if len(text) <= _LONGEST_LITERAL and "\\" not in text:
            with suppress(SyntaxError, TypeError, MemoryError, RecursionError):
                # Python would also join strings and drop comments, which printing it again rules out.
                if repr(value := ast.literal_eval(text)).replace(" ", "") == text.replace(" ", ""):
                    return parse(json.dumps(value))
        raise


def parse(text: str) -> Any:
    try:
        return json.loads(text, strict=False, object_pairs_hook=_object, parse_constant=_refuse)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if found.setdefault(key, value) != value:
            raise ValueError(f"{key[:80]} is given twice, with different values")
    return found


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is no number")


def _folded(word: str) -> str:
    return _BETWEEN_WORDS.sub("_", word.strip()).lower()
