"""Files that wait to be sent. Paths are relative to the spool, so that the data folder may move."""

import asyncio
import os
import secrets
import shutil
import tempfile
from collections.abc import AsyncIterable, AsyncIterator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

from adapters.contract import Unavailable
from core.files.disk import require_room
from gateway.delivery.payload import Payload

PIECE_BYTES = 2**20
"""A file is written and synced in pieces of this size, so that no commit waits behind a whole one."""
_OUTGOING = "out-"
_WRITERS = ThreadPoolExecutor(2, "spool")  # Turns and name look-ups need the loop's own threads.


async def keep(spool: Path, name: str, content: bytes | AsyncIterable[bytes]) -> Path:
    """Writes a file for `Outbox.post`. Raises `OSError`, and leaves nothing, if there is no room for it."""
    file = spool / f"{_OUTGOING}{secrets.token_hex(16)}" / name
    loop = asyncio.get_running_loop()
    try:
        file.parent.mkdir()
        pending = bytearray()
        async for part in _pieces(content) if isinstance(content, bytes) else content:
            pending += part
            if len(pending) >= PIECE_BYTES:
                await loop.run_in_executor(_WRITERS, _append, file, pending)
                pending = bytearray()
        await loop.run_in_executor(_WRITERS, _append, file, pending)
    except BaseException:
        discard(file)
        raise
    return file


def discard(file: Path) -> None:
    """Removes a kept file that will not be posted after all."""
    shutil.rmtree(file.parent, ignore_errors=True)


async def _pieces(content: bytes) -> AsyncIterator[bytes]:
    for start in range(0, len(content), PIECE_BYTES):
        yield content[start : start + PIECE_BYTES]


def _append(file: Path, piece: bytearray) -> None:
    require_room(file.parent, len(piece))
    with file.open("ab") as out:
        out.write(piece)
        out.flush()
        os.fsync(out.fileno())


@asynccontextmanager
async def file_of(spool: Path, payload: Payload) -> AsyncIterator[Path | None]:
    """Yields the payload's file. A payload's document is a file only while it is being sent."""
    if not payload.document:
        yield spool / payload.file if payload.file else None
        return
    name, text = payload.document
    with ExitStack() as stack:
        try:
            file = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=_OUTGOING, dir=spool)), name)
            await asyncio.to_thread(file.write_text, text, "utf-8")
        except OSError as error:
            raise Unavailable(f"{name} can't be written: {error.strerror}") from None
        yield file


def release(spool: Path, payload: Payload) -> None:
    if payload.file:
        shutil.rmtree(spool / payload.file.parts[0], ignore_errors=True)


def sweep(spool: Path, waiting: Iterable[Payload], *, spare_incoming: bool) -> None:
    """Remove what a crash or a stopped turn has left. This is safe only at the start."""
    wanted = {payload.file.parts[0] for payload in waiting if payload.file}
    for folder in spool.iterdir():
        if folder.name not in wanted and (folder.name.startswith(_OUTGOING) or not spare_incoming):
            shutil.rmtree(folder, ignore_errors=True)
