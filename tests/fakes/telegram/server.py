"""The HTTP side of the fake: decoding requests, logging them, and faults."""

import asyncio
import inspect
import json
import time
from collections import defaultdict, deque
from dataclasses import dataclass
from http import HTTPStatus

from aiohttp import web

from tests.fakes.platform import FakePlatform
from tests.fakes.telegram.chats import TOKEN
from tests.fakes.telegram.rules import Malformed, Refusal, too_many_requests

_TEXT_FIELDS = {"text", "caption", "name", "action", "url", "secret_token", "language_code", "parse_mode"}
_TEXT_FIELDS |= {"callback_query_id", "file_id", "document", "photo"}


@dataclass(eq=False, slots=True)
class Call:
    method: str
    params: dict
    at: float
    """`time.perf_counter()` when the request had arrived."""
    status: int | None = None
    """None until it is answered."""


class Server(FakePlatform):
    """Serves each Bot API method `x` with the method `api_x`."""

    def __init__(self):
        super().__init__()
        self.token = TOKEN
        self.url = ""
        self.calls: list[Call] = []
        self.before = self.after = None
        """Called (and awaited) with each `Call`: before its effect, and between that and the response."""
        self.missing_methods: set[str] = set()
        """Answered 404, as by an older server."""
        self.files: dict[str, tuple[str, bytes]] = {}
        self.download_delays: dict[str, float | asyncio.Event] = {}
        """By file name: seconds, or an event to wait for."""
        self._faults = defaultdict(deque)
        self._hung = asyncio.Event()

    async def __aenter__(self):
        app = web.Application(client_max_size=51 * 2**20)
        app.router.add_route("*", "/bot{token}/{method}", self._serve_call)
        app.router.add_get("/file/bot{token}/files/{id}", self._serve_file)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=4096).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        self.release()
        await self._runner.cleanup()

    def called(self, method):
        return [call for call in self.calls if call.method == method]

    # Each fault meets the next `times` calls of a method, once `skip` calls have passed.

    def fail(self, method, status=502, description="", *, times=1, skip=0):
        self._plan(method, Refusal(status, description or HTTPStatus(status).phrase), times, skip)

    def throttle(self, method, seconds, *, times=1, skip=0):
        self._plan(method, too_many_requests(seconds), times, skip)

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
        self._faults[method] += [None] * skip + [fault] * times

    async def _serve_call(self, request):
        try:
            call = Call(request.match_info["method"], await _params(request), time.perf_counter())
        except ConnectionError:  # the bot died while sending
            return web.Response(status=400)
        self.calls.append(call)
        planned = self._faults[call.method]
        fault = planned.popleft() if planned and not self.down else None
        if fault == "hang":
            self.changed()
            await self._hung.wait()
            return _drop(request)
        await _run(self.before, call)
        call.status, body = await self._answer(call, request.match_info["token"], fault)
        self.changed()
        await _run(self.after, call)
        if fault == "lose":
            return _drop(request)
        if call.status == 502:  # these come from the web server in front of the API
            return web.Response(status=502, text="<html><h1>502 Bad Gateway</h1></html>")
        return web.Response(status=call.status, text=body, content_type="application/json")

    async def _answer(self, call, token, fault):
        try:
            self._admit(token)
            if isinstance(fault, Refusal):
                raise fault
            result = self._apply(call)
            if inspect.isawaitable(result):
                result = await result
            # Text, because a test may queue an update that is too deeply nested for `json`.
            return 200, f'{{"ok":true,"result":{result if isinstance(result, str) else json.dumps(result)}}}'
        except Refusal as refusal:
            if isinstance(refusal, Malformed):
                self.violations.append(f"{call.method}: {refusal.description}")
            body = {"ok": False, "error_code": refusal.status, "description": refusal.description}
            extra = {"parameters": refusal.parameters} if refusal.parameters else {}
            return refusal.status, json.dumps(body | extra)

    def _admit(self, token):
        if self.down:
            raise Refusal(502, "Bad Gateway")
        if token != self.token:
            raise Refusal(401, "Unauthorized")

    def _apply(self, call):
        method = getattr(self, f"api_{call.method}", None)
        if method is None:
            self.violations.append(f"{call.method}: no such method")
        if method is None or call.method in self.missing_methods:
            raise Refusal(404, "Not Found")
        try:
            return method(**call.params)
        except (TypeError, KeyError) as error:
            raise Malformed(f"wrong parameters: {error!r}") from error

    async def _serve_file(self, request):
        if self.down:
            raise web.HTTPBadGateway
        if request.match_info["token"] != self.token or request.match_info["id"] not in self.files:
            raise web.HTTPNotFound
        name, content = self.files[request.match_info["id"]]
        delay = self.download_delays.get(name, 0)
        await (delay.wait() if isinstance(delay, asyncio.Event) else asyncio.sleep(delay))
        return web.Response(body=content)


async def _run(hook, call):
    if hook and inspect.isawaitable(result := hook(call)):
        await result


def _drop(request):
    if request.transport:
        request.transport.abort()
    return web.Response()


async def _params(request):
    """The same values, whether they came as a query, a form, multipart or JSON. A file is (name, bytes)."""
    if request.content_type == "application/json":
        return await request.json() if request.can_read_body else {}
    params = {}
    for name, value in [*request.query.items(), *(await request.post()).items()]:
        if isinstance(value, web.FileField):
            with value.file:
                params[name] = (value.filename, value.file.read())
        else:
            params[name] = value if name in _TEXT_FIELDS else _decoded(value)
    for name in ("document", "photo"):
        if str(params.get(name)).startswith("attach://"):
            params[name] = params.pop(params[name].removeprefix("attach://"))
    return params


def _decoded(value):
    try:
        return json.loads(value)
    except ValueError:
        return value
