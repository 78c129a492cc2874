"""Turns the contract's outgoing messages into the Bot API's texts, entities and keyboards."""

import re
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import NamedTuple, TypeVar

from aiogram.methods import TelegramMethod
from aiogram.types import ForceReply, InlineKeyboardButton, InlineKeyboardMarkup, MessageEntity, User

from adapters.contract import Outgoing, Rejected
from adapters.markdown.runs import utf16_length
from adapters.shortening import shortened
from adapters.telegram.api import TRANSFER_SECONDS, Api
from adapters.telegram.errors import says
from adapters.telegram.format import unpack

T = TypeVar("T")

_TEXT_LIMIT = 4096
_CAPTION_LIMIT = 1024
_LABEL_LIMIT = 64
_ROW_LIMIT = 8
_PING = re.compile(r"(?<![\w/])@(?=\w\w)", re.ASCII)


class FormattedText(NamedTuple):
    text: str
    entities: list[MessageEntity] | None = None


def text_of(message: Outgoing) -> FormattedText:
    text, entities = unpack(message.body, message.label)
    if person := message.mention:
        name = shortened(person.name, _LABEL_LIMIT)
        length = utf16_length(name)
        user = User(id=int(person.id), is_bot=False, first_name=name)
        # Someone who posts as a chat can't be pinged, and code keeps the chat's name from pinging others.
        style = {"type": "text_mention", "user": user} if user.id > 0 else {"type": "code"}
        mention = {"offset": 0, "length": length, **style}
        text = f"{name}\n{text}"
        entities = [mention, *(entity | {"offset": entity["offset"] + length + 1} for entity in entities)]
    if not text.strip():
        return FormattedText("")
    return FormattedText(text, [MessageEntity(**entity) for entity in entities] or None)


def fits_caption(text: FormattedText) -> bool:
    return utf16_length(text.text) <= _CAPTION_LIMIT


async def write_text(
    api: Api, method: Callable[..., TelegramMethod[T]], text: FormattedText, blank: str = "…"
) -> T:
    """Sends or edits a text. `blank` stands in for no text, which Telegram refuses in a message."""

    def write(text: FormattedText) -> Awaitable[T]:
        return api(method(text=text.text or blank, entities=text.entities))

    return await _formatted_or_plain(write, text, _TEXT_LIMIT)


async def write_caption(api: Api, method: Callable[..., TelegramMethod[T]], text: FormattedText) -> T:
    def write(text: FormattedText) -> Awaitable[T]:
        return api(method(caption=text.text, caption_entities=text.entities), TRANSFER_SECONDS)

    return await _formatted_or_plain(write, text, _CAPTION_LIMIT)


async def _formatted_or_plain(
    write: Callable[[FormattedText], Awaitable[T]], text: FormattedText, limit: int
) -> T:
    """Writes a text, without its formatting if Telegram refuses that, since the words matter more."""
    try:
        return await write(text)
    except Rejected as error:
        if not (text.entities and says(error, "entit", "url", "user not found")):
            raise
    plain = _PING.sub("＠", text.text)  # Only its code style kept a @name from notifying anyone.
    for url in dict.fromkeys(entity.url for entity in text.entities if entity.url):
        if utf16_length(longer := f"{plain}\n{url}") <= limit:
            plain = longer
    return await write(FormattedText(plain))


def keyboard_of(message: Outgoing) -> InlineKeyboardMarkup | None:
    labels = _short_labels([button.label for row in message.buttons for button in row])
    rows = [
        [
            InlineKeyboardButton(text=labels[button.label], callback_data=button.id)
            for button in row[start : start + _ROW_LIMIT]
        ]
        for row in message.buttons
        for start in range(0, len(row), _ROW_LIMIT)
    ]
    return InlineKeyboardMarkup(inline_keyboard=rows) if rows else None


def _short_labels(labels: list[str]) -> dict[str, str]:
    """Shortens buttons' labels.

    Those that differ only in what is cut out of them get their position in front.
    """
    short = {label: _without_middle(label, _LABEL_LIMIT) for label in labels}
    uses = Counter(short.values())
    return {
        label: _without_middle(f"{position}. {label}", _LABEL_LIMIT) if uses[text] > 1 else text
        for position, (label, text) in enumerate(short.items(), 1)
    }


def _without_middle(text: str, limit: int) -> str:
    """Shortens a text in the middle, because its end is where paths and similar options tend to differ."""
    return shortened(text, limit, ending=limit // 3)


def markup_of(message: Outgoing) -> InlineKeyboardMarkup | ForceReply | None:
    """Returns a message's buttons or its request for a reply.

    It has room for one of the two. A person can reply unprompted, so buttons come first.
    """
    if message.wants_reply and not message.buttons:
        return ForceReply(selective=bool(message.mention))
    return keyboard_of(message)
