"""The messages shown in this run, and what a typed line means among them.

`/3 text` replies to message 3 and `/3a` presses its first button. No command starts with a digit, and
a press names its message, so a card that arrives while someone types can't take the press.
"""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, product
from string import ascii_lowercase
from uuid import uuid4

from adapters.contract import Act, Button, Invoked, Outgoing, Place, Pressed, Quote, Said, Sender
from adapters.markdown.parse import parse
from adapters.markdown.runs import text_of
from adapters.terminal.texts import language, say

PLACE = Place("terminal", "local", private=True)

_HANDLE = re.compile(r"/([0-9]{1,9})([a-z]{0,2})(?:\s+(.*))?", re.IGNORECASE | re.DOTALL)
_LETTERS = [*ascii_lowercase, *map("".join, product("ab", ascii_lowercase))]


class Mistyped(Exception):
    """A reply or press can't be carried out. The text says what to type instead."""


@dataclass(frozen=True, slots=True)
class Shown:
    id: str
    number: int
    message: Outgoing

    @property
    def buttons(self) -> dict[str, Button]:
        """Returns the message's buttons, each by what is typed to press it."""
        handles = (f"/{self.number}{letters}" for letters in _LETTERS)
        return dict(zip(handles, chain.from_iterable(self.message.buttons), strict=False))


def new_id() -> str:
    """Returns a random id. The database outlives the process, so a counter wouldn't do."""
    return uuid4().hex


class Scrollback:
    def __init__(self) -> None:
        self._sender = Sender("local", "User", locale=language())
        self._count = 0
        self._by_id: dict[str, Shown] = {}
        self._by_number: dict[int, Shown] = {}
        self._said: dict[str, str] = {}

    def get(self, message_id: str) -> Shown | None:
        return self._by_id.get(message_id)

    def put(self, message_id: str, message: Outgoing) -> Shown:
        """Adds or replaces a message. An edited one keeps its number."""
        if not (earlier := self.get(message_id)):
            self._count += 1
        shown = Shown(message_id, earlier.number if earlier else self._count, message)
        self._by_id[message_id] = self._by_number[shown.number] = shown
        return shown

    def remove(self, message_id: str) -> None:
        if shown := self._by_id.pop(message_id, None):
            del self._by_number[shown.number]

    def buttons(self) -> Iterator[tuple[str, Button]]:
        """Yields every button with its handle, the newest message's first."""
        for shown in reversed(self._by_number.values()):
            yield from shown.buttons.items()

    def earlier_line(self, message_id: str) -> str:
        """Returns what was typed as that message, unless it is the latest and so needs no reminder."""
        return "" if message_id == next(reversed(self._said), "") else self._said.get(message_id, "")

    def stop(self) -> Invoked:
        return Invoked(key=new_id(), place=PLACE, sender=self._sender, command="stop")

    def read(self, line: str) -> Act:
        if not (handle := _HANDLE.fullmatch(line.strip())):
            return self._say(line)
        number, letters, text = int(handle[1]), handle[2].lower(), handle[3]
        if not (shown := self._by_number.get(number)):
            raise Mistyped(say("no_message", number=number))
        if letters:
            return self._press(shown, letters, text)
        if not text:
            raise Mistyped(say("no_reply", number=number))
        return self._say(text, Quote(shown.id, "Sidegate", text_of(parse(shown.message.body)), ours=True))

    def _say(self, text: str, quote: Quote | None = None) -> Said:
        key = new_id()
        self._said[key] = text[:200]
        return Said(
            key=key,
            place=PLACE,
            sender=self._sender,
            message=key,
            text=text,
            addressed=True,
            sent_at=time.time(),
            quote=quote,
        )

    def _press(self, shown: Shown, letters: str, text: str | None) -> Pressed:
        number, buttons = shown.number, shown.buttons
        if not (button := buttons.get(f"/{number}{letters}")):
            cause = "no_button" if buttons else "no_buttons"
            raise Mistyped(say(cause, number=number, letters=letters, buttons=" ".join(buttons)))
        if text and not button.wants_text:
            raise Mistyped(say("no_text_wanted", number=number, letters=letters))
        return Pressed(
            key=new_id(), place=PLACE, sender=self._sender, button=button.id, message=shown.id, text=text
        )
