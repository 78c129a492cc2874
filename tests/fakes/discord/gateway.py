"""The WebSocket side of the fake: sessions, shards, and the replay that a resume gets."""

import asyncio
import json
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field

from aiohttp import WSMsgType, web

from tests.fakes.discord.world import APPLICATION, BOT, DM, GUILD, World, user

_GUILDS, _GUILD_MESSAGES, _DIRECT_MESSAGES, _CONTENT = 1, 1 << 9, 1 << 12, 1 << 15
_ALWAYS_REFUSED = 1 << 1 | 1 << 8  # members and presences are switched off


@dataclass(eq=False)
class _Link:
    request: web.Request
    socket: web.WebSocketResponse
    frames: asyncio.Queue = field(default_factory=asyncio.Queue)

    def send(self, op, data=None):
        self.frames.put_nowait(json.dumps({"op": op, "d": data, "s": None, "t": None}))

    async def write(self):
        with suppress(ConnectionError):
            while True:
                await self.socket.send_str(await self.frames.get())


@dataclass(eq=False)
class _Session:
    intents: int
    shard: int
    link: _Link | None
    sequence: int = 0
    backlog: deque = field(default_factory=lambda: deque(maxlen=1000))

    def dispatch(self, event, data):
        self.sequence += 1
        frame = json.dumps({"op": 0, "t": event, "s": self.sequence, "d": data})
        self.backlog.append((self.sequence, frame))
        if self.link:
            self.link.frames.put_nowait(frame)


class Gateway(World):
    def __init__(self):
        self._links: set[_Link] = set()
        super().__init__()
        self.shards = 1
        self.identifies: list[dict] = []
        self.resumes = 0
        """Those that were granted."""
        self.gateway_down = False
        """While true, no socket is accepted, although REST works."""
        self._reachable = asyncio.Event()
        self._reachable.set()

    @property
    def down(self):
        """Going down also cuts the gateway's sockets."""
        return self._down

    @down.setter
    def down(self, down):
        self._down = down
        if down:
            self.cut()

    @property
    def online(self):
        return len({session.shard for session in self.sessions.values() if session.link}) == self.shards

    def cut(self, *, resumable=True, hold=False):
        """Drop every socket. With `hold`, new ones hang until `let_in`, which leaves a gap to act in."""
        if hold:
            self._reachable.clear()
        for session in self.sessions.values():
            session.link = None
        if not resumable:
            self.sessions.clear()
        for link in self._links:
            if link.request.transport:
                link.request.transport.abort()

    def let_in(self):
        self._reachable.set()

    async def close_sockets(self, code):
        self.sessions.clear()
        for link in list(self._links):
            await link.socket.close(code=code)

    def publish(self, event, data):
        """The server, like every DM, is on shard 0."""
        for session in self.sessions.values():
            if session.shard != 0:
                continue
            if event in ("MESSAGE_CREATE", "MESSAGE_UPDATE"):
                private = self.channels[data["channel_id"]].kind == DM
                if session.intents & (_DIRECT_MESSAGES if private else _GUILD_MESSAGES):
                    session.dispatch(
                        event, self.message_payload(data, content=session.intents & _CONTENT, live=True)
                    )
            elif event == "INTERACTION_CREATE" or session.intents & _GUILDS:
                session.dispatch(event, data)

    async def serve_socket(self, request):
        await self._reachable.wait()
        if self.down or self.gateway_down:
            raise web.HTTPBadGateway
        link = _Link(request, web.WebSocketResponse())
        try:
            await link.socket.prepare(request)
        except ConnectionError:
            return web.Response()
        self._links.add(link)
        writer = asyncio.create_task(link.write())
        link.send(10, {"heartbeat_interval": 41250})
        try:
            async for frame in link.socket:
                if frame.type is WSMsgType.TEXT and (code := self._receive(link, **frame.json())):
                    await link.socket.close(code=code)
        finally:
            writer.cancel()
            self._forget(link)
        return link.socket

    def _forget(self, link):
        self._links.discard(link)
        for key, session in list(self.sessions.items()):
            if session.link is link:
                session.link = None
                if link.socket.close_code in (1000, 1001):
                    del self.sessions[key]
        self.changed()

    def _receive(self, link, op, d):
        """Returns a close code, if the frame earns one."""
        if op == 1:
            return link.send(11)
        if op not in (2, 6):
            self.violations.append(f"gateway: unexpected opcode {op}")
            return 4001
        if d["token"] != self.token:
            return 4004
        code = self._identify(link, d) if op == 2 else self._resume(link, d)
        self.changed()
        return code

    def _identify(self, link, d):
        self.identifies.append(d)
        if d["intents"] & (_ALWAYS_REFUSED | (0 if self.content_intent else _CONTENT)):
            return 4014
        shard, count = d.get("shard", (0, 1))
        if count != self.shards:
            return 4010
        for key in [key for key, each in self.sessions.items() if each.shard == shard and not each.link]:
            del self.sessions[key]
        key = self.new_id()
        session = self.sessions[key] = _Session(d["intents"], shard, link)
        ready = {
            "v": 10,
            "user": user(BOT),
            "guilds": [{"id": GUILD, "unavailable": True}] if shard == 0 else [],
            "session_id": key,
            "resume_gateway_url": self.gateway_url,
            "shard": [shard, count],
            "application": {"id": APPLICATION, "flags": 0},
        }
        session.dispatch("READY", ready)
        if shard == 0:
            session.dispatch("GUILD_CREATE", self.guild_payload())
        return None

    def _resume(self, link, d):
        session = self.sessions.get(d["session_id"])
        if not session or session.backlog[0][0] > d["seq"] + 1:
            self.sessions.pop(d["session_id"], None)
            return link.send(9, False)
        self.resumes += 1
        session.link = link
        for sequence, frame in session.backlog:
            if sequence > d["seq"]:
                link.frames.put_nowait(frame)
        return session.dispatch("RESUMED", {})

    @property
    def gateway_url(self):
        return self.url.replace("http", "ws", 1) + "/gateway"
