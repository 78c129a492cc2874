"""Places, and what is known about single messages in them."""

from dataclasses import dataclass

from core.store.table import Table


@dataclass(frozen=True, slots=True, kw_only=True)
class KnownPlace:
    key: str
    platform: str
    chat: str
    thread: str
    private: bool
    secluded: bool
    conversation: int | None = None
    """The current one."""
    side_of: str = ""
    """For a side chat's thread, open or closed: the place whose conversation it forks."""
    last_message: str = ""
    active_at: float = 0


class Places(Table[KnownPlace]):
    name = "places"
    key = "key"
    record = KnownPlace

    def on(self, platform: str) -> list[KnownPlace]:
        return self._all("platform = ? ORDER BY active_at DESC", platform)


@dataclass(frozen=True, slots=True)
class KnownMessage:
    """Holds no text."""

    chat: str
    message: str
    slot: str | None
    """The gateway's name for a message of its own that it may change later."""
    about: str
    """What a reply to it means."""


class Messages(Table[KnownMessage]):
    name = "messages"
    key = "slot"
    record = KnownMessage

    def in_slot(self, slot: str) -> str:
        """The id of the slot's message, if it has one."""
        known = self.find(slot)
        return known.message if known else ""

    def about(self, chat: str, message: str) -> str:
        known = self._one("chat = ? AND message = ?", chat, message)
        return known.about if known else ""
