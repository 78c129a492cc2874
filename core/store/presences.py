"""Where each person has addressed the bot, which is all that the gateway knows of who can read a place."""

from dataclasses import dataclass

from core.store.places import KnownPlace
from core.store.table import Table


@dataclass(frozen=True, slots=True)
class Presence:
    place: str
    account: str
    name: str
    """The account goes by this name there. It may have another elsewhere."""
    at: float


class PresenceTable(Table[Presence]):
    name = "presences"
    record = Presence

    def readers(self, place: KnownPlace, since: float) -> list[Presence]:
        """Returns the recent presences of those who can read a place, the oldest first.

        Whoever is anywhere in a chat can read all but its secluded threads.
        """
        if place.private or place.secluded:
            return self._all("place = ? AND at >= ? ORDER BY at", place.key, since)
        in_chat = "SELECT key FROM places WHERE platform = ? AND chat = ?"
        return self._all(f"place IN ({in_chat}) AND at >= ? ORDER BY at", place.platform, place.chat, since)

    def forget(self, account: str) -> None:
        self._delete("account = ?", account)
