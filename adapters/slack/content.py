"""Reads what a Slack message shows. The words that it returns are still in Slack's markup."""

import html
from pathlib import PurePosixPath
from typing import Literal

from adapters.contract import Attachment
from adapters.slack.api import Json

_PICTURES = {"png", "jpg", "jpeg", "gif", "webp", "heic", "heif", "avif", "bmp", "tif", "tiff"}
_SPOKEN = (None, "file_share", "thread_broadcast", "me_message")
"""The other subtypes are Slack's own notices."""
_SLACKBOT = "USLACKBOT"
_REFERENCES = {
    "user": "<@{user_id}>",
    "channel": "<#{channel_id}>",
    "emoji": ":{name}:",
    "broadcast": "@{range}",
}
_INLINE = ("rich_text_section", "rich_text_quote", "rich_text_preformatted")


def is_from_person(message: Json) -> bool:
    by_person = message.get("user", _SLACKBOT) != _SLACKBOT and not message.get("bot_id")
    return by_person and message.get("subtype") in _SPOKEN


def thread_of(message: Json) -> str:
    """Returns the id of the message that this one is under, if any."""
    return "" if (thread := message.get("thread_ts", "")) == message["ts"] else str(thread)


def shares(message: Json) -> list[Json]:
    """Returns the messages that this one forwards or links to."""
    return [each for each in message.get("attachments", ()) if _is_share(each)]


def own_words(message: Json) -> str:
    """Returns a message's text and pasted tables.

    A table comes as an attachment, and so does a link's preview, which is not the sender's.
    """
    pasted = [
        _words(each.get("blocks"))
        for each in message.get("attachments", ())
        if not (_is_share(each) or "from_url" in each or "app_unfurl_url" in each)
    ]
    return "\n".join(filter(None, (message.get("text"), *pasted)))


def shown_words(message: Json) -> str:
    """Returns all that a reader sees of a message.

    An app's `text` is only for notifications, and what people see is in its blocks and attachments.
    """
    if is_from_person(message):
        return own_words(message)
    cards = [
        "\n".join(filter(None, (each.get("title"), each.get("text") or each.get("fallback"))))
        for each in message.get("attachments", ())
    ]
    return "\n".join(filter(None, (_words(message.get("blocks")) or message.get("text"), *cards)))


def shared_words(share: Json) -> str:
    blocks = [each.get("message", {}).get("blocks") for each in share.get("message_blocks", ())]
    return _words(blocks) or share.get("text", "")


def block(message: Json, block_id: str) -> str:
    """Returns the plain words of the block that has this id."""
    return html.unescape(
        _words([each for each in message.get("blocks", ()) if each.get("block_id") == block_id])
    )


def files(message: Json) -> tuple[Attachment, ...]:
    return tuple(
        Attachment(each["id"], each.get("name") or each["id"], _kind(each), each.get("size"))
        for each in message.get("files", ())
        if not _obstacle(each)
    )


def left_out(message: Json) -> tuple[str, ...]:
    return tuple(filter(None, map(_obstacle, message.get("files", ()))))


def _is_share(attachment: Json) -> bool:
    return bool(attachment.get("is_share") or attachment.get("is_msg_unfurl"))


def _obstacle(file: Json) -> str:
    if file.get("is_external"):
        return "external file"
    return "hidden file" if file.get("mode") in ("tombstone", "hidden_by_limit") else ""


def _kind(file: Json) -> Literal["image", "voice", "file"]:
    if file.get("subtype") == "slack_audio":
        return "voice"
    return "image" if PurePosixPath(file.get("name") or "").suffix[1:].lower() in _PICTURES else "file"


def _words(node: object, separator: str = "\n") -> str:
    """Returns the words of blocks.

    This goes by the names of fields, so that future kinds of block give up their words too.
    """
    if isinstance(node, list):
        return separator.join(filter(None, [_words(each) for each in node]))
    if not isinstance(node, dict) or (kind := node.get("type", "")) == "actions":
        return ""
    if kind in _REFERENCES:
        return _REFERENCES[kind].format_map(node)
    if kind == "link":
        return f"<{_escaped(node['url'])}|{_escaped(node.get('text', ''))}>"
    if isinstance(text := node.get("text"), str):
        return text if kind == "mrkdwn" else _escaped(text)
    if "rows" in node:
        return "\n".join(_words(row, " | ") for row in node["rows"])
    return _words([text, *node.get("fields", ()), *node.get("elements", ())], "" if kind in _INLINE else "\n")


def _escaped(text: str) -> str:
    return html.escape(text, quote=False)
