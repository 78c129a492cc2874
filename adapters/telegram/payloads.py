"""Decodes Telegram's JSON, and makes each message in it safe for aiogram to parse.

aiogram takes exponential time over nested rich text, and fails on any kind of object newer than itself.
So it parses only a message's envelope. The rest stays JSON, as the message's body.
"""

import json
import re
from typing import Any

Json = dict[str, Any]

_ENVELOPE = {
    *("message_id", "date", "edit_date", "chat", "from", "sender_chat", "author_signature"),
    *("message_thread_id", "is_topic_message", "media_group_id", "reply_to_message"),
}
_MIGRATION = {"migrate_to_chat_id", "migrate_from_chat_id"}
"""These stay in the body too, where they show that the message is a notice."""
MESSAGE_PARTS = _ENVELOPE | _MIGRATION
"""aiogram gets no other field of a message."""
UPDATE_TYPES = ["message", "edited_message", "callback_query", "stopped_message_generation"]
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[][{}]', re.DOTALL)
_DEEPEST = 100  # Telegram nests rich text at most 16 deep.


def loads(text: str) -> Any:
    try:
        return json.loads(text, object_hook=_with_body_apart)
    except RecursionError:
        return json.loads(_shallow(text), object_hook=_with_body_apart)


def _with_body_apart(value: Json) -> Json:
    # The origin of a forward, and a reply's source in another chat, have a message id but are no messages.
    if "message_id" not in value or "type" in value or "origin" in value:
        return value
    envelope = {name: value.pop(name) for name in _ENVELOPE & value.keys()}
    return envelope | {name: value[name] for name in _MIGRATION & value.keys()} | {"body": value}


def _shallow(text: str) -> str:
    """Returns the same JSON, with an ellipsis for each value that is nested too deeply to decode."""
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
