"""Telegram's updates, as the contract's events."""

import logging
import re
from collections.abc import Iterator, Sequence
from typing import Literal

from aiogram.types import CallbackQuery, Message, MessageGenerationStopped, MessageOriginUser, Update, User
from pydantic import ValidationError

from adapters.contract import Attachment, Host, Inbound, Invoked, Place, Pressed, Quote, Said, Sender
from adapters.telegram.chats import Chats
from adapters.telegram.payloads import ENVELOPE, UNREADABLE, Json

log = logging.getLogger(__name__)

UPDATE_TYPES = ["message", "callback_query", "stopped_message_generation"]

_MAY_BE_CUT = 4000  # clients cut a long paste at a line end shortly before 4,096
_CUT_ANYWHERE = 4096  # or, finding none, in the middle of a line
_AIMED_COMMAND = re.compile(r"(/[\w-]+)@(\w+)", re.ASCII)
_IMAGE_TYPES = ("image/jpeg", "image/png", "image/webp", "image/gif")


class Intake:
    """Hands updates to the host, however they arrived, and keeps it told whether they are arriving."""

    def __init__(self, host: Host, me: User, chats: Chats) -> None:
        self._host, self._me, self._chats = host, me, chats
        self._username = (me.username or "").lower()
        self._mention = re.compile(rf"(?<![\w/])@{self._username}(?!\w) ?", re.ASCII | re.IGNORECASE)
        self._flowing = False

    def connected(self) -> None:
        if not self._flowing:
            self._flowing = True
            self._host.connected(f"https://t.me/{self._me.username}?start=")

    def disconnected(self, cause: str) -> None:
        self._flowing = False
        self._host.disconnected(cause)

    async def take(self, batch: Sequence[Json]) -> None:
        """Returns once the updates may be acknowledged."""
        updates = [update for raw in batch if (update := _parsed(raw))]
        for message in (update.message for update in updates if update.message):
            if message.migrate_to_chat_id:
                await self._chats.moved(message.chat.id, message.migrate_to_chat_id)
            elif message.migrate_from_chat_id:
                await self._chats.moved(message.migrate_from_chat_id, message.chat.id)
        if events := [event for update in updates if (event := self._event(update))]:
            await self._host.accept(events)

    def _event(self, update: Update) -> Inbound | None:
        if update.message:
            return self._said(update.message)
        if update.callback_query:
            return self._pressed(update.callback_query)
        if update.stopped_message_generation:
            return self._stopped(update.stopped_message_generation, update.update_id)
        return None

    def _said(self, message: Message) -> Said | None:
        written = message.text or message.caption or ""
        attachments = tuple(_attachments(message))
        if not message.from_user or message.from_user.is_bot or not (written or attachments):
            return None
        text, mentioned = self._without_mentions(message)
        if command := _AIMED_COMMAND.match(text):
            if command[2].lower() == self._username:
                text, mentioned = command[1] + text[command.end() :], True
            elif command[2].lower().endswith("bot"):
                return None
        place, quote = self._place(message), self._quote(message)
        length = len(_utf16(written)) // 2
        return Said(
            # Not the update's id, which starts again from a random number after an idle week.
            key=f"{self._me.id}:{message.chat.id}:{message.message_id}",
            place=place,
            sender=_sender(message.from_user),
            message=self._chats.message_id(message.chat.id, message.message_id),
            text=text,
            addressed=place.private or mentioned or bool(quote and quote.ours),
            sent_at=message.date.timestamp(),
            quote=quote,
            attachments=attachments,
            album=message.media_group_id or "",
            may_continue=length >= _MAY_BE_CUT,
            joint="" if length >= _CUT_ANYWHERE else "\n",
        )

    def _pressed(self, query: CallbackQuery) -> Pressed | None:
        if not (message := query.message):
            return None
        return Pressed(
            key=f"{self._me.id}:press:{query.id}",
            place=self._place(message)
            if isinstance(message, Message)
            else self._chats.place(message.chat, None),
            sender=_sender(query.from_user),
            button=query.data or "",
            message=self._chats.message_id(message.chat.id, message.message_id),
            interaction=query.id,
        )

    def _stopped(self, stop: MessageGenerationStopped, update_id: int) -> Invoked:
        return Invoked(
            key=f"{self._me.id}:stop:{stop.chat.id}:{stop.draft_id}:{update_id}",
            place=self._chats.place(stop.chat, stop.message_thread_id),
            sender=Sender(str(stop.chat.id), stop.chat.full_name),  # a private chat has its person's id
            command="stop",
        )

    def _place(self, message: Message) -> Place:
        # Outside forums, a reply carries a thread id too.
        return self._chats.place(
            message.chat, message.message_thread_id if message.is_topic_message else None
        )

    def _without_mentions(self, message: Message) -> tuple[str, bool]:
        """The text without the bot's name, and whether that was in it."""
        pieces, mentions = [], 0
        for piece, is_code in _pieces(message):
            kept, found = (piece, 0) if is_code else self._mention.subn("", piece)
            pieces.append(kept)
            mentions += found
        text = "".join(pieces)
        return (text.strip(), True) if mentions else (text, False)

    def _quote(self, message: Message) -> Quote | None:
        replied = message.reply_to_message
        # A topic's id is that of its creation notice, which every plain message in it seems to reply to.
        if not replied or (message.is_topic_message and replied.message_id == message.message_thread_id):
            return self._quote_from_elsewhere(message)
        author = replied.from_user
        return Quote(
            self._chats.message_id(message.chat.id, replied.message_id),
            author.full_name if author else "",
            message.quote.text if message.quote else "".join(piece for piece, _ in _pieces(replied)),
            ours=bool(author and author.id == self._me.id),
            attachments=tuple(_attachments(replied)),
        )

    def _quote_from_elsewhere(self, message: Message) -> Quote | None:
        """Of a message in another topic or chat, Telegram passes on only an excerpt."""
        if not (source := message.external_reply) or not message.quote:
            return None
        author = source.origin.sender_user if isinstance(source.origin, MessageOriginUser) else None
        ours = bool(author and author.id == self._me.id)
        message_id = ""
        if source.message_id and source.chat and source.chat.id == message.chat.id:
            message_id = self._chats.message_id(message.chat.id, source.message_id)
        elif ours:  # without an id, the gateway can't tell whether these words may enter this conversation
            return None
        return Quote(message_id, author.full_name if author else "", message.quote.text, ours=ours)


