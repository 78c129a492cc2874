"""Every search back end, and pages to fetch, on one loopback server."""

import html
import inspect

from aiohttp import web

from core.web.search import Hit


class FakeWeb:
    """An async context manager. `url` serves SearXNG and DeepSeek; `/brave`, `/tavily`, `/html` the rest."""

    def __init__(self, tls=None):
        self._tls = tls
        self.key = "fake-search-key"
        self.results = [Hit("Example result", "https://example.org/result", "An example snippet.")]
        """Hits, or a function of the query, sync or async, that gives hits or an aiohttp response."""
        self.queries: list[str] = []
        self.pages = {}
        """Path to HTML, to (content type, bytes), or to an aiohttp handler."""
        self.fetched: list[web.Request] = []
        self.violations: list[str] = []

    async def __aenter__(self):
        app = web.Application()
        app.router.add_get("/search", self._searxng)
        app.router.add_get("/brave", self._brave)
        app.router.add_post("/tavily", self._tavily)
        app.router.add_post("/v1/tools/search", self._deepseek)
        app.router.add_get("/html", self._scraped)
        app.router.add_get("/{path:.*}", self._page)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=self._tls).start()
        self.port = self._runner.addresses[0][1]
        self.url = f"{'https' if self._tls else 'http'}://127.0.0.1:{self.port}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    def env(self):
        return {"SIDEGATE_SEARXNG_URL": self.url}

    def page(self, path, content):
        """Serve a page, and give its URL."""
        self.pages[path] = content
        return self.url + path

    async def _searxng(self, request):
        self._require(request.query.get("format") == "json", "SearXNG answers in HTML unless asked for JSON")
        return await self._answer(request.query["q"], lambda hits: {"results": _rows(hits, "content")})

    async def _brave(self, request):
        self._admit(request.headers.get("X-Subscription-Token"), self.key)
        self._require(int(request.query["count"]) <= 20, "Brave gives 20 results at most")

        def shape(hits):
            marked = [
                Hit(html.escape(h.title), h.url, f"<strong>{html.escape(h.snippet)}</strong>") for h in hits
            ]
            return {"type": "search"} | ({"web": {"results": _rows(marked, "description")}} if hits else {})

        return await self._answer(request.query["q"], shape)

    async def _tavily(self, request):
        self._admit(request.headers.get("Authorization"), f"Bearer {self.key}")
        body = await request.json()
        self._require(body["max_results"] <= 20, "Tavily gives 20 results at most")
        return await self._answer(body["query"], lambda hits: {"results": _rows(hits, "content")})

    async def _deepseek(self, request):
        self._admit(request.headers.get("Authorization"), f"Bearer {self.key}")
        body = await request.json()
        self._require(len(body["query"]) <= 128 and body["count"] <= 50, "over DeepSeek's limits")
        return await self._answer(body["query"], lambda hits: {"results": _rows(hits, "snippet")})

    async def _scraped(self, request):
        hits = await self._find(request.query["q"])
        items = "".join(
            f'<li><a href="{h.url}">{h.title}</a><p>{html.escape(h.snippet)}</p></li>' for h in hits
        )
        return web.Response(text=f"<html><body><ul>{items}</ul></body></html>", content_type="text/html")

    async def _page(self, request):
        self.fetched.append(request)
        match self.pages.get(request.path):
            case None:
                raise web.HTTPNotFound
            case str(text):
                return web.Response(text=text, content_type="text/html")
            case content_type, body:
                return web.Response(body=body, headers={"Content-Type": content_type})
            case handler:
                return await handler(request)

    async def _find(self, query):
        self.queries.append(query)
        found = self.results(query) if callable(self.results) else self.results
        return await found if inspect.isawaitable(found) else found

    async def _answer(self, query, shape):
        found = await self._find(query)
        return found if isinstance(found, web.StreamResponse) else web.json_response(shape(found))

    def _admit(self, given, expected):
        if given != expected:
            raise web.HTTPUnauthorized(text=f"bad key: {given}")

    def _require(self, condition, problem):
        if not condition:
            self.violations.append(problem)
            raise web.HTTPBadRequest(text=problem)


def _rows(hits, snippet):
    return [{"title": hit.title, "url": hit.url, snippet: hit.snippet} for hit in hits]
