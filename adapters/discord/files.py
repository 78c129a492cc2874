"""Lists and downloads a message's files. URLs expire, so an id names the message that has a fresh one."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Literal

from yarl import URL

from adapters.contract import Attachment, Gone
from adapters.discord.content import components_of, snapshots_of
from adapters.discord.rest import Json, Rest
from adapters.recent import Recent

_PICTURES = {"png", "jpg", "jpeg", "gif", "webp", "heic", "heif", "avif", "bmp", "tif", "tiff"}
_PASTE = "message.txt"
"""Discord's clients give this name to text that is too long for a message."""


class DiscordFiles:
    def __init__(self, rest: Rest) -> None:
        self._rest = rest
        self._urls: Recent[str] = Recent(256)

    def uploaded(self, message: Json) -> tuple[Attachment, ...]:
        """Returns the files that the author attached, without the pictures of link previews."""
        return tuple(self._attachment(message, file) for file in message.get("attachments", ()))

    def shown(self, message: Json) -> tuple[Attachment, ...]:
        """Returns all the files that a reader sees: also those of embeds, components and a forward."""
        parts = (message, *snapshots_of(message))
        files = {
            file["id"]: file for part in parts for file in (*_embedded(part), *part.get("attachments", ()))
        }
        return tuple(self._attachment(message, file) for file in files.values())

    async def download(self, attachment: Attachment, target: Path, limit: int) -> None:
        if url := self._urls.pop(attachment.id, None):
            with suppress(Gone):
                return await self._rest.download(url, target, limit)
        channel, message, _ = attachment.id.split("/")
        path = "/channels/{channel_id}/messages/{message}"
        self.shown(await self._rest.call("GET", path, channel_id=channel, message=message))
        if attachment.id not in self._urls:
            raise Gone("the file was removed from its message")
        return await self._rest.download(self._urls.pop(attachment.id), target, limit)

    def _attachment(self, message: Json, file: Json) -> Attachment:
        file_id = f"{message['channel_id']}/{message['id']}/{file['id']}"
        self._urls[file_id] = file["url"]
        name = file["filename"]
        if title := file.get("title"):  # Discord strips a name of all but ASCII, and keeps the whole here.
            suffix = PurePosixPath(name).suffix
            name = title.removesuffix(suffix) + suffix
        return Attachment(file_id, name, _kind(file), file.get("size"))


def _embedded(message: Json) -> Iterator[Json]:
    """Describes media as attachments are described. Only Discord's copy is used, never another site's."""
    found = [
        embed.get("thumbnail" if embed.get("type") == "image" else "image", {})
        for embed in message.get("embeds", ())
    ]
    for component in components_of(message):
        if "file" in component:  # A file component can hold nothing but an upload.
            found.append(component | component["file"] | {"proxy_url": component["file"]["url"]})
        found.append(component.get("media", {}))
    for position, media in enumerate(found):
        if url := media.get("proxy_url"):
            file_id = media.get("attachment_id") or f"media{position}"
            yield media | {
                "id": file_id,
                "url": url,
                "filename": media.get("name") or URL(url).name or file_id,
            }


def _kind(file: Json) -> Literal["image", "voice", "file", "paste"]:
    if file.get("waveform") is not None:
        return "voice"
    if file["filename"] == _PASTE:
        return "paste"
    # Discord gives no content type for some formats, such as HEIC, so the name decides then.
    kind = (file.get("content_type") or "").removeprefix("application/octet-stream")
    form = kind.removeprefix("image/") or PurePosixPath(file["filename"]).suffix[1:].lower()
    return "image" if form in _PICTURES else "file"
