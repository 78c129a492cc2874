"""Commands as people type them."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from adapters.contract import Act, Invoked, Said
from gateway.chat.declare import COMMANDS, Command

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
_FOLDERS = (
    "bin",
    "boot",
    "dev",
    "etc",
    "home",
    "lib",
    "mnt",
    "opt",
    "proc",
    "root",
    "srv",
    "tmp",
    "usr",
    "var",
)
"""`/tmp is full` is a message."""
_AROUND_A_WORD = "\"'`“”‘’「」.。 "


@dataclass(frozen=True, slots=True)
class TypedCommand:
    name: str
    argument: str

    @property
    def declared(self) -> Command:
        """Returns the command's declaration.

        A name that nobody has declared may be a skill's, which is given words like a message.
        """
        return COMMANDS.get(self.name) or Command(self.name, prose=True)


def parse(text: str) -> TypedCommand | None:
    if not (found := _COMMAND.match(text)):
        return None
    typed = TypedCommand(_HYPHENS.sub("-", found[1].lower()), text[found.end() :].rstrip())
    return None if typed.name in _FOLDERS else typed


def word(argument: str) -> str:
    """Normalises an argument that is a name or a keyword, not free text."""
    return unicodedata.normalize("NFKC", argument).strip().strip(_AROUND_A_WORD).casefold()


def pick(argument: str, names: Iterable[str]) -> str | None:
    """Returns the name that was meant. An exact spelling wins over one in another case."""
    meant = word(argument)
    matches = [name for name in names if word(name) == meant]
    return min(matches, key=lambda name: name != argument.strip(), default=None)


def command_in(act: Act) -> TypedCommand | None:
    if isinstance(act, Invoked):
        return TypedCommand(act.command, act.argument.strip())
    return parse(act.text) if isinstance(act, Said) else None
