"""The entries of a conversation's log. They are stored as JSON, so a field may be added but never renamed."""

from dataclasses import dataclass
from typing import Literal

from core.model.types import Image, Reply

Interruption = Literal["fork", "stop", "crash"]


@dataclass(frozen=True, slots=True)
class Told:
    """Something said to the agent: by a person, or else by Sidegate."""

    text: str
    by_person: bool = False
    speaker: str = ""
    """This is set where several people share the conversation."""
    images: tuple[Image, ...] = ()
    message: str = ""
    """This is the platform's id of the one message that this came in, so that an edit can find it."""
    typed: tuple[int, int] = (0, 0)
    """This span of `text` was typed in that message."""
    edited: bool = False
    """This is a new version of what the agent was told before under the same `message`."""
    timezone: str = ""
    """The model is told the time of the message in this zone, which is its person's own."""
    quotes: Literal["agent", "public", "people"] = "agent"
    """The text before `typed` may be an agent's, or is research that read only the web, or is by people."""
    kind: Literal["told"] = "told"

    @property
    def persons_words(self) -> str:
        """Returns the person's own words.

        This leaves out whatever a model could have written, down to the name of a quoted file.
        """
        start, end = self.typed
        if not self.by_person:
            return ""
        return self.text[start:end] if start and self.quotes != "people" else self.text

    @property
    def is_only_a_request(self) -> bool:
        """Whether a person sent it with no file or picture, and it quotes nothing that may be private."""
        start, end = self.typed
        quotes_private = start and self.quotes == "agent"
        return self.by_person and not (self.images or self.text[end:].strip() or quotes_private)


@dataclass(frozen=True, slots=True)
class Prefaced:
    """The agent's own note on the turn, which the model reads before the message that was told last."""

    text: str
    kind: Literal["prefaced"] = "prefaced"


@dataclass(frozen=True, slots=True)
class Replied:
    reply: Reply
    overlaps: bool = False
    """Its calls began while those of the reply before it were still out, so the two are one step."""
    kind: Literal["replied"] = "replied"


@dataclass(frozen=True, slots=True)
class Returned:
    call: str
    text: str
    images: tuple[Image, ...] = ()
    failed: bool | None = None
    """Format 1 did not record this."""
    kind: Literal["returned"] = "returned"


@dataclass(frozen=True, slots=True)
class Interrupted:
    """Closes an open turn. Calls that are still out get stand-in results."""

    why: Interruption
    kind: Literal["interrupted"] = "interrupted"


@dataclass(frozen=True, slots=True)
class Compacted:
    """The summary stands for all that came before the position `keep_from`."""

    summary: str
    keep_from: int
    kind: Literal["compacted"] = "compacted"


@dataclass(frozen=True, slots=True)
class Undone:
    """Takes back all from the position `start` on."""

    start: int
    kind: Literal["undone"] = "undone"


@dataclass(frozen=True, slots=True)
class Noted:
    """Tells the agent which notes have come and gone, by their numbers."""

    added: tuple[int, ...]
    removed: tuple[int, ...] = ()
    afresh: bool = False
    """All that the agent was told of its notes before is taken out of its history."""
    texts: tuple[tuple[int, str], ...] = ()
    """The log fills these in when it is read, so an erased note leaves no copy in any conversation."""
    sources: tuple[tuple[int, str], ...] = ()
    """The log fills in each `Note.source` in the same way."""
    kind: Literal["noted"] = "noted"


@dataclass(frozen=True, slots=True)
class Reminded:
    """Tells the agent that a compaction is near, so that it can save notes first."""

    kind: Literal["reminded"] = "reminded"


Event = Told | Prefaced | Replied | Returned | Interrupted | Compacted | Undone | Noted | Reminded


@dataclass(frozen=True, slots=True)
class Entry:
    position: int
    """Positions grow across all conversations, so a fork's own entries follow those that it inherits."""
    event: Event
    at: float | None = None
    """Events from format 1 have neither a time nor an account."""
    account: str = ""
    """This account said it, or else it happened in this account's turn."""
