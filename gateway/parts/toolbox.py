"""Builds the agent's tools from the settings."""

import logging
from collections.abc import Sequence

import httpx

from core.engine.engine import Engine
from core.engine.fetching import FetchGuard
from core.support.secrets import Redactor
from core.tools.agents import agent_tools
from core.tools.files import file_tools
from core.tools.goals import goal_tools
from core.tools.search import search_tools
from core.tools.shell import shell_tools
from core.tools.skill import skill_tool
from core.tools.tool import Tool
from core.tools.web import web_tools
from core.workers.pool import Workers
from gateway.parts.backends import search_for
from gateway.settings import Settings

log = logging.getLogger(__name__)


def builtin_tools(
    settings: Settings,
    engine: Engine,
    workers: Workers,
    http: httpx.AsyncClient,
    redact: Redactor,
) -> list[Tool]:
    """Returns the tools that belong to no room.

    Their order is always the same, which providers' caches depend on.
    """
    return [
        *file_tools(workers, redact),
        *search_tools(),
        *web_tools(
            lambda query: search_for(settings, http)(query),
            settings.fetch_hosts,
            workers,
            FetchGuard(engine.store, engine.questions),
            fake_ip=settings.fetch_fake_ip,
        ),
        skill_tool(settings.skills_dir, workers, engine.store),
        *shell_tools(engine, sandboxed=settings.sandbox),
        *goal_tools(engine),
        *agent_tools(engine, workers),
    ]


def warn_of_unknown(settings: Settings, own: Sequence[Tool]) -> None:
    for setting, names in (("temp_tools", settings.temp_tools), ("user_tools", settings.user_tools or ())):
        for name in sorted(set(names) - {tool.name for tool in own}):
            if not (settings.mcp_servers and name.startswith("mcp_")):
                log.warning("SIDEGATE_%s names %s, which is no tool. It is ignored", setting.upper(), name)
