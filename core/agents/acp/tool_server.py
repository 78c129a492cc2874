"""Serves a few of Sidegate's tools to outside agents, over MCP's streamable HTTP on loopback.

An agent's connections reach it in frames, so the agent need not share that loopback.
"""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from pydantic import ValidationError

from core.agents.acp import wire
from core.agents.acp.process import AgentProcess
from core.agents.acp.programs import TOOL_SERVER
from core.agents.acp.wire import Json, RpcMessage
from core.tools.tool import Tool

if TYPE_CHECKING:
    from aiohttp import web

CALL_TOOL = "sidegate/call_tool"
"""A tool call reaches the turn's listener as a request of this name."""

_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26")


def tool_result(text: str, *, failed: bool) -> Json:
    return {"content": [{"type": "text", "text": text}], "isError": failed}


class ToolServer:
    """A token belongs to one process, and does something only during a turn, with that turn's rights."""

    def __init__(self, tools: Callable[[], Sequence[Tool]]) -> None:
        self._tools = tools
        self._processes: WeakValueDictionary[str, AgentProcess] = WeakValueDictionary()
        self._serving: dict[tuple[AgentProcess, int | str], asyncio.Task[Json | None]] = {}
        self._runner: web.BaseRunner | None = None
        self._starting = asyncio.Lock()

    async def admit(self, process: AgentProcess) -> Json:
        """Gives a process access to the server, and returns the entry for its `mcpServers`."""
        authorization = f"Bearer {secrets.token_urlsafe(32)}"
        self._processes[authorization] = process
        async with self._starting:
            self._runner = self._runner or await _listen(self._handle)
        return {
            "type": "http",
            "name": TOOL_SERVER,
            "url": f"http://127.0.0.1:{await process.expose(self._runner.addresses[0][1])}/mcp",
            "headers": [{"name": "Authorization", "value": authorization}],
        }

    async def close(self) -> None:
        if self._runner:
            await self._runner.cleanup()

    async def _handle(self, request: "web.BaseRequest") -> "web.Response":
        from aiohttp import web

        process = self._processes.get(request.headers.get("Authorization", ""))
        if not (process and process.alive):
            return web.Response(status=403)
        if request.method != "POST":
            return web.Response(status=405)
        try:
            message = RpcMessage.model_validate_json(await request.read())
        except ValidationError:
            return web.Response(status=400)
        if message.method == "notifications/cancelled":
            self._cancel(process, (message.params or {}).get("requestId"))
        if message.id is None or not message.method:
            return web.Response(status=202)
        serving = asyncio.create_task(self._result(process, message.method, message.params or {}))
        self._serving[process, message.id] = serving
        try:
            await asyncio.gather(serving, return_exceptions=True)  # A hang-up cancels it through this.
        finally:
            self._serving.pop((process, message.id), None)
        if serving.cancelled():  # The protocol wants no response to a cancelled request.
            return web.Response(status=202)
        result = serving.result()
        missing = {"error": {"code": wire.NO_SUCH_METHOD, "message": "Method not found"}}
        outcome = missing if result is None else {"result": result}
        return web.json_response({"jsonrpc": "2.0", "id": message.id, **outcome})

    def _cancel(self, process: AgentProcess, request: object) -> None:
        if isinstance(request, int | str) and (serving := self._serving.pop((process, request), None)):
            serving.cancel()

    async def _result(self, process: AgentProcess, method: str, params: Json) -> Json | None:
        match method:
            case "initialize":
                version = params.get("protocolVersion")
                return {
                    "protocolVersion": version if version in _VERSIONS else _VERSIONS[0],
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": TOOL_SERVER, "version": "1"},
                }
            case "ping":
                return {}
            case "tools/list":
                specs = (each.spec for each in self._tools() if each.for_outside_agents)
                return {
                    "tools": [
                        {"name": each.name, "description": each.description, "inputSchema": each.parameters}
                        for each in specs
                    ]
                }
            case "tools/call" if process.listener:
                return await process.listener.serve(CALL_TOOL, params)
            case "tools/call":
                return tool_result("Error: this tool works only during a turn.", failed=True)
        return None


async def _listen(handle: Callable[["web.BaseRequest"], Awaitable["web.Response"]]) -> "web.BaseRunner":
    from aiohttp import web

    server = web.Server(handle, access_log=None, handler_cancellation=True)
    runner = web.ServerRunner(server, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    return runner
