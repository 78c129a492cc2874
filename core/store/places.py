"""Places, and what is known about single messages in them."""

from dataclasses import dataclass
from typing import Literal

from core.store.table import RememberingTable, Table


@dataclass(frozen=True, slots=True, kw_only=True)
class KnownPlace:
    key: str
    platform: str
    chat: str
    thread: str
    private: bool
    secluded: bool
    conversation: int | None = None
    """This is the place's current conversation."""
    side_of: str = ""
    """A side chat's thread, open or closed, forks the conversation of this place."""
    task_thread: bool = False
    """`/task` made this thread, so it holds a main conversation, whatever the platform calls it."""
    last_message: str = ""
    active_at: float = 0


class PlaceTable(RememberingTable[KnownPlace]):
    name = "places"
    key = "key"
    record = KnownPlace

    def on(self, platform: str) -> list[KnownPlace]:
        return self._all("platform = ? ORDER BY active_at DESC", platform)


@dataclass(frozen=True, slots=True)
class About:
    """What a message belongs to, which decides where a reply to it goes and whether it may be quoted.

    `aside` marks a person's message that was not meant for a main conversation, such as a command. With a
    number, it marks a command's output: a reply goes to that main conversation, and doesn't quote it.
    """

    kind: Literal["none", "main", "aside", "side", "research", "question", "prompt"] = "none"
    id: int = 0
    """This is the number of the conversation or question, or 0 if that is unknown."""

    def __bool__(self) -> bool:
        return self.kind != "none"

    def id_if(self, kind: str) -> int:
        return self.id if self.kind == kind else 0


NOTHING, ASIDE = About(), About("aside")


@dataclass(frozen=True, slots=True)
class KnownMessage:
    """This record holds none of the message's text."""

    chat: str
    message: str
    slot: str | None
    """The gateway gives this name to a message of its own that it may change later."""
    about: About


class MessageTable(Table[KnownMessage]):
    name = "messages"
    key = "slot"
    record = KnownMessage

    def in_slot(self, slot: str) -> str:
        """Returns the id of the slot's message, if it has one."""
        known = self.find(slot)
        return known.message if known else ""

    def slot_of(self, chat: str, message: str) -> str:
        known = self._one("chat = ? AND message = ?", chat, message)
        return (known and known.slot) or ""

    def about(self, chat: str, message: str) -> About:
        known = self._one("chat = ? AND message = ?", chat, message)
        return known.about if known else NOTHING
