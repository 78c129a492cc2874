"""Turns a person's message, or an edit of it, into the contract's `Said`."""

import hashlib
import re
from collections import OrderedDict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from aiogram.types import Message, User

from adapters.contract import Attachment, Quote, Said, Sender
from adapters.telegram.content import (
    MALFORMED,
    MessageContent,
    author_of,
    original_author,
    read_content,
    signed,
    written_in,
)
from adapters.telegram.entities import ALL_STYLES, INLINE_STYLES
from adapters.telegram.ids import TelegramIds
from adapters.telegram.payloads import Json

SENT_TOGETHER_SECONDS = 3
_MAY_BE_CUT = 4000  # Clients cut a long paste at a line end shortly before 4,096.
_CUT_ANYWHERE = 4096  # If they find none, they cut in the middle of a line.
_VERSIONS_KEPT = 4096
_COMMAND = re.compile(r"\s*(@\w+\s+)?/[\w-]+(@\w+)?(\s|$)", re.ASCII)
_AIMED_COMMAND = re.compile(r"(/[\w-]+)@(\w+)", re.ASCII)
_SELF_UPDATING = {"location", "poll", "checklist"}
"""These change as their sender moves or as others use them, and Telegram reports each change as an edit."""


class MessageReader:
    def __init__(self, me: User, ids: TelegramIds) -> None:
        self._me, self._ids = me, ids
        self._username = (me.username or "").lower()
        self._mention = re.compile(rf"(?<![\w/])@{self._username}(?!\w) ?", re.ASCII | re.IGNORECASE)
        self._cut_at: dict[tuple[int, str], float] = {}
        """This holds, by chat and sender, the time of a message whose rest may be the next to arrive."""
        self._asked_at: dict[tuple[str, str], float] = {}
        """This holds, by shared place and sender, the time of a mention that forwards may follow."""
        self._versions: OrderedDict[str, tuple[str, str]] = OrderedDict()
        """This holds, for each recent message, the fingerprint and the key of its latest version."""

    def said(self, message: Message) -> Said | None:
        if not (said := self._read(message)):
            return None
        self._note_version(said.key, _fingerprint(said), said.key)
        if said.place.private or _body(message).get("is_automatic_forward"):
            return said
        return self._addressed_by_comment(said)

    def _addressed_by_comment(self, said: Said) -> Said:
        """Marks a forward as addressed if the comment just before it was. It can't mention the bot itself."""
        writer, earliest = (said.place.key, said.sender.id), said.sent_at - SENT_TOGETHER_SECONDS
        if said.forwards:
            return replace(said, addressed=True) if self._asked_at.get(writer, 0) >= earliest else said
        self._asked_at = {who: at for who, at in self._asked_at.items() if at >= earliest and who != writer}
        # What goes with a command may be meant to stay out of the place's conversation.
        if said.addressed and not said.quote and not _COMMAND.match(said.text):
            self._asked_at[writer] = said.sent_at
        return said

    def edited(self, message: Message) -> Said | None:
        """Turns an edit into a `Said`.

        Telegram also reports reactions as edits. Those keep the last key, so the host drops them.
        """
        if not message.edit_date or not _SELF_UPDATING.isdisjoint(_body(message)):
            return None
        if not (said := self._read(message)) or said.forwards:
            return None
        fingerprint = _fingerprint(said)
        previous, key = self._versions.get(said.key, ("", ""))
        if fingerprint != previous:
            key = f"{said.key}:edit:{message.edit_date}:{fingerprint}"
        self._note_version(said.key, fingerprint, key)
        return replace(said, key=key, edited=True, sent_at=message.edit_date, album="", may_continue=False)

    def _note_version(self, message: str, fingerprint: str, key: str) -> None:
        self._versions[message] = fingerprint, key
        if len(self._versions) > _VERSIONS_KEPT:
            self._versions.popitem(last=False)

    def _read(self, message: Message) -> Said | None:
        if not (sender := _sender(message)):
            return None
        place, (quote, left_out) = self._ids.place_of(message), self._quote(message)
        said = Said(
            # The update's id would not do, as it starts again from a random number after an idle week.
            key=f"{self._me.id}:{message.chat.id}:{message.message_id}",
            place=place,
            sender=sender,
            message=self._ids.id_of(message),
            text="",
            addressed=place.private or bool(quote and quote.ours),
            sent_at=message.date.timestamp(),
            quote=quote,
            left_out=tuple(left_out),
            album=message.media_group_id or "",
        )
        if not (author := original_author(_body(message))):
            return self._with_own_words(said, message)
        content = read_content(_body(message), message.message_id)
        forward = Quote("", author.name, content.text, author.user == self._me.id, self._files(content))
        return replace(said, forwards=(forward,), left_out=_distinct(*left_out, *content.left_out))

    def _with_own_words(self, said: Said, message: Message) -> Said | None:
        mentioned = False

        def without_mentions(prose: str) -> str:
            nonlocal mentioned
            kept, found = self._mention.subn("", prose)
            mentioned |= bool(found)
            return kept

        length = len(written_in(_body(message)).encode("utf-16-le", "replace")) // 2
        unmarked = self._unmarked(said, message, may_be_cut=length >= _MAY_BE_CUT)
        content = read_content(_body(message), message.message_id, unmarked, without_mentions)
        if not (content or mentioned):
            return None
        text = content.text.strip() if mentioned else content.text
        if command := _AIMED_COMMAND.match(text):
            if command[2].lower() == self._username:
                text, mentioned = command[1] + text[command.end() :], True
            elif command[2].lower().endswith("bot"):
                return None
        return replace(
            said,
            text=text,
            addressed=said.addressed or mentioned,
            mentions_others=self._mentions_others(message),
            attachments=self._files(content),
            left_out=_distinct(*said.left_out, *content.left_out),
            may_continue=length >= _MAY_BE_CUT,
            joint="" if length >= _CUT_ANYWHERE else "\n",
        )

    def _mentions_others(self, message: Message) -> bool:
        body = _body(message)
        kinds = [each.get("type") for each in body.get("entities") or body.get("caption_entities") or []]
        return kinds.count("mention") + kinds.count("text_mention") > len(
            self._mention.findall(written_in(body))
        )

    def _unmarked(self, said: Said, message: Message, *, may_be_cut: bool) -> Collection[str]:
        """Returns the styles to leave unmarked in a message.

        Marks would spoil a command that was copied with its formatting, and the seams of a cut paste.
        """
        writer = message.chat.id, said.sender.id
        is_tail = 0 <= said.sent_at - self._cut_at.pop(writer, 0) <= SENT_TOGETHER_SECONDS
        if may_be_cut:
            self._cut_at[writer] = said.sent_at
        if may_be_cut or is_tail:
            return INLINE_STYLES | {"pre"}
        return INLINE_STYLES if _COMMAND.match(written_in(_body(message))) else ()

    def _quote(self, message: Message) -> tuple[Quote | None, list[str]]:
        """Returns what the message replies to, and the names of what is left out of that."""
        body, replied = _body(message), message.reply_to_message
        try:
            if "reply_to_story" in body:
                return None, ["story"]
            if "external_reply" in body:
                return self._quote_from_elsewhere(message, body["external_reply"])
        except MALFORMED:
            return None, ["quoted message"]
        # A topic's id is that of its creation notice, which every plain message in it seems to reply to.
        if not replied or (message.is_topic_message and replied.message_id == message.message_thread_id):
            return None, []
        ours = bool(replied.from_user and replied.from_user.id == self._me.id)
        # The gateway recognises its own messages by their plain words.
        content = read_content(_body(replied), replied.message_id, ALL_STYLES if ours else ())
        author = original_author(_body(replied))
        name = author.name if author else _name_of_sender(replied)
        text = _excerpt(body, _body(replied)) or content.text
        return Quote(self._ids.id_of(replied), name, text, ours, self._files(content)), content.left_out

    def _quote_from_elsewhere(self, message: Message, source: Json) -> tuple[Quote | None, list[str]]:
        """Quotes a message in another topic or chat, of which Telegram passes on the files and an excerpt."""
        author, message_id = author_of(source["origin"]), ""
        ours = author.user == self._me.id
        if source.get("message_id") and source.get("chat", {}).get("id") == message.chat.id:
            bot = author.user if source["origin"].get("sender_user", {}).get("is_bot") else None
            message_id = self._ids.message_id(message.chat.id, source["message_id"], bot)
        content = read_content(source | {"text": _excerpt(_body(message), source)}, message.message_id)
        # Without an id, the gateway can't tell whether the bot's words may enter this conversation.
        if not message_id and (ours or not content):
            return None, ["quoted message"]
        return Quote(message_id, author.name, content.text, ours, self._files(content)), content.left_out

    def _files(self, content: MessageContent) -> tuple[Attachment, ...]:
        return tuple(replace(file, id=self._ids.scoped(file.id)) for file in content.attachments)


