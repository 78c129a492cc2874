"""Decodes Telegram's JSON, and makes each message in it safe for aiogram to parse.

aiogram takes exponential time over nested rich text, and fails on any kind of object newer than itself.
So a message keeps only the fields that we read, and any other content becomes its text.
"""

import json
import re
from typing import Any

from aiogram.enums import ContentType

Json = dict[str, Any]

UNREADABLE = "[a message that the bot can't read]"
ENVELOPE = {"message_id", "date", "chat", "from", "message_thread_id", "is_topic_message", "media_group_id"}

_WORDS = {"text", "entities", "caption", "caption_entities", "reply_to_message", "external_reply", "quote"}
_FILES = {"photo", "voice", "document", "audio", "video", "video_note"}
_KEPT = ENVELOPE | _WORDS | _FILES | {"migrate_to_chat_id", "migrate_from_chat_id"}
_DESCRIBED = {
    "sticker": ("emoji",),
    "venue": ("title", "address"),
    "location": ("latitude", "longitude"),
    "contact": ("first_name", "last_name", "phone_number"),
    "poll": ("question",),
    "dice": ("emoji", "value"),
    "checklist": ("title",),
    "game": ("title",),
    "invoice": ("title",),
    "animation": (),
    "live_photo": (),
    "paid_media": (),
    "story": (),
}
_KNOWN_CONTENT = {kind.value for kind in ContentType}
_RICH_WORDS = {"text", "summary", "caption", "credit", "expression", "alternative_text"}
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[][{}]', re.DOTALL)
_DEEPEST = 100  # Telegram nests rich text 16 deep


def loads(text: str) -> Any:
    try:
        return json.loads(text, object_hook=_simplified)
    except RecursionError:
        return json.loads(_shallow(text), object_hook=_simplified)


def _simplified(value: Json) -> Json:
    if "message_id" not in value or "type" in value:  # with a type, it is the origin of a forward
        return value
    if "origin" in value:  # a message in another chat or topic
        return {name: value.get(name) for name in ("origin", "chat", "message_id")}
    message = {name: field for name, field in value.items() if name in _KEPT}
    if "text" not in message and _FILES.isdisjoint(message) and (text := _as_text(value)):
        message["text"] = text
    return message


def _as_text(message: Json) -> str:
    """Empty for a notice, such as that someone joined."""
    if "rich_message" in message:
        return _rich_text(message["rich_message"], "\n") or UNREADABLE
    for kind, names in _DESCRIBED.items():
        if isinstance(content := message.get(kind), dict):
            details = ", ".join(str(content[name]) for name in names if name in content)
            summary = kind.replace("_", " ") + (f": {details}" if details else "")
            return f"[{summary}] {message.get('caption', '')}".rstrip()
    return UNREADABLE if _KNOWN_CONTENT.isdisjoint(message) else ""


def _rich_text(node: object, separator: str) -> str:
    """Goes by field names, not by types, so that kinds of block yet to come give up their words too."""
    if isinstance(node, list):
        return separator.join(filter(None, [_rich_text(each, separator) for each in node]))
    if not isinstance(node, dict):
        return node if isinstance(node, str) else ""
    lines = []
    for name, value in node.items():
        if name in _RICH_WORDS:
            lines.append(_rich_text(value, ""))
        elif name == "cells" and isinstance(value, list):
            lines += [_rich_text(row, " | ") for row in value]
        elif isinstance(value, list | dict):
            lines.append(_rich_text(value, "\n"))
    text = "\n".join(filter(None, lines))
    if label := node.get("label"):
        text = f"{label} {text}"
    return f"{text} ({url})" if (url := node.get("url")) and url != text else text


def _shallow(text: str) -> str:
    """The same JSON, with an ellipsis for each value that is nested too deeply to decode."""
    kept, start, depth = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(text):
        if token[0] in "[{":
            depth += 1
            if depth == _DEEPEST:
                kept += [text[start : token.start()], '"…"']
                start = len(text)
        elif token[0] in "]}":
            if depth == _DEEPEST:
                start = token.end()
            depth -= 1
    return "".join(kept) + text[start:]
