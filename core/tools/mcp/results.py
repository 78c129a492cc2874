"""Turns what an MCP tool returns into what a model takes."""

import asyncio
import base64
import mimetypes
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import TYPE_CHECKING
from urllib.parse import unquote

from core.files.received import picture_of
from core.host.files import uploads
from core.model.types import Image
from core.tools.tool import Context, Output, ToolError
from core.workers.pool import Workers
from core.workspace.transfer import whereabouts

if TYPE_CHECKING:
    from mcp import types

_IMAGES = 8
_TEXT_TYPES = ("json", "xml", "yaml")


@dataclass(frozen=True, slots=True)
class Binary:
    """A picture, a recording or a resource's bytes."""

    media_type: str
    data: bytes = field(repr=False)
    uri: str = ""


async def output_of(result: "types.CallToolResult", context: Context, workers: Workers) -> Output:
    texts: list[str] = []
    pictures: list[Image] = []
    for part in await asyncio.to_thread(parts_of, result):
        if isinstance(part, str):
            texts.append(part)
            continue
        texts.append(await _keep(part, context))
        if part.media_type.startswith("image/") and context.model.vision:
            if len(pictures) == _IMAGES:
                texts.append(f"[It is not shown, since one result can show {_IMAGES} pictures.]")
                continue
            try:
                pictures.append((await picture_of(workers, context.account, part.data)).image)
            except ToolError as error:
                texts.append(f"[It is not shown. {error}]")
    return Output("\n".join(texts) or "[The tool returned no text.]", tuple(pictures))


def parts_of(result: "types.CallToolResult") -> list[str | Binary]:
    """Returns a result's texts and files.

    Structured content is among the text blocks, where `mending` put it.
    """
    return [_part(block) for block in result.content]


def _part(block: "types.ContentBlock") -> str | Binary:
    from mcp import types

    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.ResourceLink):
        about = (block.title, block.description, block.mime_type, block.size and f"{block.size:,} bytes")
        details = "; ".join(each for each in about if each)
        return f"{block.name}: {block.uri}" + (f" ({details})" if details else "")
    if not isinstance(block, types.EmbeddedResource):
        return _decoded(block.data, block.mime_type)
    if isinstance(resource := block.resource, types.TextResourceContents):
        return f"[{resource.uri}]\n{resource.text}"
    return _decoded(resource.blob, resource.mime_type or "application/octet-stream", str(resource.uri))


def _decoded(encoded: str, media_type: str, uri: str = "") -> str | Binary:
    media_type = media_type.partition(";")[0].strip().lower()
    try:  # Some servers send a whole `data:` address.
        data = base64.b64decode(encoded.rpartition(",")[2])
    except ValueError:
        return f"[Left out: {uri or media_type}. It is not valid base64.]"
    if media_type.startswith("text/") or media_type.replace("+", "/").rpartition("/")[2] in _TEXT_TYPES:
        try:
            return f"[{uri or media_type}]\n{data.decode()}"
        except UnicodeDecodeError:
            pass
    return Binary(media_type, data, uri)


async def _keep(part: Binary, context: Context) -> str:
    """Puts it among the conversation's files, and says where."""
    what = ", ".join(filter(None, (part.uri, part.media_type, f"{len(part.data):,} bytes")))
    name = PurePosixPath(unquote(part.uri.partition("?")[0])).name or "result"
    if not PurePosixPath(name).suffix:
        name += mimetypes.guess_extension(part.media_type, strict=False) or ""
    try:
        kept = await context.workspace.call(uploads.keep, name, part.data)
        return (
            f"[The result holds a file ({what}), which is now {await whereabouts(context.workspace, kept)}]"
        )
    except ToolError as error:
        return f"[Left out: {what}. {error}]"
