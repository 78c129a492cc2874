"""Commands as people type them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

# A further slash, or a file's extension, makes it a path.
_COMMAND = re.compile(r"\s*[/／]([A-Za-z][A-Za-z0-9_‐‑–—-]*+)(?:@[A-Za-z0-9_]++)?(?!/|\.\w)[:：]?\s*")
_HYPHENS = re.compile("[_‐‑–—]")
_QUOTES = "\"'`“”‘’「」"


@dataclass(frozen=True, slots=True)
class Typed:
    name: str
    argument: str


def parse(text: str) -> Typed | None:
    if not (found := _COMMAND.match(text)):
        return None
    return Typed(_HYPHENS.sub("-", found[1].lower()), text[found.end() :].rstrip())


def word(argument: str) -> str:
    """An argument that is a name or a keyword, not free text."""
    return argument.strip().strip(_QUOTES).strip().casefold()


def pick(argument: str, names: Iterable[str]) -> str | None:
    """The name that was meant. An exact spelling wins over one in another case."""
    matches = [name for name in names if name.casefold() == word(argument)]
    return min(matches, key=lambda name: name != argument.strip(), default=None)
