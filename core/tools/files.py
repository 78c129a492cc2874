"""The tools that read and change one file."""

import asyncio
from pathlib import Path
from weakref import WeakValueDictionary

from pydantic import BaseModel, Field

from core.files import documents, images
from core.files.paths import relative
from core.host.files import access, editing, text
from core.support.secrets import MASK, Redactor
from core.tools.tool import Context, Output, Tool, ToolError, tool
from core.workers.pool import Workers


class File(BaseModel):
    file_path: str


class Read(File):
    offset: int | None = Field(None, ge=0, description="First line, from 1")
    limit: int | None = Field(None, ge=0)
    column: int | None = Field(None, ge=0, description="To go on in a cut line")
    encoding: str | None = Field(None, max_length=40, description="If not UTF-8")


class Write(File):
    content: str
    encoding: str | None = None


class Edit(File):
    old_string: str
    new_string: str
    replace_all: bool | None = None
    encoding: str | None = None


def file_tools(workers: Workers, redact: Redactor) -> list[Tool]:
    files = _FileTools(workers, redact)
    return [
        tool("read", "Read a text, PDF or office file as numbered lines.", Read, files.read, read_only=True),
        tool("write", "Create or replace a whole file.", Write, files.write),
        tool("edit", "Replace exact text, which must be unique unless replace_all.", Edit, files.edit),
        tool("read_image", "Look at an image file.", File, files.read_image, read_only=True),
    ]


class _FileTools:
    def __init__(self, workers: Workers, redact: Redactor) -> None:
        self._workers, self._redact = workers, redact
        self._locks: WeakValueDictionary[tuple[str, Path], asyncio.Lock] = WeakValueDictionary()

    async def read(self, call: Read, context: Context) -> str:
        place = _name(call, context), call.offset or 1, call.column or 1, call.limit or None
        async with self._in_order(call, context):
            found = await context.workspace.call(text.page, *place, call.encoding)
        if isinstance(found, bytes):
            return await self._workers.run(context.account, documents.page, found, *place)
        return found

    async def write(self, call: Write, context: Context) -> str:
        name = _name(call, context)
        async with self._in_order(call, context):
            if MASK in call.content:
                before = await context.workspace.call(editing.replaced_text, name, call.encoding)
                if await asyncio.to_thread(self._loses_secret, before, call.content):
                    raise ToolError(
                        f"{name} holds a secret, which you were shown as {MASK}, and which this would "
                        "destroy. Nothing was changed. Use edit, which changes only what you name."
                    )
            return await context.workspace.call(editing.write, name, call.content, call.encoding)

    async def edit(self, call: Edit, context: Context) -> str:
        change = (call.old_string, call.new_string, bool(call.replace_all), call.encoding)
        async with self._in_order(call, context):
            return await context.workspace.call(editing.edit, _name(call, context), *change)

    async def read_image(self, call: File, context: Context) -> Output:
        if not context.model.vision:
            raise ToolError(f"{context.model.name} can't see images. The user can pick another with /model.")
        async with self._in_order(call, context):
            data = await context.workspace.call(access.fetch, _name(call, context), images.FILE_BYTES)
        picture = await self._workers.run(context.account, images.prepare, data)
        part = f" Only one of its {picture.frames} frames or pages is shown." if picture.frames > 1 else ""
        return Output(f"The image {_name(call, context)}.{part}", (picture.image,))

    def _loses_secret(self, before: str, after: str) -> bool:
        had, has = (self._redact(each).count(MASK) - each.count(MASK) for each in (before, after))
        return has < had

    def _in_order(self, call: File, context: Context) -> asyncio.Lock:
        """Returns the lock that keeps this person's calls on a file in order.

        Others' may be far back in line.
        """
        file = context.workspace.path / _name(call, context)
        return self._locks.setdefault((context.account, file), asyncio.Lock())


def _name(call: File, context: Context) -> str:
    return relative(context.workspace.path, call.file_path)
