"""Telegram's numbers for chats and messages, and the stable ids that the gateway knows them by.

A group that becomes a supergroup gets a new number and counts its messages afresh. Its place keeps the
first number, and the ids of its later messages begin with `s`, so that none repeats an earlier one.
"""

import json

from aiogram.types import Chat

from adapters.contract import Host, Place

_STORED_AS = "supergroups"
_SUPERGROUPS_BELOW = -1_000_000_000_000


class Chats:
    def __init__(self) -> None:
        self._host: Host | None = None
        self._supergroups: dict[int, int] = {}
        self._groups: dict[int, int] = {}

    async def load(self, host: Host) -> None:
        self._host = host
        self._supergroups = dict(json.loads(await host.recall(_STORED_AS) or "[]"))
        self._groups = {supergroup: group for group, supergroup in self._supergroups.items()}

    async def moved(self, group: int, supergroup: int) -> None:
        self._supergroups[group], self._groups[supergroup] = supergroup, group
        if self._host:
            await self._host.remember(_STORED_AS, json.dumps(list(self._supergroups.items())))

    def place(self, chat: Chat, thread: int | None) -> Place:
        first = self._groups.get(chat.id, chat.id)
        return Place("telegram", str(first), str(thread or ""), private=chat.type == "private")

    def message_id(self, chat: int, number: int) -> str:
        return f"s{number}" if chat in self._groups else str(number)

    def chat_number(self, place: Place) -> int:
        first = int(place.chat)
        return self._supergroups.get(first, first)

    def message_number(self, chat: int, message_id: str) -> int | None:
        """None for no message, and for one that stayed behind in the group."""
        number = message_id.removeprefix("s")
        return (
            int(number) if number.isdecimal() and self.message_id(chat, int(number)) == message_id else None
        )

    def link(self, place: Place, message_id: str) -> str | None:
        """Only supergroups have addresses."""
        chat = self.chat_number(place)
        if chat > _SUPERGROUPS_BELOW:
            return None
        path = "/".join(str(step) for step in (place.thread, self.message_number(chat, message_id)) if step)
        return f"https://t.me/c/{_SUPERGROUPS_BELOW - chat}/{path or 1}"


def thread_number(place: Place) -> int | None:
    return int(place.thread) if place.thread else None
