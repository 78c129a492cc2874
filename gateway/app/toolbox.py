"""Builds the agent's tools from the settings."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import httpx

from core.shell.sandbox import Sandbox
from core.tools.agents import agent_tools
from core.tools.ask import ask_tool
from core.tools.files import file_tools
from core.tools.goals import goal_tools
from core.tools.search import search_tools
from core.tools.shell import shell_tools
from core.tools.skill import skill_tool
from core.tools.tool import Tool
from core.tools.web import web_tools
from gateway.app.backends import search_for
from gateway.features.sending import send_file_tool
from gateway.services import Services

log = logging.getLogger(__name__)


def tools(app: Services, http: httpx.AsyncClient, hidden: Sequence[Path]) -> Callable[[], Sequence[Tool]]:
    """Always in the same order, which providers' caches depend on."""
    settings = app.settings
    readable = [*settings.sandbox_paths, *filter(None, [settings.skills_dir])]
    sandbox = Sandbox(enabled=settings.sandbox, readable=readable, hidden=[settings.data_dir, *hidden])
    own = [
        *file_tools(),
        *search_tools(),
        *web_tools(search_for(settings, http), settings.fetch_hosts),
        skill_tool(settings.skills_dir),
        *shell_tools(app.engine, sandbox),
        *goal_tools(app.engine),
        *agent_tools(app.engine),
        ask_tool(app.engine),
        send_file_tool(app),
    ]
    for setting, names in (("temp_tools", settings.temp_tools), ("user_tools", settings.user_tools or ())):
        for name in sorted(set(names) - {tool.name for tool in own}):
            if not (settings.mcp_servers and name.startswith("mcp_")):
                log.warning("SIDEGATE_%s names %s, which is no tool. It is ignored", setting.upper(), name)
    return lambda: [*own, *app.mcp.tools()]
