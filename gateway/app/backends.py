"""The search service and the MCP servers that the settings choose."""

import httpx

from core.tools.mcp import McpServer
from core.web import search
from gateway.settings import Settings
from gateway.settings.providers import DEEPSEEK, same_server


def search_for(settings: Settings, http: httpx.AsyncClient) -> search.Search:
    if settings.searxng_url:
        return search.searxng(http, settings.searxng_url)
    if settings.brave_key:
        return search.brave(http, settings.brave_key.get_secret_value())
    if settings.tavily_key:
        return search.tavily(http, settings.tavily_key.get_secret_value())
    if settings.model_key and same_server(settings.model_url, DEEPSEEK.url):
        return search.deepseek(http, settings.model_url, settings.model_key.get_secret_value())
    return search.keyless(settings.proxy.get_secret_value() if settings.proxy else None)


def mcp_servers(settings: Settings) -> list[McpServer]:
    return [
        McpServer(
            name,
            command=entry.command,
            args=entry.args,
            env={key: value.get_secret_value() for key, value in entry.env.items()},
            cwd=entry.cwd,
            url=entry.url,
            headers={key: value.get_secret_value() for key, value in entry.headers.items()},
            read_only=entry.read_only if isinstance(entry.read_only, bool) else tuple(entry.read_only),
        )
        for name, entry in settings.mcp_servers.items()
    ]
