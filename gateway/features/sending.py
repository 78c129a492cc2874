"""The `send_file` tool."""

import asyncio
import os
from collections.abc import AsyncIterator
from pathlib import Path
from typing import BinaryIO

from pydantic import BaseModel, Field

from core.files.workspace import open_inside, resolve
from core.store.database import Store
from core.store.transaction import Tx
from core.tools.tool import Context, Tool, ToolError, tool
from gateway.delivery import spool
from gateway.delivery.outbox import Outbox
from gateway.delivery.payload import Payload
from gateway.delivery.platforms import Platforms
from gateway.support import places

_PICTURES = (".jpg", ".jpeg", ".png", ".webp")
"""A GIF is left out, since as a photo it would stop moving."""


class _Send(BaseModel):
    file_path: str
    caption: str | None = Field(None, max_length=800)


def send_file_tool(store: Store, outbox: Outbox, platforms: Platforms, spool_dir: Path) -> Tool:
    async def send(arguments: _Send, context: Context) -> str:
        place = await store.run(lambda tx: places.where(tx, context.current(tx)[0]))
        limit = platforms[place.platform].adapter.capabilities.upload_limit
        copy = await _copy(spool_dir, context.workspace, arguments.file_path, limit)

        def post(tx: Tx) -> None:
            conversation, turn = context.current(tx)
            envelope = Payload(place=place, language=turn.origin.language, recipient=turn.actor.account)
            about, photo = places.about(conversation), copy.suffix.lower() in _PICTURES
            outbox.post(
                tx, envelope, arguments.caption or "", about=about, file=copy, photo=photo, verbatim=True
            )

        def discard_unless_posted(posting: asyncio.Future[None]) -> None:
            if posting.exception():
                spool.discard(copy)

        (posting := store.run(post)).add_done_callback(discard_unless_posted)
        await asyncio.shield(posting)  # After a `/stop`, only the outcome says whether the copy is needed.
        return f"{copy.name} is on its way."

    return tool("send_file", "Send a file from the workspace to the chat.", _Send, send)


async def _copy(spool_dir: Path, workspace: Path, path: str, limit: int) -> Path:
    """Makes a copy, so that what is sent is the file as it is now, whatever the agent does next."""
    name = (await asyncio.to_thread(resolve, workspace, path)).name.encode(errors="replace").decode()
    with await asyncio.to_thread(open_inside, workspace, path, "rb") as file:
        if not (size := os.fstat(file.fileno()).st_size):
            raise ToolError(f"{path} is empty, and chat platforms refuse empty files.")
        if size > limit:
            raise ToolError(f"{path} has {size:,} bytes, over the limit of {limit:,}. Use a smaller file.")
        try:
            return await spool.keep(spool_dir, name, _read(file, size))
        except OSError as error:
            raise ToolError(f"{path} can't be copied for sending: {error.strerror}.") from None


async def _read(file: BinaryIO, size: int) -> AsyncIterator[bytes]:
    while size and (piece := await asyncio.to_thread(file.read, min(size, spool.PIECE_BYTES))):
        size -= len(piece)
        yield piece
