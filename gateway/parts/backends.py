"""The search service and the MCP servers that the settings choose."""

import os
from functools import partial

import httpx
from dotenv import dotenv_values

from core.model.servers import is_local
from core.support.errors import ToolError
from core.support.http import proxy_for
from core.tools.mcp import McpServer, filled_in
from core.web import search
from gateway.settings import Settings, sources
from gateway.settings.providers import DEEPSEEK, same_server

_ANY_SEARCH_ENGINE = httpx.URL("https://search.invalid")


def search_for(settings: Settings, http: httpx.AsyncClient) -> search.Search:
    if settings.searxng_url:
        return search.searxng(http, settings.searxng_url)
    if settings.brave_key:
        return search.brave(http, settings.brave_key.get_secret_value())
    if settings.tavily_key:
        return search.tavily(http, settings.tavily_key.get_secret_value())
    if settings.model_key and same_server(settings.model_url, DEEPSEEK.url):
        return search.deepseek(http, settings.model_url, settings.model_key.get_secret_value())
    return partial(_search_keyless, _proxy(settings))


async def _search_keyless(chosen: str | None, query: str) -> list[search.Hit]:
    """Searches with ddgs, through the right proxy.

    ddgs has its own HTTP client, which would not understand every spelling in the environment.
    """
    try:
        proxy = proxy_for(chosen, _ANY_SEARCH_ENGINE)
    except httpx.ProxyError as error:
        raise ToolError(f"Search failed: {error}.") from None
    # That client leaves names to the proxy, as ours do, only if the scheme is socks5h.
    return await search.keyless(proxy and proxy.replace("socks5://", "socks5h://", 1))(query)


def _proxy(settings: Settings) -> str | None:
    return settings.proxy.get_secret_value() if settings.proxy else None


def mcp_servers(settings: Settings) -> list[McpServer]:
    servers = [
        McpServer(
            name,
            command=entry.command,
            args=entry.args,
            env={key: value.get_secret_value() for key, value in entry.env.items()},
            cwd=entry.cwd,
            url=entry.url,
            headers={key: value.get_secret_value() for key, value in entry.headers.items()},
            read_only=entry.read_only if isinstance(entry.read_only, bool) else tuple(entry.read_only),
            tools=None if entry.tools is None else tuple(entry.tools),
            exclude_tools=tuple(entry.exclude_tools),
            proxy=None if is_local(entry.url or "") else _proxy(settings),
            logins=settings.data_dir / "mcp-logins",
        )
        for name, entry in settings.mcp_servers.items()
    ]
    variables = _variables() if servers else {}
    return [filled_in(each, variables) for each in servers]


def _variables() -> dict[str, str]:
    """Returns the variables of the environment and `.env`. The environment wins, as it does for settings."""
    saved = dotenv_values(sources.files()[0], encoding="utf-8-sig", interpolate=False)
    return {name: value for name, value in saved.items() if value} | dict(os.environ)
