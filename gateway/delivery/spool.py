"""Files that wait to be sent. Paths are relative to the spool, so that the data folder may move."""

import asyncio
import shutil
import tempfile
from collections.abc import AsyncIterator, Iterable
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

from adapters.contract import Unavailable
from gateway.delivery.payload import Payload


@asynccontextmanager
async def file_of(spool: Path, payload: Payload) -> AsyncIterator[Path | None]:
    """A payload's document is a file only while it is being sent."""
    if not payload.document:
        yield spool / payload.file if payload.file else None
        return
    name, text = payload.document
    with ExitStack() as stack:
        try:
            file = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=spool)), name)
            await asyncio.to_thread(file.write_text, text, "utf-8")
        except OSError as error:
            raise Unavailable(f"{name} can't be written: {error.strerror}") from None
        yield file


def release(spool: Path, payload: Payload) -> None:
    if payload.file:
        shutil.rmtree(spool / payload.file.parts[0], ignore_errors=True)


def sweep(spool: Path, waiting: Iterable[Payload]) -> None:
    """Remove what a crash or a stopped turn has left. This is safe only at the start."""
    wanted = {payload.file.parts[0] for payload in waiting if payload.file}
    for folder in spool.iterdir():
        if folder.name not in wanted:
            shutil.rmtree(folder, ignore_errors=True)
