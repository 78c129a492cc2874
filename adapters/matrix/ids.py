"""Matrix's ids as the gateway sees them.

A private place is named after its person, and a shared one after its room. So a room that gains a member
becomes another place, and the private one goes on elsewhere. A thread is named after its first message.
"""

from typing import NamedTuple, Self

from adapters.contract import Place

NAME = "matrix"


class EventId(NamedTuple):
    room: str
    event: str

    def __str__(self) -> str:
        return f"{self.room}/{self.event}"

    @classmethod
    def parse(cls, message_id: str) -> Self:
        """Splits a message's id into its room and event. Both fields are empty for an empty id."""
        room, _, event = message_id.rpartition("/$")
        return cls(room, event and f"${event}")


def place_of(room: str, partner: str | None, thread_root: str = "") -> Place:
    thread = str(EventId(room, thread_root)) if thread_root else ""
    return Place(NAME, partner or room, thread, private=bool(partner))


def person_of(place: Place) -> str | None:
    return place.chat if place.chat.startswith("@") else None
