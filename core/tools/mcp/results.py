"""Turns what an MCP tool returns into what a model takes."""

import base64
import json
from typing import TYPE_CHECKING

from core.files import images
from core.model.types import Image
from core.tools.tool import Output, ToolError

if TYPE_CHECKING:
    from mcp import types

_IMAGES = 8


def output_of(result: "types.CallToolResult", vision: bool) -> Output:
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
            case types.ImageContent() if vision and len(pictures) < _IMAGES:
                try:
                    pictures.append(images.load(base64.b64decode(block.data)))
                except (ToolError, ValueError) as error:
                    texts.append(f"[An image was left out. {error}]")
            case _:
                texts.append(f"[Left out, since this model can't take it: {block.type}]")
    if not texts and result.structured_content is not None:
        texts.append(json.dumps(result.structured_content, ensure_ascii=False))
    return Output("\n".join(texts) or "[The tool returned no text.]", tuple(pictures))
