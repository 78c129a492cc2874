"""Tries out the parts of an installation that belong to no platform."""

import os
import shutil
from pathlib import Path

from adapters.diagnosis import Finding
from adapters.values import reveal
from core.model.types import ToolSpec
from core.support import http as web
from core.tools.tool import ToolError
from gateway.cli.home import DATABASES
from gateway.settings import Settings


async def search(settings: Settings) -> list[Finding]:
    from gateway.parts.backends import search_for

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
    from gateway.cli.sandbox_checks import check_sandbox

    return [*await check_sandbox(settings), *_ripgrep()]


def _ripgrep() -> list[Finding]:
    from core.host.files.search import INSTALL_RIPGREP
    from core.workspace import routes

    if routes.own_ripgrep() or shutil.which("rg"):
        return []
    return [
        Finding("ripgrep", "warning", "is not installed, so the agent can't search files", INSTALL_RIPGREP)
    ]


async def mcp_server(settings: Settings, name: str, offered: dict[str, list[ToolSpec]]) -> list[Finding]:
    """Checks an MCP server, and adds its tools to `offered`, so that the models can be tried with them."""
    from core.tools.mcp import McpError, probe
    from gateway.parts.backends import mcp_servers

    server = next(server for server in mcp_servers(settings) if server.name == name)
    subject, tried = f"MCP server {name}", web.address(server.url) if server.url else server.command
    try:
        found = await probe(server)
    except McpError as error:
        return [Finding(subject, "failed", f"{tried}: {error}", f"Correct or disable mcp_servers.{name}")]
    offered[name] = list(found.specs.values())
    kept = f", and the agent gets {len(found.specs)}" if len(found.specs) < found.listed else ""
    fix = f"Choose its tools with `tools` or `exclude_tools` under mcp_servers.{name}"
    warnings = [Finding(subject, "warning", note, fix) for note in found.notes]
    return [Finding(subject, "ok", f"{tried} lists {found.listed} tools{kept}"), *warnings]


def data(folder: Path) -> list[Finding]:
    """Checks the data folder and its databases, without creating or changing anything."""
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
        return Finding("Database", "failed", str(error))  # Its text holds the fix.
    return Finding("Database", "ok", f"{path} is sound")
