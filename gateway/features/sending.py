"""The `send_file` tool."""

import asyncio
import os
import secrets
import shutil
from pathlib import Path

from pydantic import BaseModel, Field

from core.files.workspace import load, resolve
from core.store.database import Store
from core.store.transaction import Tx
from core.tools.tool import Context, Tool, ToolError, tool
from gateway.delivery.outbox import Outbox
from gateway.delivery.payload import Payload
from gateway.delivery.platforms import Platforms
from gateway.support import places


class _Send(BaseModel):
    file_path: str
    caption: str | None = Field(None, max_length=800)


def send_file_tool(store: Store, outbox: Outbox, platforms: Platforms, spool: Path) -> Tool:
    async def send(arguments: _Send, context: Context) -> str:
        place = await store.run(lambda tx: places.where(tx, context.current(tx)[0]))
        limit = platforms[place.platform].adapter.capabilities.upload_limit
        copy = await asyncio.to_thread(_spool, spool, context.workspace, arguments.file_path, limit)

        def post(tx: Tx) -> None:
            conversation, turn = context.current(tx)
            envelope = Payload(place=place, language=turn.origin.language, recipient=turn.actor.account)
            outbox.post(tx, envelope, arguments.caption or "", about=places.about(conversation), file=copy)

        await store.run(post)
        return f"{copy.name} is on its way."

    return tool("send_file", "Send a file from the workspace to the chat.", _Send, send)


def _spool(spool: Path, workspace: Path, path: str, limit: int) -> Path:
    """Makes a copy, so that what is sent is the file as it is now, whatever the agent does next."""
    if not (data := load(workspace, path, limit)):
        raise ToolError(f"{path} is empty, and chat platforms refuse empty files.")
    copy = spool / secrets.token_hex(16) / resolve(workspace, path).name.encode(errors="replace").decode()
    copy.parent.mkdir()
    try:
        with copy.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        shutil.rmtree(copy.parent)
        raise ToolError(f"{path} can't be copied for sending: {error.strerror}.") from None
    return copy
