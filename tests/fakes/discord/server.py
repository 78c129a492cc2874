"""The HTTP side of the fake: routing, the call log, rate limits and faults."""

import asyncio
import inspect
import json
import math
import time
from collections import defaultdict, deque
from dataclasses import dataclass
from functools import partial

from aiohttp import web

from tests.fakes.discord.gateway import Gateway
from tests.fakes.discord.rules import Malformed, Refusal, rate_limited

_MESSAGE = "/channels/{channel}/messages/{message}"
_WEBHOOK = "/webhooks/{application}/{token}"
ROUTES = [
    ("me", "GET", "/users/@me"),
    ("application", "GET", "/oauth2/applications/@me"),
    ("guilds", "GET", "/users/@me/guilds"),
    ("gateway", "GET", "/gateway/bot"),
    ("sync_commands", "PUT", "/applications/{application}/commands"),
    ("open_dm", "POST", "/users/@me/channels"),
    ("user", "GET", "/users/{person}"),
    ("member", "GET", "/guilds/{guild}/members/{person}"),
    ("thread_member", "GET", "/channels/{channel}/thread-members/{person}"),
    ("active_threads", "GET", "/guilds/{guild}/threads/active"),
    ("get_channel", "GET", "/channels/{channel}"),
    ("edit_channel", "PATCH", "/channels/{channel}"),
    ("typing", "POST", "/channels/{channel}/typing"),
    ("create_thread", "POST", "/channels/{channel}/threads"),
    ("create_thread", "POST", _MESSAGE + "/threads"),
    ("history", "GET", "/channels/{channel}/messages"),
    ("send", "POST", "/channels/{channel}/messages"),
    ("get_message", "GET", _MESSAGE),
    ("edit", "PATCH", _MESSAGE),
    ("delete", "DELETE", _MESSAGE),
    ("respond", "POST", "/interactions/{interaction}/{token}/callback"),
    ("follow_up", "POST", _WEBHOOK),
    ("edit_response", "PATCH", _WEBHOOK + "/messages/{message}"),
    ("delete_response", "DELETE", _WEBHOOK + "/messages/{message}"),
]
_LIMITED = ("send", "edit", "delete")


@dataclass(eq=False, slots=True)
class Call:
    method: str
    """Its name in `ROUTES`."""
    ids: dict
    """From the path."""
    params: dict | list
    """The body, or else the query."""
    file: tuple[str, bytes] | None
    at: float
    """`time.perf_counter()` when the request had arrived."""
    status: int | None = None
    """None until it is answered."""


