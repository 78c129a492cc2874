"""Uploads and downloads files."""

import asyncio
import io
from contextlib import suppress
from pathlib import Path

from yarl import URL

from adapters.contract import Forbidden, Gone, PlatformError, Rejected, Unavailable
from adapters.slack import format
from adapters.slack.api import Json, SlackApi

UNSHARED = "file:"
"""This begins the id of a file's message while Slack hasn't yet said what that is."""
_SHARE_PAUSES = (0, 0.3, 0.7, 1.0)
_REDIRECTS = 5


async def upload(api: SlackApi, file: Path, channel: str, thread: str, blocks: list[Json]) -> str:
    """Uploads a file, and returns the id of its message."""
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
        blocks=[format.as_rich_text(each) for each in blocks] or None,  # Markdown always fails here.
    )
    return await _message_of(api, slot["file_id"], channel)


async def _message_of(api: SlackApi, file_id: str, channel: str) -> str:
    """Waits for the id of a file's message.

    Slack shares a file a moment after it has taken it. No failure here may cause a second upload.
    """
    with suppress(PlatformError):
        for pause in _SHARE_PAUSES:
            await asyncio.sleep(pause)
            for shares in (await api.call("files.info", file=file_id))["file"].get("shares", {}).values():
                if channel in shares:
                    return str(shares[channel][0]["ts"])
    return UNSHARED + file_id


async def described(api: SlackApi, message: Json) -> Json:
    """Returns the message with its files in full. Of one from another organisation, it has only the id."""
    return message | {"files": [await _in_full(api, each) for each in message.get("files", ())]}


async def _in_full(api: SlackApi, file: Json) -> Json:
    if file.get("file_access") != "check_file_info":
        return file
    try:
        return dict((await api.call("files.info", file=file["id"]))["file"])
    except (Forbidden, Gone, Rejected):
        return file | {"mode": "tombstone"}


async def download(api: SlackApi, file_id: str, target: Path, limit: int) -> None:
    """Saves a file at `target`, and follows redirects.

    Enterprise Grid redirects to another host of Slack's, which wants the token too.
    """
    file = (await api.call("files.info", file=file_id))["file"]
    too_large = Rejected(f"the file is larger than {limit:,} bytes")
    if file.get("size", 0) > limit:
        raise too_large
    url = file.get("url_private_download", "")
    for hop in range(_REDIRECTS):
        async with api.transfer("GET", url, signed=True) as response:
            if 300 <= response.status < 400:
                url = str(response.url.join(URL(response.headers.get("Location", ""))))
                if "redir" in URL(url).query:  # This is the sign-in page.
                    break
                continue
            if response.status == 404:
                raise Gone("the file is gone")
            is_page = hop and response.content_type == "text/html" and file.get("filetype") != "html"
            if response.status != 200 or is_page:
                break
            data = bytearray()
            async for chunk in response.content.iter_any():
                data += chunk
                if len(data) > limit:
                    raise too_large
        await asyncio.to_thread(target.write_bytes, data)
        return
    raise Forbidden("Slack doesn't let the bot read the file")
