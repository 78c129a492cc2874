"""Commands as people type them."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

_COMMAND = re.compile(
    r"""
    [\s\u200b-\u200f\u2060\ufeff]*+  # Copying and some keyboards put invisible marks in front.
    [/／]([A-Za-z][A-Za-z0-9_‐‑–—-]*+)
    (?:@[A-Za-z0-9_]++)?
    (?!/|\.[A-Za-z0-9])  # A further slash, or a file's extension, makes it a path.
    [:：,，]?\s*
    """,
    re.VERBOSE,
)
_HYPHENS = re.compile("[_‐‑–—]")
_AROUND_A_WORD = "\"'`“”‘’「」.。 "


@dataclass(frozen=True, slots=True)
class TypedCommand:
    name: str
    argument: str


def parse(text: str) -> TypedCommand | None:
    if not (found := _COMMAND.match(text)):
        return None
    return TypedCommand(_HYPHENS.sub("-", found[1].lower()), text[found.end() :].rstrip())


def word(argument: str) -> str:
    """Normalises an argument that is a name or a keyword, not free text."""
    return unicodedata.normalize("NFKC", argument).strip().strip(_AROUND_A_WORD).casefold()


def pick(argument: str, names: Iterable[str]) -> str | None:
    """Returns the name that was meant. An exact spelling wins over one in another case."""
    meant = word(argument)
    matches = [name for name in names if word(name) == meant]
    return min(matches, key=lambda name: name != argument.strip(), default=None)
