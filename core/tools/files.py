"""The tools that read and change one file."""

import asyncio
import re
import time
from bisect import bisect_left
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import TypeVar
from weakref import WeakValueDictionary

from pydantic import BaseModel, Field

from core.files import images, pdf
from core.files.lines import is_binary, lines
from core.files.workspace import load, open_inside, resolve, store
from core.tools.tool import Context, Output, Tool, ToolError, tool

_PAGE_CHARACTERS = 45_000
_LINE_BYTES = 10_000
_SEEK_SECONDS = 30
_EDIT_BYTES = 10_000_000
_DECODE_BYTES = 50_000_000


class File(BaseModel):
    file_path: str


class Read(File):
    offset: int | None = Field(None, ge=0, description="First line, from 1")
    limit: int | None = Field(None, ge=1)


class Write(File):
    content: str


class Edit(File):
    old_string: str
    new_string: str
    replace_all: bool | None = None


F = TypeVar("F", bound=File)


def file_tools() -> list[Tool]:
    locks: WeakValueDictionary[Path, asyncio.Lock] = WeakValueDictionary()

    def in_order(
        work: Callable[[F, Context], str | Output],
    ) -> Callable[[F, Context], Awaitable[str | Output]]:
        """Run off the loop, after the earlier calls on the same file."""

        async def run(arguments: F, context: Context) -> str | Output:
            async with locks.setdefault(resolve(context.workspace, arguments.file_path), asyncio.Lock()):
                thread = asyncio.ensure_future(asyncio.to_thread(work, arguments, context))
                try:
                    return await asyncio.shield(thread)
                except asyncio.CancelledError:
                    if isinstance(arguments, Write | Edit):  # or it could land on top of a later change
                        await asyncio.gather(thread, return_exceptions=True)
                    thread.cancel()
                    raise

        return run

    return [
        tool("read", "Read a text file or PDF as numbered lines.", Read, in_order(_read), read_only=True),
        tool("write", "Create or replace a file.", Write, in_order(_write)),
        tool("edit", "Replace exact text, which must be unique unless replace_all.", Edit, in_order(_edit)),
        tool("read_image", "Look at an image file.", File, in_order(_read_image), read_only=True),
    ]


def _read(arguments: Read, context: Context) -> str:
    path = arguments.file_path
    with open_inside(context.workspace, path, "rb") as file:
        if file.read(5) == b"%PDF-":
            pages = pdf.pages(load(context.workspace, path, _DECODE_BYTES))
            return _numbered((row for page in pages for row in _rows(page)), arguments)
        file.seek(0)
        if is_binary(file):
            raise ToolError(f"{path} is binary, not UTF-8 text. Use read_image for a picture, else bash.")
        try:
            return _numbered(lines(file, _LINE_BYTES, time.monotonic() + _SEEK_SECONDS), arguments)
        except TimeoutError:
            raise ToolError(f"{path} is too large to read that far. Use tail or sed in bash.") from None


def _rows(page: str) -> list[str]:
    """A PDF's long lines are wrapped, since no other tool could show the rest."""
    return re.findall(f".{{1,{_LINE_BYTES}}}", page)


def _numbered(source: Iterable[str], arguments: Read) -> str:
    first = arguments.offset or 1
    shown: list[str] = []
    size = number = 0
    for number, line in enumerate(source, 1):
        if number < first:
            continue
        row = f"{number}\t{line}"
        size += len(row) + 1
        if size > _PAGE_CHARACTERS or len(shown) == arguments.limit:
            shown.append(f"[More follows: read on with offset={number}.]")
            break
        shown.append(row)
    if number and not shown:
        raise ToolError(f"{arguments.file_path} ends at line {number}. Use a smaller offset.")
    return "\n".join(shown) or "[The file is empty.]"


def _write(arguments: Write, context: Context) -> str:
    data = arguments.content.encode(errors="replace")
    store(context.workspace, arguments.file_path, data)
    return f"Wrote {len(data):,} bytes to {arguments.file_path}."


def _edit(arguments: Edit, context: Context) -> str:
    path = arguments.file_path
    old = _flat(arguments.old_string.encode(errors="replace"))
    new = _flat(arguments.new_string.encode(errors="replace"))
    if not old:
        raise ToolError("old_string is empty. Give the text to replace, or use write.")
    if old == new:
        raise ToolError("old_string and new_string are the same, so nothing would change.")
    data = load(context.workspace, path, _EDIT_BYTES)
    count = _flat(data).count(old)
    if not count:
        raise ToolError(f"old_string is not in {path}. Read the file and copy it exactly, spaces included.")
    if count > 1 and not arguments.replace_all:
        raise ToolError(f"old_string occurs {count} times in {path}. Add context, or set replace_all.")
    if len(data) + count * (len(new) - len(old)) > _EDIT_BYTES:
        raise ToolError(f"That would take {path} over {_EDIT_BYTES:,} bytes. Use bash.")
    store(context.workspace, path, _replace(data, old, new))
    return f"Replaced {count} {'occurrence' if count == 1 else 'occurrences'} in {path}."


def _flat(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n")


def _replace(data: bytes, old: bytes, new: bytes) -> bytes:
    """Match whatever the line ends are, since `read` doesn't show them, and touch no other byte."""
    flat = _flat(data)
    returns = [found.start() - index for index, found in enumerate(re.finditer(b"\r\n", data))]
    mostly_crlf = 2 * len(returns) > flat.count(b"\n")
    new_crlf = new.replace(b"\n", b"\r\n")
    result = bytearray()
    done = 0
    for found in re.finditer(re.escape(old), flat):
        start, end = (position + bisect_left(returns, position) for position in found.span())
        crlf = b"\r\n" in data[start:end] if b"\n" in old else mostly_crlf
        result += data[done:start] + (new_crlf if crlf else new)
        done = end
    return bytes(result + data[done:])


def _read_image(arguments: File, context: Context) -> Output:
    if not context.model.vision:
        raise ToolError(f"{context.model.name} can't see images. The user can pick another with /model.")
    image = images.load(load(context.workspace, arguments.file_path, _DECODE_BYTES))
    return Output(f"The image {arguments.file_path}.", (image,))
