"""What people can do in the fake Telegram."""

import itertools
import mimetypes
import re
import tempfile
import time
from dataclasses import replace
from functools import cache
from pathlib import Path
from unittest.mock import patch

import certifi

from tests.fakes.telegram import samples
from tests.fakes.telegram.chats import Chat, name_of, number_of
from tests.fakes.telegram.methods import Methods
from tests.fakes.telegram.rules import mentions_in

_SUPERGROUPS = -1_001_000_000_000
_CAPTIONED = {"photo", "video", "animation", "audio", "document", "voice", "paid_media"}
_COMMAND = re.compile(r"/[A-Za-z0-9_]+(@[A-Za-z0-9_]+)?")


@cache
def _trusted():
    first, end, _ = certifi.contents().partition("-----END CERTIFICATE-----")
    Path((folder := tempfile.TemporaryDirectory()).name, "one.pem").write_text(first + end)
    return folder


class FakeTelegram(Methods):
    """A strict Bot API server on loopback. Message ids count up in each chat, as on Telegram."""

    name = "telegram"

    def __init__(self, **options):
        super().__init__(**options)
        self.locales: dict[int, str] = {}
        """Each person's `language_code`, where it isn't `en`."""
        self._serial = itertools.count(1)

    def env(self):
        return {"SIDEGATE_TELEGRAM_TOKEN": self.token, "SIDEGATE_TELEGRAM_API_URL": self.url}

    def adapter(self, **options):
        from adapters.telegram.adapter import TelegramAdapter

        # This server speaks no TLS, and reading every authority's certificate takes longer than most tests.
        with patch("certifi.where", lambda: f"{_trusted().name}/one.pem"):
            return TelegramAdapter(self.token, api_url=self.url, **options)

    def chat(self, place):
        """The state behind a place: set its `admin` or `kicked`, or read its `topics`."""
        chat = self._chat(place.chat)
        return self.chats[chat.moved_to] if chat.moved_to else chat

    def dm(self, person):
        return self._chat(person).place()

    def group(self, number=1):
        """The General topic of a forum in which the bot is an admin."""
        chat = Chat(_SUPERGROUPS - number, "supergroup", f"Forum {number}", forum=True, admin=True)
        return self.chats.setdefault(chat.id, chat).place()

    def plain_group(self, number=1):
        """A basic group: no topics, no links, and the bot is no admin."""
        chat = Chat(-4000 - number, "group", f"Group {number}")
        return self.chats.setdefault(chat.id, chat).place()

    def topic(self, place, name="A topic", person=101):
        """A topic that a person makes in the place's chat."""
        chat = self.chat(place)
        assert self.private_topics if chat.private else chat.forum, "this chat has no topics"
        notice = chat.add_topic(self.user(person), name)
        self.push("message", notice)
        return chat.place(notice["message_id"])

    def upgrade(self, place, *, notify=True):
        """Turn a basic group into a supergroup, which has another id and numbers its messages afresh."""
        old = self.chat(place)
        new = Chat(_SUPERGROUPS + old.id, "supergroup", old.title, moved_from=old.id)
        self.chats[new.id], old.moved_to = new, new.id
        if notify:
            self.push("message", old.post(self.user(101), migrate_to_chat_id=new.id))
            self.push("message", new.post(self.user(101), migrate_from_chat_id=old.id))

    def user(self, person):
        locale = self.locales.get(person, "en")
        return {"id": person, "is_bot": False, "first_name": name_of(person), "language_code": locale}

    def post(self, person, place, *, reply_to=None, **content):
        """Send a message with any Bot API fields, such as `sticker={...}`. Returns its id."""
        chat = self.chat(place)
        if chat.private and not place.thread and self.private_topics and self.users_create_topics:
            place = self.topic(place, "New Thread", person)
        thread = number_of(place.thread)
        assert not thread or thread in chat.topics, "there is no such topic"
        replied = number_of(getattr(reply_to, "id", reply_to)) if reply_to else None
        message = chat.post(self.user(person), thread, replied, **content)
        self._notify("message", chat, message)
        return chat.reported(message["message_id"])

    def _notify(self, kind, chat, message):
        if chat.private or chat.admin or not self.privacy or _passes_privacy(self.bot, chat, message):
            self.push(kind, message)

    def sample(self, kind):
        """Returns the fields of a message with that kind of content, for `post` or `forward`."""
        return samples.content(kind, self._store)

    async def forward(self, person, place, text="", *, origin="user", **content):
        """Forwards a message by a `user`, `hidden_user`, `chat`, `channel` or the `bot`. Returns its id."""
        fields = ("caption", "caption_entities") if _CAPTIONED & content.keys() else ("text", "entities")
        if text:
            content = _written(*fields, text) | content
        return self.post(person, place, forward_origin=samples.origin(origin, self.bot), **content)

    async def post_as_chat(self, place, text, *, channel=False, automatic=False):
        """Posts as an anonymous admin, as a channel, or as Telegram does when a linked channel has posted."""
        content = samples.on_behalf_of(self.chat(place).json(), channel=channel, automatic=automatic)
        return self.post(0, place, **content, **_written("text", "entities", text))

    async def edit(self, person, place, message_id, text=None, **content):
        """Changes a message's words or other fields. With neither, it is what a reaction can set off."""
        chat = self.chat(place)
        message = chat.messages[number_of(message_id)]
        assert message["from"]["id"] == person, "people can edit only their own messages"
        if text is not None:
            fields = ("text", "entities") if "text" in message else ("caption", "caption_entities")
            message.pop(fields[1], None)
            message |= _written(*fields, text)
        message |= {"edit_date": int(time.time())} | content
        self._notify("edited_message", chat, message)

    def swap_bot(self, bot):
        """Puts another bot in every chat, with its own token. Only supergroups keep their numbering."""
        self.bot, self.token = bot, f"{bot['id']}:{self.token.partition(':')[2]}"
        self.pending.clear()
        self.files.clear()
        for chat in list(self.chats.values()):
            if chat.type != "supergroup":
                self.chats[chat.id] = replace(chat, viewer=bot, last_id=1, messages={}, seen={}, topics={})

    async def say(self, person, place, text, *, mention=False, reply_to=None, files=()):
        """Files go as documents, several as an album. Long text is cut as a paste. Returns the first id."""
        if mention:
            text = f"@{self.bot['username']} {text}".strip()
        if not files:
            return (await self.paste(person, place, text, reply_to=reply_to))[0]
        documents = [
            {"document": self._store(name, content) | {"mime_type": mimetypes.guess_type(name)[0] or ""}}
            for name, content in files
        ]
        return self._post_media(person, place, documents, text, reply_to)[0]

    async def paste(self, person, place, text, *, reply_to=None):
        """Send a text in unmarked pieces of 4,096 characters, as clients do. Returns their ids."""
        assert text, "Telegram has no empty messages"
        pieces = [text[start : start + 4096] for start in range(0, len(text), 4096)]
        return [
            self.post(person, place, reply_to=reply_to, **_written("text", "entities", piece))
            for piece in pieces
        ]

    async def album(self, person, place, photos, caption="", *, reply_to=None):
        """Send one or more photos, as (name, bytes). The bot never learns the names. Returns their ids."""
        media = []
        for name, content in photos:
            sizes = [(self._store("thumbnail", b"thumbnail"), 90), (self._store(name, content), 1280)]
            media.append({"photo": [_nameless(file, width=side, height=side) for file, side in sizes]})
        return self._post_media(person, place, media, caption, reply_to)

    async def voice(self, person, place, content, *, reply_to=None):
        voice = _nameless(self._store("voice.ogg", content), duration=2, mime_type="audio/ogg")
        return self.post(person, place, reply_to=reply_to, voice=voice)

    def _post_media(self, person, place, media, caption, reply_to):
        if caption:
            media[0] |= _written("caption", "caption_entities", caption)
        album = {"media_group_id": str(next(self._serial))} if len(media) > 1 else {}
        return [self.post(person, place, reply_to=reply_to, **each, **album) for each in media]

    async def command(self, person, place, name, argument=""):
        """As picked from the menu. Returns the message's id."""
        suffix = "" if place.private else f"@{self.bot['username']}"
        return await self.say(person, place, f"/{name.replace('-', '_')}{suffix} {argument}".strip())

    async def press(self, person, message, label, *, forged_id=None):
        matching = [button for text, button in message.buttons.items() if label in text]
        assert forged_id or matching, f"no {label!r} among {list(message.buttons)}"
        chat = self.chat(message.place) if message.id.startswith("s") else self._chat(message.place.chat)
        number = number_of(message.id)
        inaccessible = {"chat": chat.json(), "message_id": number, "date": 0}
        query = str(next(self._serial))
        self._queries[query] = person
        content = {"id": query, "from": self.user(person), "chat_instance": str(chat.id)}
        row = [{"text": text, "callback_data": button} for text, button in message.buttons.items()]
        markup = {"reply_markup": {"inline_keyboard": [row]}} if row else {}
        shown = chat.messages[number] | markup if number in chat.messages else inaccessible
        content |= {"message": shown, "data": forged_id or matching[0]}
        self.push("callback_query", content)

    async def stop_draft(self, place):
        """Press the stop button of the newest draft in the place."""
        draft = [each for each in self.drafts if each.place == place][-1]
        assert draft.can_stop, "the draft has no stop button"
        thread = {"message_thread_id": number_of(place.thread)} if place.thread else {}
        self.push(
            "stopped_message_generation", {"chat": self.chat(place).json(), "draft_id": draft.id, **thread}
        )

    async def delete_message(self, place, message_id):
        self.chat(place).remove(number_of(message_id))
        self.changed()

    async def delete_thread(self, place):
        """Telegram tells the bot nothing: it finds out when it next writes there."""
        chat, thread = self.chat(place), number_of(place.thread)
        del chat.topics[thread]
        for number in [n for n, each in chat.messages.items() if each.get("message_thread_id") == thread]:
            chat.remove(number)
        self.changed()


def _nameless(file, **more):
    return {key: value for key, value in file.items() if key != "file_name"} | more


def _written(text_field, entities_field, text):
    entities = [entity for entity, _ in mentions_in(text)]
    if command := _COMMAND.match(text):
        entities.insert(0, {"type": "bot_command", "offset": 0, "length": command.end()})
    return {text_field: text, entities_field: entities} if entities else {text_field: text}


def _passes_privacy(bot, chat, message):
    if message.get("reply_to_message", {}).get("from") == bot:
        return True
    command = _COMMAND.match(message.get("text", ""))
    return bool(command) and (command[1] == f"@{bot['username']}" if command[1] else chat.bot_spoke_last)
