"""Reads what a message's body carries: words, files, and the names of whatever can't be passed on.

Each kind is read by itself, so one that is malformed or unknown costs only itself.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any, Literal

from aiogram.enums import ContentType

from adapters.contract import Attachment
from adapters.telegram.descriptions import DESCRIBERS, name_of
from adapters.telegram.entities import to_markdown
from adapters.telegram.lazy_models import MESSAGE_FIELDS
from adapters.telegram.payloads import Json
from adapters.telegram.rich import read_rich

MALFORMED = (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError)
"""These are what reading JSON of an unexpected shape raises."""

_DEFAULT_NAMES = {
    "photo": "photo-{}.jpg",
    "voice": "voice-{}.ogg",
    "document": "file-{}",
    "audio": "audio-{}.mp3",
    "video": "video-{}.mp4",
    "video_note": "video-{}.mp4",
    "animation": "animation-{}.mp4",
    "live_photo": "live-photo-{}.mp4",
    "sticker": "sticker-{}.webp",
}
_PICTURE_FORMATS = {"jpeg", "jpg", "png", "webp", "gif", "heic", "heif", "avif", "bmp", "tiff", "tif"}
_NEVER_PASSED_ON = {"story", "paid_media", "giveaway", "giveaway_winners", "passport_data"}
_REPEATED_AS = {"animation": "document", "venue": "location"}
"""For the sake of old bots, Telegram repeats these kinds under a second name."""
_KNOWN_KINDS = {kind.value for kind in ContentType}


@dataclass(slots=True)
class MessageContent:
    """All of it is empty for a notice, such as that someone joined."""

    text: str = ""
    attachments: list[Attachment] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.text or self.attachments or self.left_out)

    def add_line(self, line: str) -> None:
        self.text = "\n".join(filter(None, (self.text, _well_formed(line))))

    @contextmanager
    def reading(self, kind: str) -> Iterator[None]:
        try:
            yield
        except MALFORMED:
            self.left_out.append(kind.replace("_", " "))


@dataclass(frozen=True, slots=True)
class OriginalAuthor:
    name: str
    user: int | None = None


def written_in(body: Json) -> str:
    """Returns the text or caption without its formatting."""
    text = body.get("text") or body.get("caption")
    return text if isinstance(text, str) else ""


def read_content(
    body: Json, number: int, unmarked: Collection[str] = (), edit_prose: Callable[[str], str] = str
) -> MessageContent:
    """Reads a message's words and files.

    The message's `number` goes into the names of files that have none. See `to_markdown` for the rest.
    """
    content = MessageContent(_words(body, unmarked, edit_prose))
    with suppress(*MALFORMED):  # A link's preview stays when its address is deleted from the text.
        if (url := body["link_preview_options"]["url"]).partition("://")[2].rstrip("/") not in content.text:
            content.add_line(f"[link preview: {url}]")
    _add_media(content, body, str(number))
    if "rich_message" in body:
        with content.reading("rich_message"):
            text, media = read_rich(body["rich_message"])
            content.add_line(edit_prose(text))
            for position, each in enumerate(media, 1):
                _add_media(content, each, f"{number}-{position}")
            if not content:
                content.left_out.append("rich message")
    if _KNOWN_KINDS.isdisjoint(body):
        unknown = [name.replace("_", " ") for name in body if name not in MESSAGE_FIELDS]
        content.left_out += unknown or ["unknown content"]
    return content


def original_author(body: Json) -> OriginalAuthor | None:
    """Returns who wrote a message that its sender only passes on, even if Telegram's word for that is new."""
    if "forward_origin" in body:
        return author_of(body["forward_origin"])
    if "via_bot" in body:
        return author_of({"sender_user": body["via_bot"]})
    if "forward_date" in body or body.get("is_automatic_forward"):  # Servers before Bot API 7.0 say it so.
        chat, name = body.get("forward_from_chat"), body.get("forward_sender_name")
        return author_of({"sender_user": body.get("forward_from"), "chat": chat, "sender_user_name": name})
    return None


def author_of(origin: Any) -> OriginalAuthor:
    with suppress(*MALFORMED):
        if user := origin.get("sender_user"):
            return OriginalAuthor(_well_formed(name_of(user)), user["id"])
        if chat := origin.get("sender_chat") or origin.get("chat"):
            return OriginalAuthor(_well_formed(signed(name_of(chat), origin.get("author_signature"))))
        return OriginalAuthor(_well_formed(origin["sender_user_name"]))
    return OriginalAuthor("")


def signed(chat: str, signature: str | None) -> str:
    return f"{chat} ({signature})" if signature else chat


def _words(body: Json, unmarked: Collection[str], edit_prose: Callable[[str], str]) -> str:
    entities = body.get("entities") or body.get("caption_entities") or []
    try:
        return to_markdown(written_in(body), entities, unmarked, edit_prose)
    except MALFORMED:
        return edit_prose(_well_formed(written_in(body)))


def _add_media(content: MessageContent, body: Json, number: str) -> None:
    repeated = {_REPEATED_AS.get(kind) for kind in body}
    for kind, value in body.items():
        if kind in _NEVER_PASSED_ON:
            content.left_out.append(kind.replace("_", " "))
        elif kind not in repeated and (kind in DESCRIBERS or kind in _DEFAULT_NAMES):
            with content.reading(kind):
                if kind in DESCRIBERS:
                    content.add_line(DESCRIBERS[kind](value))
                if kind in _DEFAULT_NAMES:
                    content.attachments += _files(kind, value, number)
                if kind == "poll" and _has_media(value):
                    content.left_out.append("poll media")


def _has_media(poll: Json) -> bool:
    return "explanation_media" in poll or any("media" in each for each in (poll, *poll["options"]))


def _files(kind: str, file: Any, number: str) -> Iterator[Attachment]:
    """Yields the attachments for one piece of media.

    Models can't watch a sticker or an animation move, so they get its still preview.
    """
    if kind == "photo":
        file = max(file, key=lambda size: size["width"] * size["height"])
    moving_sticker = kind == "sticker" and (file.get("is_animated") or file.get("is_video"))
    if not moving_sticker:
        name = _well_formed(file.get("file_name") or _DEFAULT_NAMES[kind].format(number))
        formats = {PurePosixPath(name).suffix[1:].lower(), file.get("mime_type", "").removeprefix("image/")}
        picture = kind != "animation" and formats & _PICTURE_FORMATS
        use: Literal["voice", "image", "file"] = (
            "voice" if kind == "voice" else "image" if picture else "file"
        )
        yield Attachment(file["file_id"], name, use, file.get("file_size"))
    if moving_sticker or (kind == "animation" and "thumbnail" in file):
        still, suffix = file["thumbnail"], "webp" if moving_sticker else "jpg"
        yield Attachment(still["file_id"], f"{kind}-{number}.{suffix}", "image", still.get("file_size"))


def _well_formed(text: str) -> str:
    """Replaces any half of a surrogate pair, which JSON can hold but which can't be stored."""
    return text.encode(errors="replace").decode()