def _body(message: Message) -> Json:
    """Returns the fields that `payloads.loads` has kept from aiogram."""
    body: Json = (message.model_extra or {}).get("body", {})
    return body


def sender_of(user: User) -> Sender:
    return Sender(str(user.id), user.full_name, user.language_code or "")


def _sender(message: Message) -> Sender | None:
    """Returns a message's sender, unless that is a bot.

    Whoever posts as a group or a channel is known as that chat: all of them share one stand-in user.
    """
    if message.sender_chat:
        return Sender(str(message.sender_chat.id), _name_of_sender(message))
    return sender_of(message.from_user) if message.from_user and not message.from_user.is_bot else None


def _name_of_sender(message: Message) -> str:
    if message.sender_chat:
        return signed(message.sender_chat.full_name, message.author_signature)
    return message.from_user.full_name if message.from_user else ""


def _excerpt(reply: Json, replied: Json) -> str:
    """Returns what a reply picks out: some words, one task of a checklist or one option of a poll."""
    with suppress(*MALFORMED):
        if "quote" in reply:
            return read_content(reply["quote"], 0, ALL_STYLES - {"strikethrough"}).text
        if task := reply.get("reply_to_checklist_task_id"):
            return str({each["id"]: each["text"] for each in replied["checklist"]["tasks"]}[task])
        if option := reply.get("reply_to_poll_option_id"):
            return str({each["persistent_id"]: each["text"] for each in replied["poll"]["options"]}[option])
    return ""


def _fingerprint(said: Said) -> str:
    """Returns a digest of a message's version.

    A file's id is left out, because Telegram may give the same file another one.
    """
    version = said.text, said.addressed, [(file.name, file.size) for file in said.attachments]
    return hashlib.sha256(repr(version).encode()).hexdigest()[:16]


def _distinct(*names: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))