def _parsed(raw: Json) -> Update | None:
    """Of a message that aiogram can't parse, at least the words get through."""
    update = _validated(raw)
    if update or not isinstance(message := raw.get("message"), dict):
        return update
    bare = {name: message[name] for name in ENVELOPE & message.keys()}
    bare["text"] = message.get("text") or message.get("caption") or UNREADABLE
    return _validated(raw | {"message": bare})


def _validated(raw: Json) -> Update | None:
    try:
        return Update.model_validate(raw)
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"]))  # the error's own text would quote the message
        log.warning("Can't read %s of Telegram's update %s", field, raw.get("update_id"))
        return None


def _sender(user: User) -> Sender:
    return Sender(str(user.id), user.full_name, user.language_code or "")


def _utf16(text: str) -> bytes:
    return text.encode("utf-16-le", "replace")


def _pieces(message: Message) -> Iterator[tuple[str, bool]]:
    """The text in order, with the targets of its links spelt out, and whether each piece is code."""
    encoded, done = _utf16(message.text or message.caption or ""), 0

    def up_to(offset: int) -> str:
        nonlocal done
        start, done = done, max(done, 2 * offset)
        return encoded[start:done].decode("utf-16-le", "replace")

    for entity in message.entities or message.caption_entities or ():
        if entity.type in ("code", "pre"):
            yield up_to(entity.offset), False
            yield up_to(entity.offset + entity.length), True
        elif entity.type == "text_link":
            yield f"{up_to(entity.offset + entity.length)} ({entity.url})", False
    yield up_to(len(encoded)), False


def _attachments(message: Message) -> Iterator[Attachment]:
    number = message.message_id
    if message.photo:
        photo = max(message.photo, key=lambda size: size.width * size.height)
        yield Attachment(photo.file_id, f"photo-{number}.jpg", "image", photo.file_size)
    if voice := message.voice:
        yield Attachment(voice.file_id, f"voice-{number}.ogg", "voice", voice.file_size)
    if note := message.video_note:
        yield Attachment(note.file_id, f"video-{number}.mp4", "file", note.file_size)
    for file, unnamed in (
        (message.document, f"file-{number}"),
        (message.audio, f"audio-{number}.mp3"),
        (message.video, f"video-{number}.mp4"),
    ):
        if file:
            kind: Literal["image", "file"] = "image" if file.mime_type in _IMAGE_TYPES else "file"
            yield Attachment(file.file_id, file.file_name or unnamed, kind, file.file_size)
