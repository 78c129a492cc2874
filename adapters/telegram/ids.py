"""Maps Telegram's numbers to the stable ids that the gateway knows chats, topics, messages and files by.

A group that becomes a supergroup gets a new number and counts its messages afresh. Its place keeps the
first number, and the ids of its later messages begin with `s`, so that none repeats an earlier one.

Each bot has its own numbers for files, and for the messages and topics of private chats and basic groups.
The first bot's ids are plain. Any later bot's end in `@` and its own number, so none repeats after the token
is swapped. In a supergroup all bots see the same numbers, so there an id names only the bot that wrote it.
"""

import json

from aiogram.types import Chat, InaccessibleMessage, Message

from adapters.contract import Gone, Host, Place, Rejected

_SUPERGROUPS, _FIRST_BOT = "supergroups", "first_bot"
_SUPERGROUPS_BELOW = -1_000_000_000_000


class TelegramIds:
    def __init__(self) -> None:
        self._host: Host | None = None
        self._bot = self._first_bot = 0
        self._supergroups: dict[int, int] = {}
        self._groups: dict[int, int] = {}

    async def load(self, host: Host, bot: int) -> None:
        if not (first_bot := await host.recall(_FIRST_BOT)):
            await host.remember(_FIRST_BOT, first_bot := str(bot))
        self._host, self._bot, self._first_bot = host, bot, int(first_bot)
        self._supergroups = dict(json.loads(await host.recall(_SUPERGROUPS) or "[]"))
        self._groups = {supergroup: group for group, supergroup in self._supergroups.items()}

    async def moved(self, group: int, supergroup: int) -> None:
        self._supergroups[group], self._groups[supergroup] = supergroup, group
        if self._host:
            await self._host.remember(_SUPERGROUPS, json.dumps(list(self._supergroups.items())))

    def scoped(self, plain: str, bot: int | None = None) -> str:
        """Makes the id of something that belongs to a bot, which by default is the running one."""
        bot = bot or self._bot
        return plain if bot == self._first_bot else f"{plain}@{bot}"

    def _is_ours(self, scoped: str) -> bool:
        return self.scoped(_plain(scoped)) == scoped

    def place(self, chat: Chat, thread: int | None) -> Place:
        first = self._groups.get(chat.id, chat.id)
        return self.topic(Place("telegram", str(first), private=chat.type == "private"), thread)

    def place_of(self, message: Message | InaccessibleMessage) -> Place:
        """Returns a message's place. Outside forums a reply carries a thread id too, which is no topic's."""
        if isinstance(message, Message) and message.is_topic_message:
            return self.place(message.chat, message.message_thread_id)
        return self.place(message.chat, None)

    def topic(self, place: Place, number: int | None) -> Place:
        thread = self.scoped(str(number)) if place.private else str(number)
        return Place(place.platform, place.chat, thread if number else "", private=place.private)

    def id_of(self, message: Message) -> str:
        user = None if message.sender_chat else message.from_user
        return self.message_id(message.chat.id, message.message_id, user.id if user and user.is_bot else None)

    def message_id(self, chat: int, number: int, by_bot: int | None) -> str:
        plain = f"s{number}" if chat in self._groups else str(number)
        if chat > _SUPERGROUPS_BELOW:
            return self.scoped(plain)
        return self.scoped(plain, by_bot) if by_bot else plain

    def sent_id(self, chat: int, number: int) -> str:
        """Makes the id of one of the running bot's own messages."""
        return self.message_id(chat, number, self._bot)

    def chat_number(self, place: Place) -> int:
        first = int(place.chat)
        return self._supergroups.get(first, first)

    def thread_number(self, place: Place) -> int | None:
        if place.thread and int(place.chat) > 0 and not self._is_ours(place.thread):
            raise Gone("The topic is in the chat with another bot")
        return int(_plain(place.thread)) if place.thread else None

    def message_number(self, chat: int, message_id: str) -> int | None:
        """Returns Telegram's number for a message's id.

        That is None for no message, one that stayed behind in a group, or one in another bot's chat.
        """
        plain = _plain(message_id)
        number = plain.removeprefix("s")
        if not number.isdecimal() or (plain != number) != (chat in self._groups):
            return None
        return int(number) if chat <= _SUPERGROUPS_BELOW or self._is_ours(message_id) else None

    def sent_number(self, chat: int, message_id: str) -> int:
        """Returns the number of a message that the running bot may edit or delete."""
        if not self._is_ours(message_id):
            raise Gone("The message was sent by another bot")
        if number := self.message_number(chat, message_id):
            return number
        raise Gone("The message was sent before the group became a supergroup")

    def file_id(self, attachment_id: str) -> str:
        if not self._is_ours(attachment_id):
            raise Rejected("The file was sent to another bot, before the token was changed. Send it again")
        return _plain(attachment_id)

    def link(self, place: Place, message_id: str) -> str | None:
        """Returns the address of a place or message, which only supergroups have."""
        chat = self.chat_number(place)
        if chat > _SUPERGROUPS_BELOW:
            return None
        path = "/".join(str(step) for step in (place.thread, self.message_number(chat, message_id)) if step)
        return f"https://t.me/c/{_SUPERGROUPS_BELOW - chat}/{path or 1}"


def _plain(scoped: str) -> str:
    return scoped.partition("@")[0]
