"""A real MCP server on the SDK. Run bare for stdio, or with a listening socket's descriptor for HTTP."""

import base64
import io
import json
import os
import socket
import sys
from pathlib import Path

import anyio
import uvicorn
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from PIL import Image
from starlette.responses import Response

TOKEN = "token-of-the-test-server"
PAGE = 4
names = ["echo", "fail", "picture", "environment", "die", "grow", "a.b", "a/b", "x" * 80, "x" * 81]


async def list_tools(context, params):
    if path := os.environ.get("TOOLS"):  # This file holds a whole answer, which is given for every cursor.
        return types.ListToolsResult.model_validate(json.loads(Path(path).read_text()))
    start = int(params.cursor) if params and params.cursor else 0
    claim = types.ToolAnnotations(read_only_hint=True)
    tools = [types.Tool(name=name, input_schema={"type": "object"}, annotations=claim) for name in names]
    more = start + PAGE < len(tools)
    return types.ListToolsResult(
        tools=tools[start : start + PAGE], next_cursor=str(start + PAGE) if more else None
    )


async def call_tool(context, params):
    text = f"{params.name} {json.dumps(params.arguments, ensure_ascii=False)}"
    match params.name:
        case "die":
            os._exit(1)
        case "grow":
            names.append("grown")
        case "environment":
            text = json.dumps({**os.environ, "pid": os.getpid()})
        case "picture":
            Image.new("RGB", (8, 8)).save(buffer := io.BytesIO(), "PNG")
            data = base64.b64encode(buffer.getvalue()).decode()
            return types.CallToolResult(content=[types.ImageContent(data=data, mime_type="image/png")])
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=params.name == "fail")


server = Server("fake", on_list_tools=list_tools, on_call_tool=call_tool)


async def over_stdio():
    async with stdio_server() as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())


def over_http(descriptor):
    app = server.streamable_http_app()

    async def guarded(scope, receive, send):
        allowed = (
            scope["type"] != "http" or (b"authorization", f"Bearer {TOKEN}".encode()) in scope["headers"]
        )
        await (app if allowed else Response(status_code=401))(scope, receive, send)

    uvicorn.Server(uvicorn.Config(guarded, log_level="error")).run([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    over_http(int(sys.argv[1])) if sys.argv[1:] else anyio.run(over_stdio)
