"""Tries out the parts of an installation that belong to no platform."""

import os
from pathlib import Path

from adapters.diagnosis import Finding
from core.model.client import ModelClient
from core.model.types import Fault, Message, Model, ModelError, Request, ToolSpec
from core.support import http as web
from core.support.clock import Clock
from core.tools.tool import ToolError
from gateway.cli.apparmor import sandbox_fix
from gateway.cli.home import DATABASES
from gateway.cli.platforms import reveal
from gateway.settings import Settings, files

_PING = ToolSpec("ping", "Shows that tools work.", {"type": "object", "properties": {}})
_ASKING = (Message(role="user", text="Call the ping tool now."),)
_NEEDS_TOOLS = "It can chat, but not search, read files or ask questions. Choose a model that calls tools"
_FIXES: dict[Fault, str] = {
    "key": "Give a key that this server accepts",
    "balance": "Top up the account, or give another key",
    "unknown_model": "Choose a model that the server has; `sidegate setup` lists them",
    "unreachable": "Check that the server runs, and its address, which often ends in /v1",
    "busy": "Try again in a minute",
    "stalled": "Check the server's load, or raise model_timeout",
    "garbled": "Check that the address is that of an OpenAI-compatible API",
}


def model_failure(error: ModelError) -> Finding:
    address = web.address(error.model.url)
    detail = error.detail if address in error.detail else f"{address}: {error.detail}"
    fix = _FIXES.get(error.fault, "Check the model's name and options")
    return Finding(f"Model {error.model.id}".strip(), "failed", detail, fix)


async def model(settings: Settings, model: Model) -> list[Finding]:
    subject, address = f"Model {model.id}", web.address(model.url)
    async with web.client(reveal(settings.proxy)) as http:
        client = ModelClient(http, Clock(), patience=settings.model_timeout)
        try:
            reply = await client.complete(Request(model, "You are being tested.", _ASKING, [_PING]))
        except ModelError as error:
            if error.fault == "no_tools":
                return [Finding(subject, "warning", f"{address} takes no tools for it", _NEEDS_TOOLS)]
            return [model_failure(error)]
    if not any(call.name == _PING.name for call in reply.calls):
        return [Finding(subject, "warning", f"answers at {address}, but called no tool", _NEEDS_TOOLS)]
    return [Finding(subject, "ok", f"answers at {address}, and calls tools")]


async def search(settings: Settings) -> list[Finding]:
    from gateway.app.backends import search_for

    fix = "Check searxng_url, brave_key or tavily_key"
    async with web.client(reveal(settings.proxy)) as http:
        try:
            hits = await search_for(settings, http)("weather")
        except ToolError as error:
            return [Finding("Search", "failed", str(error), fix)]
    if not hits:
        return [Finding("Search", "warning", "found nothing for a common word", fix)]
    return [Finding("Search", "ok", "finds results")]


async def sandbox(settings: Settings) -> list[Finding]:
    from core.shell.sandbox import Sandbox

    if not settings.sandbox:
        fix = "Set sandbox to true, or approve each command"
        return [Finding("Sandbox", "warning", "is turned off", fix)]
    hidden = [*files(), settings.data_dir]
    if problem := await Sandbox(enabled=True, readable=settings.sandbox_paths, hidden=hidden).problem():
        return [Finding("Sandbox", "failed", problem, sandbox_fix(problem))]
    return [Finding("Sandbox", "ok", "bubblewrap runs commands")]


async def mcp_server(settings: Settings, name: str) -> list[Finding]:
    from core.tools.mcp import McpError, probe
    from gateway.app.backends import mcp_servers

    server = next(server for server in mcp_servers(settings) if server.name == name)
    subject, tried = f"MCP server {name}", web.address(server.url) if server.url else server.command
    try:
        return [Finding(subject, "ok", f"{tried} lists {(await probe(server)).listed} tools")]
    except McpError as error:
        return [Finding(subject, "failed", f"{tried}: {error}", f"Correct or disable mcp_servers.{name}")]


def data(folder: Path) -> list[Finding]:
    """Creates and changes nothing."""
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        detail = f"{nearest} is not a folder that this user can write in"
        return [Finding("Data", "failed", detail, "Set data_dir to a folder that this user owns")]
    found = [_database(folder / name) for name in DATABASES if (folder / name).exists()]
    return found or [Finding("Data", "ok", f"the first start will make a database in {folder}")]


def _database(path: Path) -> Finding:
    from core.store import archive
    from core.store.errors import StoreError

    if not os.access(path, os.R_OK | os.W_OK):
        return Finding("Database", "failed", f"this user can't write to {path}", "Run sidegate as its owner")
    try:
        archive.check(path)
    except StoreError as error:
        return Finding("Database", "failed", str(error))  # its text holds the fix
    return Finding("Database", "ok", f"{path} is sound")
