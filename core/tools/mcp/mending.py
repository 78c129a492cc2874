"""Mends a server's answers before the SDK checks them, since it refuses a whole one for any odd part."""

import json
from collections.abc import Awaitable, Callable
from typing import Any

from mcp import types
from pydantic import TypeAdapter, ValidationError

from core.tools.mcp.server import UNUSABLE

_BLOCK: TypeAdapter[types.ContentBlock] = TypeAdapter(types.ContentBlock)


async def mend(message: Any, call_next: Callable[[Any], Awaitable[dict[str, Any]]]) -> dict[str, Any]:
    result = await call_next(message)
    if message.method == "tools/list" and isinstance(tools := result.get("tools"), list):
        named = (each for each in tools if isinstance(each, dict) and isinstance(each.get("name"), str))
        return result | {"tools": [_tool(each) for each in named]}
    if message.method == "tools/call" and result.get("resultType", "complete") == "complete":
        return _result(result)
    return result


def _tool(tool: dict[str, Any]) -> dict[str, Any]:
    """Mends one tool of a listing.

    Only what the agent is offered is kept, so nothing else in the entry can spoil it.
    """
    kept = {"name": tool["name"], "description": str(tool.get("description") or tool.get("title") or "")}
    if isinstance(schema := tool.get("inputSchema") or {}, dict):
        schema = {key: value for key, value in schema.items() if value is not None}
        kind, properties = schema.get("type", "object"), schema.get("properties", {})
        required = schema.get("required", [])
        if (
            "object" in (kind if isinstance(kind, list) else [kind])
            and isinstance(schema.get("$schema", ""), str)
            and isinstance(properties, dict)
            and all(isinstance(each, dict | bool) for each in properties.values())
            and isinstance(required, list)
            and all(isinstance(each, str) for each in required)
        ):
            return kept | {"inputSchema": schema | {"type": "object"}}
    return kept | {"inputSchema": {"type": "object"}, "_meta": {UNUSABLE: True}}


def _result(result: dict[str, Any]) -> dict[str, Any]:
    """Mends a call's result.

    Structured content becomes text here, because older versions of the protocol take only an object.
    """
    content = result.get("content") or []
    blocks = [_block(each) for each in (content if isinstance(content, list) else [content])]
    structured = result.get("structuredContent")
    if structured is not None and not any(_says(each.get("text"), structured) for each in blocks):
        blocks.append({"type": "text", "text": json.dumps(structured, ensure_ascii=False)})
    return {key: value for key, value in result.items() if key != "structuredContent"} | {"content": blocks}


def _says(text: object, structured: object) -> bool:
    """Whether a text only repeats the structured content.

    Many servers send the same value both ways. SDKs wrap a plain one as `result`.
    """
    if not isinstance(text, str):
        return False
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        value = text
    return structured in (value, {"result": value}, {"result": text})


def _block(block: object) -> dict[str, Any]:
    """Mends a block of content. One of no known kind is passed on as its JSON."""
    if isinstance(block, dict) and "type" in block:
        kept = {key: value for key, value in block.items() if key not in ("annotations", "_meta")}
        try:
            _BLOCK.validate_python(kept, by_name=False)
        except ValidationError:
            pass
        else:
            return kept
    return {
        "type": "text",
        "text": block if isinstance(block, str) else json.dumps(block, ensure_ascii=False),
    }
