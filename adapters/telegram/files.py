"""Uploads files to Telegram, and downloads them from it."""

import asyncio
from contextlib import aclosing, suppress
from pathlib import Path

from aiogram.methods import GetFile
from aiogram.types import FSInputFile

from adapters.contract import Rejected, Unavailable
from adapters.telegram.api import Api
from adapters.telegram.errors import says

UPLOAD_LIMIT = 50 * 2**20
DOWNLOAD_LIMIT = 20 * 2**20
_PHOTO_LIMIT = 10 * 2**20


def upload(path: Path) -> FSInputFile:
    name = "".join(character if character.isprintable() else "_" for character in path.name)
    try:
        with path.open("rb") as file:
            size = file.seek(0, 2)
    except OSError as error:
        raise Rejected(f"Can't read {name}: {error.strerror}") from None
    if not size:
        raise Rejected(f"{name} is empty, and Telegram takes no empty files")
    if size > UPLOAD_LIMIT:
        raise Rejected(f"{name} is larger than the {UPLOAD_LIMIT >> 20} MB that a bot may send on Telegram")
    return FSInputFile(path, name)


def fits_photo(path: Path) -> bool:
    return path.stat().st_size <= _PHOTO_LIMIT


async def download(api: Api, file_id: str, target: Path, limit: int) -> None:
    """Saves a file at `target`. A failure leaves no partial file behind."""
    try:
        file = await api(GetFile(file_id=file_id))
    except Rejected as error:
        raise _too_large(DOWNLOAD_LIMIT) if says(error, "too big") else error from None
    if (file.file_size or 0) > limit:
        raise _too_large(limit)
    try:
        await _save(api, file.file_path or "", target, limit)
    except BaseException as error:
        with suppress(OSError):
            target.unlink()  # noqa: ASYNC240 (a cancelled task should not wait for a thread)
        if isinstance(error, OSError):
            raise Unavailable(f"Can't save the file: {error.strerror}") from None
        raise


async def _save(api: Api, file_path: str, target: Path, limit: int) -> None:
    with await asyncio.to_thread(target.open, "wb") as output:
        async with aclosing(api.read(file_path)) as chunks:
            async for chunk in chunks:
                if output.tell() + len(chunk) > limit:
                    raise _too_large(limit)
                await asyncio.to_thread(output.write, chunk)


def _too_large(limit: int) -> Rejected:
    return Rejected(f"The file is larger than the limit of {limit:,} bytes")
