"""Uploads and downloads files."""

import asyncio
import io
from contextlib import suppress
from pathlib import Path

from adapters.contract import Forbidden, Gone, PlatformError, Rejected, Unavailable
from adapters.slack.api import Json, SlackApi

UNSHARED = "file:"
"""This begins the id of a file's message while Slack hasn't yet said what that is."""
_SHARE_PAUSES = (0, 0.3, 0.7, 1.0)


async def upload(api: SlackApi, file: Path, channel: str, thread: str, blocks: list[Json]) -> str:
    """Returns the id of the file's message."""
    try:
        data = await asyncio.to_thread(file.read_bytes)
    except OSError as error:
        raise Rejected(f"can't read {file.name} ({error.strerror})") from None
    if not data:
        raise Rejected(f"Slack takes no empty file, such as {file.name}")
    try:
        slot = await api.call("files.getUploadURLExternal", filename=file.name, length=len(data))
        async with api.transfer("POST", slot["upload_url"], data=io.BytesIO(data)) as response:
            if response.status != 200:
                raise Rejected(f"Slack refused the file with status {response.status}")
    except Unavailable as error:
        error.uncertain = False  # Nobody sees a file before the next step.
        raise
    await api.call(
        "files.completeUploadExternal",
        files=[{"id": slot["file_id"], "title": file.name}],
        channel_id=channel,
        thread_ts=thread,
        blocks=blocks or None,
    )
    return await _message_of(api, slot["file_id"], channel)


async def _message_of(api: SlackApi, file_id: str, channel: str) -> str:
    """Slack shares a file a moment after it has taken it. No failure here may cause a second upload."""
    with suppress(PlatformError):
        for pause in _SHARE_PAUSES:
            await asyncio.sleep(pause)
            for shares in (await api.call("files.info", file=file_id))["file"].get("shares", {}).values():
                if channel in shares:
                    return str(shares[channel][0]["ts"])
    return UNSHARED + file_id


async def download(api: SlackApi, file_id: str, target: Path, limit: int) -> None:
    file = (await api.call("files.info", file=file_id))["file"]
    too_large = Rejected(f"the file is larger than {limit:,} bytes")
    if file.get("size", 0) > limit:
        raise too_large
    async with api.transfer("GET", file.get("url_private_download", ""), signed=True) as response:
        if response.status == 404:
            raise Gone("the file is gone")
        if response.status != 200:  # Slack redirects to its sign-in page.
            raise Forbidden("Slack doesn't let the bot read the file. The app needs the scope files:read")
        data = bytearray()
        async for chunk in response.content.iter_any():
            data += chunk
            if len(data) > limit:
                raise too_large
    await asyncio.to_thread(target.write_bytes, data)