class Server(Gateway):
    """Serves each route `x` with the method `api_x`."""

    def __init__(self):
        super().__init__()
        self.calls: list[Call] = []
        self.before = self.after = None
        """Called, and awaited if need be, with each `Call`: before its effect, and before its response."""
        self.rate_limits = False
        """While true: 5 sends, edits or deletions a channel in 5 s, and 50 requests a second in all."""
        self.tls = None
        """Set it to a server's `SSLContext` before entering, and everything is served over TLS."""
        self._skipped = 0.0
        self._windows = {}
        self._faults = defaultdict(deque)
        self._hung = asyncio.Event()

    async def __aenter__(self):
        app = web.Application(client_max_size=30 * 2**20)
        for name, verb, path in ROUTES:
            app.router.add_route(verb, "/api/v10" + path, partial(self._serve_call, name))
        app.router.add_route("*", "/api/v10/{path:.*}", self._serve_unknown)
        app.router.add_get("/gateway", self.serve_socket)
        app.router.add_get("/", self.serve_socket)
        app.router.add_get("/attachments/{id}/{name}", self._serve_file)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=4096, ssl_context=self.tls).start()
        self.url = f"http{'s' * bool(self.tls)}://127.0.0.1:{self._runner.addresses[0][1]}"
        self.api_url = self.url + "/api/v10"
        return self

    async def __aexit__(self, *_):
        self.release()
        self.cut()
        await self._runner.cleanup()

    def now(self):
        return time.monotonic() + self._skipped

    def advance(self, seconds):
        """Move the clock by which interactions, nonces and rate limits lapse."""
        self._skipped += seconds

    def called(self, method):
        return [call for call in self.calls if call.method == method]

    # Each fault meets the next `times` calls of a route, once `skip` calls have passed.

    def fail(self, method, status=502, code=0, *, times=1, skip=0):
        self._plan(method, Refusal(status, code), times, skip)

    def throttle(self, method, seconds, *, times=1, skip=0):
        self._plan(method, rate_limited(seconds), times, skip)

    def hang(self, method, *, times=1, skip=0):
        """No effect and no response, until `release` drops the connection."""
        self._plan(method, "hang", times, skip)

    def lose_response(self, method, *, times=1, skip=0):
        """The call takes effect, and then the connection drops."""
        self._plan(method, "lose", times, skip)

    def release(self):
        self._hung.set()
        self._hung = asyncio.Event()

    def _plan(self, method, fault, times, skip):
        assert hasattr(self, f"api_{method}"), f"no route is named {method}"
        self._faults[method] += [None] * skip + [fault] * times

    async def _serve_call(self, method, request):
        try:
            call = Call(method, dict(request.match_info), *await _body(request), time.perf_counter())
        except ConnectionError:  # the bot died while sending
            return web.Response(status=400)
        self.calls.append(call)
        fault = self._faults[method].popleft() if self._faults[method] and not self.down else None
        if fault == "hang":
            self.changed()
            await self._hung.wait()
            return _drop(request)
        await _run(self.before, call)
        headers = {"Via": "1.1 google"}
        call.status, body = self._answer(call, request.headers.get("Authorization"), fault, headers)
        self.changed()
        await _run(self.after, call)
        if fault == "lose":
            return _drop(request)
        if call.status >= 502:  # these come from the web server in front of the API
            return web.Response(status=call.status, text="<h1>Bad gateway</h1>", content_type="text/html")
        if body is None:
            return web.Response(status=204, headers=headers | {"Content-Type": "text/html; charset=utf-8"})
        headers["Content-Type"] = "application/json"
        return web.Response(status=call.status, body=json.dumps(body).encode(), headers=headers)

    def _answer(self, call, authorization, fault, headers):
        try:
            self._admit(call, authorization, headers)
            if isinstance(fault, Refusal):
                raise fault
            try:
                body = getattr(self, f"api_{call.method}")(call, **call.ids)
            except (TypeError, KeyError, ValueError) as error:
                raise Malformed(repr(error)) from error
            return (204 if body is None else 200), body
        except Refusal as refusal:
            if isinstance(refusal, Malformed):
                self.violations.append(f"{call.method}: {refusal.body['message']}")
            if refusal.status == 429:
                headers["Retry-After"] = str(math.ceil(refusal.body["retry_after"]))
            return refusal.status, refusal.body

    def _admit(self, call, authorization, headers):
        if self.down:
            raise Refusal(502)
        if "token" in call.ids:  # an interaction's requests need no bot token, and count against no limit
            return
        if authorization != f"Bot {self.token}":
            raise Refusal(401, 0, "401: Unauthorized")
        left, wait = 999, 0.001
        if self.rate_limits:
            self._spend("overall", 50, 1)
            if call.method in _LIMITED:
                left, wait = self._spend((call.method, call.ids["channel"]), 5, 5)
        headers["X-RateLimit-Bucket"] = call.method
        headers["X-RateLimit-Limit"] = "1000" if left == 999 else "5"
        headers["X-RateLimit-Remaining"] = str(left)
        headers["X-RateLimit-Reset-After"] = f"{wait:.3f}"

    def _spend(self, bucket, limit, seconds):
        now = self.now()
        ends, left = self._windows.get(bucket, (0, 0))
        if now >= ends:
            ends, left = now + seconds, limit
        if not left:
            raise rate_limited(round(ends - now + 0.001, 3), overall=bucket == "overall")
        self._windows[bucket] = ends, left - 1
        return left - 1, ends - now

    async def _serve_unknown(self, request):
        self.violations.append(f"no such route: {request.method} {request.path}")
        raise web.HTTPNotFound

    async def _serve_file(self, request):
        if "Authorization" in request.headers:
            self.violations.append("the bot token was sent to the CDN")
        if self.down:
            raise web.HTTPBadGateway
        if request.query["ex"] != str(self.url_epoch):
            raise web.HTTPNotFound
        return web.Response(body=self.files[request.match_info["id"]])


async def _run(hook, call):
    if hook and inspect.isawaitable(result := hook(call)):
        await result


def _drop(request):
    if request.transport:
        request.transport.abort()
    return web.Response()


async def _body(request):
    """The parameters, and any file as (name, bytes)."""
    if request.content_type == "application/json":
        return await request.json(), None
    if request.content_type != "multipart/form-data":
        return dict(request.query), None
    form = await request.post()
    params = json.loads(form["payload_json"])
    with form["files[0]"].file as file:
        return params, (params["attachments"][0].get("filename", form["files[0]"].filename), file.read())
