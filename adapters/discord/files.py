"""Attachments. Their URLs expire, so an id names the message from which a fresh one can be had."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from adapters.contract import Attachment, Gone
from adapters.discord.recent import Recent
from adapters.discord.rest import Json, Rest

_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")


class Files:
    def __init__(self, rest: Rest) -> None:
        self._rest = rest
        self._urls: Recent[str] = Recent(256)

    def attached_to(self, message: Json) -> tuple[Attachment, ...]:
        """Those of a forwarded message count as its own."""
        found = []
        for part in (message, *(each["message"] for each in message.get("message_snapshots", ()))):
            for file in part.get("attachments", ()):
                file_id = f"{message['channel_id']}/{message['id']}/{file['id']}"
                self._urls[file_id] = file["url"]
                found.append(Attachment(file_id, file["filename"], _kind(file), file.get("size")))
        return tuple(found)

    async def download(self, attachment: Attachment, target: Path, limit: int) -> None:
        if url := self._urls.pop(attachment.id, None):
            with suppress(Gone):
                return await self._rest.download(url, target, limit)
        channel, message, _ = attachment.id.split("/")
        path = "/channels/{channel_id}/messages/{message}"
        self.attached_to(await self._rest.call("GET", path, channel_id=channel, message=message))
        if attachment.id not in self._urls:
            raise Gone("the file was removed from its message")
        return await self._rest.download(self._urls.pop(attachment.id), target, limit)


def _kind(file: Json) -> Literal["image", "voice", "file"]:
    if "waveform" in file:
        return "voice"
    return "image" if file.get("content_type") in _IMAGES else "file"
