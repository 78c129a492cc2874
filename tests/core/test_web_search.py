import asyncio
import socket
from pathlib import Path

import pytest
from aiohttp.web import Response, json_response
from pydantic import ValidationError

from core.model.types import Model
from core.support import http as web
from core.tools.tool import Context, ToolError
from core.tools.web import web_tools
from core.web import search
from core.web.search import HITS, Hit
from core.workers.pool import Workers
from tests.core.unguarded import Unguarded
from tests.fakes.web import FakeWeb

CONTEXT = Context(conversation=1, turn=1, call="c", workspace=Path(), model=Model(name="m", url="", id=""))
BACK_ENDS = {
    "SearXNG": lambda http, url, _: search.searxng(http, url),
    "Brave": lambda http, url, key: search.brave(http, key, f"{url}/brave"),
    "Tavily": lambda http, url, key: search.tavily(http, key, f"{url}/tavily"),
    "DeepSeek": lambda http, url, key: search.deepseek(http, f"{url}/v1", key),
}
every_back_end = pytest.mark.parametrize("name", BACK_ENDS)


@pytest.fixture
async def site():
    async with FakeWeb() as site:
        yield site
    assert not site.violations


@pytest.fixture
async def http():
    async with web.client() as http:
        yield http


@pytest.fixture
def find(name, http, site):
    return BACK_ENDS[name](http, site.url, site.key)


@pytest.fixture
def web_search(http, site):
    tool, _ = web_tools(search.searxng(http, f"{site.url}/search/"), (), Workers(), Unguarded())
    return lambda queries: tool.run({"queries": queries}, CONTEXT)


@every_back_end
async def test_a_query_and_its_hits_arrive_unchanged(find, site):
    site.results = [Hit("List<b> & 名称", "https://example.org/?a=1&b=2", "It's <em>x</em>")]
    assert await find("c++ & 名称 #1") == site.results
    site.results = []
    assert await find("nothing") == []
    assert site.queries == ["c++ & 名称 #1", "nothing"]


@every_back_end
async def test_hits_are_few_and_short(find, site):
    site.results = [Hit("No link", "", ""), *[Hit("a\nb", "https://example.org", "x" * 9000)] * 50]
    hits = await find("q")
    assert len(hits) == HITS and hits[0].title == "a b" and len(hits[0].snippet) <= 500


@every_back_end
@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (429, "", "too many"),
        (500, "oops", "500 oops"),
        (200, "<html>", "not a JSON"),
        (200, "[]", "not a JSON"),
    ],
)
async def test_a_failure_names_the_back_end_and_the_cause(find, site, name, status, body, cause):
    site.results = lambda _: Response(status=status, text=body)
    with pytest.raises(ToolError, match=f"{name} search at {site.url}.*{cause}"):
        await find("q")


@every_back_end
async def test_a_dead_back_end_is_named(name, http):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(ToolError, match=f"{name} search at {url}"):
            await BACK_ENDS[name](http, url, "a-key")("q")


@pytest.mark.parametrize("name", ["Brave", "Tavily", "DeepSeek"])
@pytest.mark.parametrize("key", ["hunter2", "hunter2\nx", "hunter2“", "hunter2-valid"])
async def test_a_key_is_never_repeated(name, http, site, key):
    site.key, site.results = "hunter2-valid", lambda _: Response(status=400, text=f"bad key {key}")
    with pytest.raises(ToolError, match="key") as raised:
        await BACK_ENDS[name](http, site.url, key)("q")
    assert "hunter2" not in str(raised.value)


async def test_deepseek_is_not_sent_a_query_that_it_would_refuse(http, site):
    with pytest.raises(ToolError, match="128 characters"):
        await search.deepseek(http, site.url, site.key)("x" * 129)


async def test_searxng_says_when_json_is_off_or_its_engines_are_down(web_search, site):
    site.results = lambda _: Response(status=403)
    with pytest.raises(ToolError, match=r"search\.formats"):
        await web_search(["q"])
    site.results = lambda _: json_response({"results": [], "unresponsive_engines": [["bing", "CAPTCHA"]]})
    with pytest.raises(ToolError, match="CAPTCHA"):
        await web_search(["q"])


async def test_keyless_search_goes_through_ddgs(site, monkeypatch):
    from ddgs.base import BaseSearchEngine
    from ddgs.engines import ENGINES

    class Loopback(BaseSearchEngine):
        name, provider, category = "loopback", "loopback", "text"
        search_method, search_url, items_xpath = "GET", f"{site.url}/html", "//li"
        elements_xpath = {"title": "a/text()", "href": "a/@href", "body": "p/text()"}  # noqa: RUF012

        def build_payload(self, query, **_):
            return {"q": query}

    monkeypatch.setitem(ENGINES, "text", {"loopback": Loopback})
    monkeypatch.delenv("DDGS_PROXY", raising=False)
    assert await search.keyless(None)("example") == site.results
    site.results = []
    with pytest.raises(ToolError, match=r"No results.*SearXNG"):
        await search.keyless(None)("example")


async def test_queries_run_together_and_one_failure_spares_the_rest(web_search, site):
    together = asyncio.Barrier(3)

    async def results(query):
        await together.wait()
        return {"a": [Hit("A", "https://a.example", "About a.")], "b": [], "c": Response(status=500)}[query]

    site.results = results
    a, b, c = (await web_search(["a", "b", " a ", "c"])).split("\n\n")
    assert a == "Query: a\n1. A\nhttps://a.example\nAbout a."
    assert "No results" in b and "HTTP 500" in c


async def test_a_search_that_hangs_is_given_up_on(web_search, site, monkeypatch):
    monkeypatch.setattr("core.tools.web.SEARCH_SECONDS", 0)
    site.results = lambda _: asyncio.Event().wait()
    with pytest.raises(ToolError, match="no answer"):
        await web_search("a bare string counts as one query")


@pytest.mark.parametrize("queries", [[], [" "], list("abcde"), ["x" * 401], None])
async def test_bad_queries_are_refused(web_search, queries):
    with pytest.raises(ValidationError, match="queries"):
        await web_search(queries)
