"""What the fake Telegram holds."""

import time
from collections import deque
from dataclasses import dataclass, field

from adapters.contract import Place
from tests.fakes.platform import PEOPLE, Seen

TOKEN = "7000000001:AAFakeTokenThatMustStaySecret_0123456"
BOT = {"id": 7000000001, "is_bot": True, "first_name": "Sidegate", "username": "sidegate_bot"}
_NAMES = {number: name.title() for name, number in PEOPLE.items()}


def number_of(reported):
    """Returns Telegram's number for a message or topic, given its id as the adapter reports it."""
    return int(str(reported).partition("@")[0].removeprefix("s") or 0)


def name_of(person):
    return _NAMES.get(person, f"Person {person}")


def _scope(bot):
    return "" if bot["id"] == BOT["id"] else f"@{bot['id']}"


@dataclass(eq=False)
class TelegramSeen(Seen):
    entities: list[dict] = field(default_factory=list)
    quiet: bool = False
    force_reply: bool = False
    photo: bool = False
    """Its file is shown as a photo."""


@dataclass(frozen=True)
class Draft:
    place: Place
    id: int
    text: str
    can_stop: bool


@dataclass(eq=False)
class Topic:
    name: str
    by_bot: bool
    closed: bool = False


@dataclass(eq=False)
class Chat:
    id: int
    type: str
    title: str
    forum: bool = False
    admin: bool = False
    """The bot is one, with the right to manage topics."""
    kicked: bool = False
    statuses: dict[int, str] = field(default_factory=dict)
    """These are of the people who are more or less than a plain member."""
    viewer: dict = field(default_factory=lambda: BOT)
    """Outside supergroups, messages and topics are numbered for this bot alone."""
    moved_to: int | None = None
    moved_from: int | None = None
    bot_spoke_last: bool = False
    last_id: int = 1  # 1 is the General topic
    messages: dict[int, dict] = field(default_factory=dict)
    seen: dict[int, TelegramSeen] = field(default_factory=dict)
    topics: dict[int, Topic] = field(default_factory=dict)
    writes: deque = field(default_factory=lambda: deque(maxlen=20))
    previews: deque = field(default_factory=lambda: deque(maxlen=40))

    @property
    def private(self):
        return self.type == "private"

    def place(self, thread=None):
        topic = f"{thread}{_scope(self.viewer) if self.private else ''}" if thread else ""
        return Place("telegram", str(self.moved_from or self.id), topic, private=self.private)

    def reported(self, message_id):
        """A message's id as the adapter reports it."""
        plain = f"s{message_id}" if self.moved_from else str(message_id)
        if self.type != "supergroup":
            return plain + _scope(self.viewer)
        message = self.messages[message_id]
        by_bot = message["from"]["is_bot"] and "sender_chat" not in message
        return plain + _scope(message["from"]) if by_bot else plain

    def json(self):
        if self.private:
            return {"id": self.id, "type": "private", "first_name": self.title}
        forum = {"is_forum": True} if self.forum else {}
        return {"id": self.id, "type": self.type, "title": self.title, **forum}

    def post(self, sender, thread=None, reply_to=None, **content):
        self.last_id += 1
        message = {"message_id": self.last_id, "date": int(time.time()), "chat": self.json(), "from": sender}
        if thread:
            message |= {"message_thread_id": thread, "is_topic_message": True}
        elif reply_to and self.type == "supergroup":
            message["message_thread_id"] = reply_to
        if replied := self.messages.get(reply_to or thread):
            message["reply_to_message"] = {k: v for k, v in replied.items() if k != "reply_to_message"}
        message |= content
        self.messages[self.last_id] = message
        return message

    def add_topic(self, sender, name):
        thread = self.last_id + 1
        self.topics[thread] = Topic(name, by_bot=sender["is_bot"])
        return self.post(sender, thread, forum_topic_created={"name": name, "icon_color": 7322096})

    def remove(self, message_id):
        del self.messages[message_id]
        if seen := self.seen.pop(message_id, None):
            seen.deleted = True
