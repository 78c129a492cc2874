"""The search back ends, behind one signature."""

import asyncio
import html
import json
import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Protocol

import httpx

from core.model.text import valid
from core.support import http as web
from core.support.errors import ToolError

HITS = 8
_SCRAPERS = 16
_MAX_BYTES = 4 * 2**20
_HIGHLIGHT = re.compile(r"</?(?:strong|b|em)>")


@dataclass(frozen=True, slots=True)
class Hit:
    title: str
    url: str
    snippet: str


class Search(Protocol):
    async def __call__(self, query: str, /) -> list[Hit]:
        """Searches the web, or raises a `ToolError` that names the back end, its address and the cause."""


def searxng(http: httpx.AsyncClient, url: str) -> Search:
    endpoint = url.rstrip("/").removesuffix("/search") + "/search"
    api = _Api(http, "SearXNG", endpoint, forbidden="add json to search.formats in its settings.yml")

    async def search(query: str) -> list[Hit]:
        match await api.ask("GET", params={"q": query, "format": "json"}):
            case {"results": [], "unresponsive_engines": [_, *_] as engines}:
                raise api.failed(f"no results, and some of its engines failed: {engines}")
            case answer:
                return api.hits(answer.get("results"), "content")

    return search


def brave(
    http: httpx.AsyncClient, key: str, url: str = "https://api.search.brave.com/res/v1/web/search"
) -> Search:
    api = _Api(http, "Brave", url, key, {"X-Subscription-Token": key.strip(), "Accept": "application/json"})

    async def search(query: str) -> list[Hit]:
        match await api.ask("GET", params={"q": query, "count": HITS}):
            case {"web": {"results": results}}:
                hits = api.hits(results, "description")
                return [Hit(_plain(hit.title), hit.url, _plain(hit.snippet)) for hit in hits]
            case _:  # Brave leaves the section out when nothing matches.
                return []

    return search


def tavily(http: httpx.AsyncClient, key: str, url: str = "https://api.tavily.com/search") -> Search:
    api = _Api(http, "Tavily", url, key, web.bearer(key))

    async def search(query: str) -> list[Hit]:
        answer = await api.ask("POST", json={"query": query, "max_results": HITS})
        return api.hits(answer.get("results"), "content")

    return search


def deepseek(http: httpx.AsyncClient, url: str, key: str) -> Search:
    """Returns a search through DeepSeek's API, where `url` is the model's."""
    endpoint = url.rstrip("/").removesuffix("/v1") + "/v1/tools/search"
    api = _Api(http, "DeepSeek", endpoint, key, web.bearer(key))

    async def search(query: str) -> list[Hit]:
        if len(query) > 128:
            raise api.failed("a query may have 128 characters at most; use a shorter one")
        answer = await api.ask("POST", json={"query": query, "count": HITS, "need_content": False})
        return api.hits(answer.get("results"), "summary", "snippet")

    return search


def keyless(proxy: str | None) -> Search:
    def scrape(query: str) -> list[Hit]:
        from ddgs import DDGS
        from ddgs.exceptions import DDGSException

        try:
            results = DDGS(proxy=proxy).text(query, max_results=HITS)
        except DDGSException as error:  # The library can't tell an empty result from being blocked.
            cause = web.excerpt(str(error), proxy or "").rstrip(".")
            raise ToolError(
                f"Keyless search (ddgs, which scrapes public search engines) failed: {cause}. Try other "
                "words; if it keeps failing, the owner should set up SearXNG or a Brave or Tavily key."
            ) from None
        return _hits(results, "href", ("body",))

    # Slow search engines would otherwise fill the loop's own threads, which every DNS look-up needs.
    threads = ThreadPoolExecutor(_SCRAPERS, "keyless-search")

    async def search(query: str) -> list[Hit]:
        return await asyncio.get_running_loop().run_in_executor(threads, scrape, query)

    return search


@dataclass(frozen=True, slots=True)
class _Api:
    http: httpx.AsyncClient
    name: str
    url: str
    key: str = field(default="", repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    forbidden: str = "check the key"

    async def ask(self, method: str, **request: Any) -> dict[str, Any]:
        try:
            async with self.http.stream(method, self.url, headers=self.headers, **request) as response:
                body = (await web.read(response, _MAX_BYTES)).decode(errors="replace")
        except web.FAILURES as error:
            raise self.failed(web.cause(error)) from None
        status = response.status_code
        if status in (401, 403):
            raise self.failed(f"HTTP {status}; the owner should {self.forbidden}")
        if status == 429:
            raise self.failed("HTTP 429, too many requests; wait, or send fewer queries at once")
        if not response.is_success:
            raise self.failed(f"HTTP {status} {body}")
        try:
            return {**json.loads(body)}
        except (ValueError, TypeError, RecursionError):
            raise self.failed("the answer is not a JSON object; the owner should check the address") from None

    def hits(self, results: object, *snippets: str) -> list[Hit]:
        if not isinstance(results, list):
            raise self.failed("the answer has no list of results; the owner should check the address")
        return _hits(results, "url", snippets)

    def failed(self, cause: str) -> ToolError:
        return ToolError(
            f"{self.name} search at {web.address(self.url)} failed: {web.excerpt(cause, self.key)}"
        )


def _hits(results: Iterable[object], link: str, snippets: tuple[str, ...]) -> list[Hit]:
    return [
        Hit(
            _line(each.get("title"), 200),
            _line(each[link], 2000),
            _line(next(filter(None, map(each.get, snippets)), ""), 500),
        )
        for each in results
        if isinstance(each, dict) and each.get(link)
    ][:HITS]


def _line(value: object, limit: int) -> str:
    line = " ".join(valid(str(value or "")).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def _plain(marked: str) -> str:
    return html.unescape(_HIGHLIGHT.sub("", marked))
