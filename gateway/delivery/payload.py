"""What the outbox holds. It is stored as JSON, so a field may be added but never renamed."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from adapters.contract import Button, Outgoing, Part, Place
from core.store.places import NOTHING, About

Rows = tuple[tuple[Button, ...], ...]


@dataclass(frozen=True, slots=True)
class Ping:
    question: int
    asked: str
    accounts: tuple[str, ...] = ()
    """These accounts of the asked person are still to be tried, in this order."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Payload:
    place: Place
    action: Literal["put", "remove", "close_thread"] = "put"
    """`put` sends the message, or edits the one that its slot already has."""
    message: Outgoing | None = None
    document: tuple[str, str] | None = None
    """These are the name and text of a file to send."""
    posted_at: float = 0
    language: str = "en"
    recipient: str = ""
    """This account must get the message some other way if the place refuses it."""
    card: int = 0
    """The message is this card, or a part of it."""
    ping: Ping | None = None
    scrub: bool = False
    """The message ends an erasure: once this is sent, nothing erased is still in transit."""
    conversation: int = 0
    """The message keeps its order among this conversation's, where what it is about names none."""
    answer: bool = False
    """The message ends a turn, so it goes before other chats' notices."""
    bulk: bool = False
    """The message is one of several parts."""
    report: bool = False
    """The message tells of one that was refused, so its own refusal is not told of in turn."""
    about: About = NOTHING
    """This is set only while a refused message is out of the outbox, on its way to another place."""

    @property
    def file(self) -> Path | None:
        """Returns the path of the message's file, relative to the spool."""
        return self.message.file if self.message else None


PAYLOAD = TypeAdapter(Payload)


@dataclass(frozen=True, slots=True, kw_only=True)
class Preview:
    """A preview is never stored. It is rendered when its moment comes, so the newest text always wins."""

    place: Place
    slot: str
    about: About = NOTHING
    draft: int = 0
    """This is set for a draft or a sign of typing, which vanish by themselves. Else it is a message."""
    render: Callable[[], Part | None]
    label: str = ""
    reply_to: str = ""
    quiet: bool = False
    buttons: Rows = ()
