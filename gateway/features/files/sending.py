"""The `send_file` tool."""

import asyncio
import re
from contextlib import ExitStack
from pathlib import Path

from pydantic import BaseModel, Field

from core.store.database import Store
from core.store.transaction import Tx
from core.support.secrets import Redactor
from core.tools.tool import Context, Tool, ToolError, tool
from core.workspace.protocols import Workspace
from core.workspace.transfer import download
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


def send_file_tool(
    store: Store, outbox: Outbox, platforms: Platforms, spool_dir: Path, redact: Redactor
) -> Tool:
    async def send(arguments: _Send, context: Context) -> str:
        place = await store.run(lambda tx: places.where(tx, context.current(tx)[0]))
        limit = platforms[place.platform].adapter.capabilities.upload_limit
        copy = await _copy(spool_dir, context.workspace, arguments.file_path, limit, redact)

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

    return tool(
        "send_file",
        "Send a file or picture to the chat.",
        _Send,
        send,
        changes_files=False,
        for_outside_agents=True,
    )


async def _copy(spool_dir: Path, workspace: Workspace, path: str, limit: int, redact: Redactor) -> Path:
    """Makes a copy, so that what is sent is the file as it is now, whatever the agent does next."""
    file, content = await download(workspace, path, limit)
    if not file.size:
        raise ToolError(f"{path} is empty, and chat platforms refuse empty files.")
    # The name comes from the host, and must not lead out of the spool.
    name = re.sub(r"[/\0]|^\.{0,2}$", "_", redact(file.name.encode(errors="replace").decode()))
    try:
        copy = await spool.keep(spool_dir, name, content)
    except OSError as error:
        raise ToolError(f"{path} can't be copied for sending: {error.strerror}.") from None
    with ExitStack() as refused:
        refused.callback(spool.discard, copy)
        if await asyncio.to_thread(redact.keys.in_path, copy):
            raise ToolError(f"{path} holds a key or a login of the operator's, so it was not sent.")
        refused.pop_all()
    return copy
