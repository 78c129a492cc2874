"""Files that wait to be sent. A parcel names its own relative to the spool, so the data folder may move."""

import asyncio
import shutil
import tempfile
from collections.abc import AsyncIterator, Iterable
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

from adapters.contract import Unavailable
from gateway.delivery.parcel import Parcel


@asynccontextmanager
async def file_of(spool: Path, parcel: Parcel) -> AsyncIterator[Path | None]:
    """A parcel's document is a file only while it is being sent."""
    if not parcel.document:
        yield spool / parcel.file if parcel.file else None
        return
    name, text = parcel.document
    with ExitStack() as stack:
        try:
            file = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=spool)), name)
            await asyncio.to_thread(file.write_text, text, "utf-8")
        except OSError as error:
            raise Unavailable(f"{name} can't be written: {error.strerror}") from None
        yield file


def release(spool: Path, parcel: Parcel) -> None:
    if parcel.file:
        shutil.rmtree(spool / parcel.file.parts[0], ignore_errors=True)


def sweep(spool: Path, waiting: Iterable[Parcel]) -> None:
    """Remove what a crash or a stopped turn has left. Only at the start, when nothing is being added."""
    wanted = {parcel.file.parts[0] for parcel in waiting if parcel.file}
    for folder in spool.iterdir():
        if folder.name not in wanted:
            shutil.rmtree(folder, ignore_errors=True)
