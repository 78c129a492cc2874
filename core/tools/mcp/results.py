"""Turns what an MCP tool returns into what a model takes."""

import asyncio
import base64
import json
from typing import TYPE_CHECKING

from core.files.received import picture_of
from core.model.types import Image
from core.tools.tool import Context, Output, ToolError
from core.workers.pool import Workers

if TYPE_CHECKING:
    from mcp import types

_IMAGES = 8


async def output_of(result: "types.CallToolResult", context: Context, workers: Workers) -> Output:
    from mcp import types

    texts: list[str] = []
    pictures: list[Image] = []
    for block in result.content:
        match block:
            case types.TextContent(text=text):
                texts.append(text)
            case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
                texts.append(text)
            case types.ResourceLink():
                texts.append(f"{block.name}: {block.uri}")
            case types.ImageContent() if context.model.vision and len(pictures) < _IMAGES:
                try:
                    data = await asyncio.to_thread(base64.b64decode, block.data)
                    pictures.append((await picture_of(workers, context.account, data)).image)
                except (ToolError, ValueError) as error:
                    texts.append(f"[An image was left out. {error}]")
            case _:
                texts.append(f"[Left out, since this model can't take it: {block.type}]")
    if not texts and result.structured_content is not None:
        texts.append(json.dumps(result.structured_content, ensure_ascii=False))
    return Output("\n".join(texts) or "[The tool returned no text.]", tuple(pictures))
