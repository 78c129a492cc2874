"""Slack's Web API and Socket Mode on loopback, with faults that a test can plan."""

import asyncio
import contextlib
import json
import secrets
from collections import defaultdict
from dataclasses import dataclass

from aiohttp import web

from tests.fakes.slack.rules import Refusal
from tests.fakes.slack.world import SlackWorld

_SCOPES = {
    "chat.": "chat:write",
    "assistant.threads.setStatus": "chat:write",
    "conversations.open": "im:write",
    "conversations.info": "channels:read",
    "users.": "users:read",
    "files.info": "files:read",
    "files.": "files:write",
}
_HISTORY = {"D": "im:history", "C": "channels:history", "G": "groups:history"}
_READ = {"D": "im:read", "C": "channels:read", "G": "groups:read"}


@dataclass
class SlackCall:
    method: str
    arguments: dict


class SlackServer(SlackWorld):
    token, app_token = "xoxb-1-2-FakeBotSecret", "xapp-1-A1-FakeAppSecret"

    def __init__(self):
        super().__init__()
        self.scopes = {*_SCOPES.values(), *_HISTORY.values(), "mpim:history", "commands", "connections:write"}
        self.scopes |= {"groups:read", "mpim:read"}
        self.calls = []
        self.sockets = []
        self.unacknowledged = {}
        """Envelopes by their id. Those of events are sent again to the next socket."""
        self.tickets = []
        self._unused_tickets = set()
        self._faults = defaultdict(list)
        self._hung = asyncio.Event()

    async def __aenter__(self):
        app = web.Application(client_max_size=2**27)
        app.router.add_post("/api/{method}", self._serve_call)
        app.router.add_get("/link", self._serve_socket)
        app.router.add_post("/upload/{file}", self.serve_upload)
        app.router.add_get("/files/{file}", self.serve_download)
        app.router.add_post("/respond/{message}", self.serve_response)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.port = self._runner.addresses[0][1]
        self.url = f"http://127.0.0.1:{self.port}"
        return self

    async def __aexit__(self, *_):
        self.release()
        self.drop_sockets()
        await self._runner.cleanup()

    def called(self, method):
        return [call for call in self.calls if call.method == method]

    def fail(self, method, status=502, code="", *, times=1):
        self._plan(method, Refusal(code, status=status), times)

    def throttle(self, method, seconds, *, times=1):
        self._plan(method, Refusal("ratelimited", status=429, headers={"Retry-After": str(seconds)}), times)

    def hang(self, method):
        """No effect and no response, until `release` drops the connection."""
        self._plan(method, "hang", 1)

    def lose_response(self, method):
        """The call takes effect, and then the connection drops."""
        self._plan(method, "lose", 1)

    def release(self):
        self._hung.set()
        self._hung = asyncio.Event()

    def drop_sockets(self):
        for _, transport in self.sockets:
            transport.abort()
        self.sockets.clear()

    async def ask_to_reconnect(self, reason="refresh_requested"):
        await self.sockets[-1][0].send_json({"type": "disconnect", "reason": reason})

    async def push(self, kind, payload):
        """With no socket it is lost, as it is once Slack's five minutes of retries have passed."""
        if self.sockets:
            envelope = {"envelope_id": secrets.token_hex(8), "type": kind, "payload": payload}
            self.unacknowledged[envelope["envelope_id"]] = json.loads(json.dumps(envelope))
            with contextlib.suppress(ConnectionError):
                await self.sockets[-1][0].send_json(envelope | {"retry_attempt": 0})

    def _plan(self, method, fault, times):
        assert self._handler(method), f"no method is named {method}"
        self._faults[method] += [fault] * times

    def _handler(self, method):
        return getattr(self, "api_" + method.replace(".", "_"), None)

    async def _serve_call(self, request):
        try:
            call = SlackCall(request.match_info["method"], dict(await request.post()))
        except ConnectionError:
            return web.Response(status=400)
        self.calls.append(call)
        self.changed()
        planned = self._faults[call.method]
        fault = Refusal("", status=502) if self.down else planned.pop(0) if planned else None
        if fault == "hang":
            await self._hung.wait()
        else:
            response = self._answer(call, request, fault)
        if fault in ("hang", "lose"):
            if request.transport:
                request.transport.abort()
            return web.Response()
        return response

    def _answer(self, call, request, fault):
        try:
            if isinstance(fault, Refusal):
                raise fault
            self._authorize(call, request.headers.get("Authorization"))
            try:
                answer = self._handler(call.method)(**call.arguments) or {}
            except (TypeError, KeyError, ValueError) as error:
                raise Refusal("invalid_arguments", repr(error)) from None
        except Refusal as refusal:
            if refusal.why:
                self.violations.append(f"{call.method}: {refusal.why}")
            if not refusal.code:
                return web.Response(
                    status=refusal.status, text="<html>Error</html>", content_type="text/html"
                )
            body = {"ok": False, "error": refusal.code, **refusal.fields}
            return web.json_response(body, status=refusal.status, headers=refusal.headers)
        return web.json_response({"ok": True, **answer}, headers={"x-oauth-scopes": ",".join(self.scopes)})

    def _authorize(self, call, header):
        opening = call.method == "apps.connections.open"
        if header != f"Bearer {self.app_token if opening else self.token}":
            raise Refusal("invalid_auth")
        scope = next((each for start, each in _SCOPES.items() if call.method.startswith(start)), None)
        if call.method in ("conversations.history", "conversations.replies"):
            scope = _HISTORY[call.arguments["channel"][0]]
        if call.method == "conversations.members":
            scope = _READ[call.arguments["channel"][0]]
        if (scope := "connections:write" if opening else scope) and scope not in self.scopes:
            raise Refusal("missing_scope", needed=scope)

    def api_apps_connections_open(self):
        self.tickets.append(ticket := secrets.token_hex(8))
        self._unused_tickets.add(ticket)
        return {"url": f"ws://127.0.0.1:{self.port}/link?ticket={ticket}"}

    async def _serve_socket(self, request):
        if request.query["ticket"] not in self._unused_tickets:
            return web.Response(status=401)
        self._unused_tickets.remove(request.query["ticket"])
        socket = web.WebSocketResponse()
        entry = socket, request.transport
        with contextlib.suppress(ConnectionError):
            try:
                await socket.prepare(request)
                self.sockets.append(entry)
                await socket.send_json({"type": "hello", "num_connections": len(self.sockets)})
                for envelope in list(self.unacknowledged.values()):
                    if envelope["type"] == "events_api":
                        await socket.send_json(envelope | {"retry_attempt": 1, "retry_reason": "timeout"})
                self.changed()
                async for frame in socket:
                    if frame.type == web.WSMsgType.TEXT:
                        self.unacknowledged.pop(frame.json()["envelope_id"], None)
                        self.changed()
            finally:
                self.sockets[:] = [each for each in self.sockets if each is not entry]
                self.changed()
        return socket
