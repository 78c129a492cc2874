"""Stands between an outside agent and one of its own hosts, to swap its stand-ins for the secrets.

A connection carries one request. With a second, a command could frame the first so that the service takes
the head of the second, secret and all, for a body to store.
"""

import asyncio
import os
import re
import socket
import ssl
import struct
from asyncio import StreamReader, StreamWriter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from core.host.addresses import Endpoint
from core.host.keys.swapping import Refresh, Swapper
from core.host.policy import Origin

_CHUNK = 2**16
_MOST_READ = 2**26
_PATIENCE_SECONDS = 300
"""So long may a refresh take, or a client to fetch the end of an answer."""
_QUIET_SECONDS = 1
_REQUEST = re.compile(r"([A-Z]+) (/[!-~]*) HTTP/1\.[01]")
_STATUS = re.compile(r"HTTP/1\.[01] (\d{3})\b.*")
_FIELD = re.compile(r"([\w!#$%&'*+.^`|~-]+):[ \t]*([^\0\r\n]*)", re.ASCII)
_BROKEN = (OSError, ValueError, EOFError, asyncio.LimitOverrunError)


@dataclass(slots=True)
class _Head:
    first: str
    fields: list[tuple[str, str]]

    @classmethod
    async def read(cls, reader: StreamReader) -> "_Head":
        first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").split("\r\n")[:-2]
        if not all(found := [_FIELD.fullmatch(each) for each in lines]):
            raise ValueError("a header is malformed")
        return cls(first, [(each[1], each[2].rstrip()) for each in found if each])

    def get(self, name: str) -> str:
        return ",".join(value for each, value in self.fields if each.lower() == name).lower()

    def put(self, name: str, value: object = None) -> None:
        """Sets a header, or removes it."""
        self.fields = [each for each in self.fields if each[0].lower() != name.lower()]
        self.fields += [] if value is None else [(name, str(value))]

    def encode(self, body: bytes | None = None) -> bytes:
        if body is not None:
            self.put("Transfer-Encoding")
            self.put("Content-Length", len(body))
        lines = [self.first, *(f"{name}: {value}" for name, value in self.fields), "", ""]
        return "\r\n".join(lines).encode("latin-1") + (body or b"")


class _Reader(StreamReader):
    """Gives all that came before a connection broke, such as an early refusal. The usual one drops that."""

    is_broken = False

    def set_exception(self, exc: Exception) -> None:
        self.is_broken = True
        self.feed_eof()


@dataclass(frozen=True, slots=True)
class _Side:
    reader: _Reader
    writer: StreamWriter

    @classmethod
    async def open(cls, connect: Callable[..., Awaitable[Any]], begun: bytes = b"") -> "_Side":
        (reader := _Reader(_CHUNK)).feed_data(begun)
        transport, protocol = await connect(lambda: asyncio.StreamReaderProtocol(reader))
        return cls(reader, StreamWriter(transport, protocol, reader, asyncio.get_running_loop()))

    async def hear_out(self) -> None:
        """Drops what still comes. To close on an upload would reset it, and so could destroy the answer."""
        with suppress(TimeoutError):
            while await asyncio.wait_for(self.reader.read(_CHUNK), _QUIET_SECONDS):
                pass

    def reset(self) -> None:
        with suppress(OSError, AttributeError):  # It may have gone already.
            connection = self.writer.get_extra_info("socket")
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.writer.transport.abort()


class Relay:
    def __init__(self, swapper: Swapper) -> None:
        self._keys, self._swapper = swapper.keys, swapper

    def carry(self, origin: Origin, client: socket.socket, server: socket.socket, begun: bytes) -> None:
        """Relays a request and its answer. `begun` has what was already read from the client."""
        with suppress(*_BROKEN), client.dup() as client, server.dup() as server:
            asyncio.run(self._carry(origin, client, server, begun))

    @cached_property
    def _as_the_host(self) -> ssl.SSLContext:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        with open(os.memfd_create("certificate"), "w") as file:
            print(self._keys.certificate, file=file, flush=True)
            context.load_cert_chain(f"/proc/self/fd/{file.fileno()}")
        context.set_alpn_protocols(["http/1.1"])
        return context

    @cached_property
    def _as_the_agent(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        # Python 3.13 would refuse many a company's authority that the agent itself accepts.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if self._keys.trusted:
            context.load_verify_locations(cadata=self._keys.trusted)
        return context

    async def _carry(
        self, origin: Origin, client: socket.socket, server: socket.socket, begun: bytes
    ) -> None:
        loop = asyncio.get_running_loop()
        accept = partial(loop.connect_accepted_socket, sock=client)
        connect = partial(loop.create_connection, sock=server)
        if origin.secure:
            accept = partial(accept, ssl=self._as_the_host, ssl_shutdown_timeout=_PATIENCE_SECONDS)
            connect = partial(connect, ssl=self._as_the_agent, server_hostname=origin.host)
        agent = await _Side.open(accept, begun)
        try:
            request = await _Head.read(agent.reader)
            host = await _Side.open(connect)
            try:
                await self._exchange(origin, request, agent, host)
            finally:
                host.writer.transport.abort()
        except _BROKEN as error:
            cause = "the connection ended early" if isinstance(error, EOFError) else str(error) or "timed out"
            body = f"Sidegate could not pass this on to {origin.host}: {cause}\n".encode()
            head = _Head("HTTP/1.1 502 Bad Gateway", [("Connection", "close")])
            agent.writer.write(head.encode(self._swapper.conceal(body)))
        await agent.hear_out()
        agent.writer.close()
        await agent.writer.wait_closed()

    async def _exchange(self, origin: Origin, request: _Head, agent: _Side, host: _Side) -> None:
        if not (line := _REQUEST.fullmatch(request.first)) or line[1] in ("TRACE", "TRACK", "CONNECT"):
            raise ValueError("that kind of request is not passed on")
        method, path, swapper = line[1], line[2], self._swapper
        authority = str(Endpoint(origin.host, origin.port)).removesuffix(origin.usual_port)
        swapper.catch_up()
        given = request
        request = _Head(
            given.first.replace(path, swapper.path(authority, path), 1),
            [(name, swapper.header(name, value)) for name, value in given.fields],
        )
        holds_key, body = request != given, None
        # Many sites share a front, which goes by this header and not by the name that was dialled.
        request.put("Host", authority)
        request.put("Connection", "Upgrade" if request.get("upgrade") else "close")
        if holds_key:
            request.put("Accept-Encoding", "identity")
        if swapper.may_refresh(method, path) and not request.get("expect"):
            body = await _read_body(request, agent.reader, until_closed=False)
            with swapper.refreshing(body) as refresh:
                if refresh:
                    request.put("Accept-Encoding", "identity")
                    request.put("Accept", "application/json")
                    host.writer.write(request.encode(refresh.body))
                    async with asyncio.timeout(_PATIENCE_SECONDS):
                        return await self._pass_answer(host, agent, refresh, is_checked=True)
        host.writer.write(request.encode(body))
        sending = asyncio.create_task(_copy(agent.reader, host.writer))
        # A client that leaves ends the request, so that the model stops too.
        sending.add_done_callback(lambda _: host.writer.transport.abort())
        try:
            await self._pass_answer(host, agent, None, is_checked=holds_key and method != "HEAD")
        finally:
            sending.cancel()
            await asyncio.wait([sending])

    async def _pass_answer(
        self, host: _Side, agent: _Side, refresh: Refresh | None, *, is_checked: bool
    ) -> None:
        """Passes an answer on. Streams and files go as they come, while JSON and errors are read first."""
        conceal = self._swapper.conceal
        while True:
            head = await _Head.read(host.reader)
            if not (line := _STATUS.fullmatch(head.first)):
                raise ValueError("its answer is not HTTP")
            if (status := int(line[1])) == 101 or status >= 200:
                break
            agent.writer.write(conceal(head.encode()))
        if status != 101:
            head.put("Connection", "close")
        may_tell = refresh or status >= 300 or re.match(r"[^;]*[/+]json\b", head.get("content-type"))
        if not (is_checked and may_tell) or status in (101, 204, 304):
            agent.writer.write(conceal(head.encode()))
            await _copy(host.reader, agent.writer)
            if not (head.get("content-length") or head.get("transfer-encoding") or status >= 300):
                # Only the way that it ends tells the client whether such an answer is whole.
                agent.reset() if host.reader.is_broken and status == 200 else agent.writer.close()
            return
        if head.get("content-encoding") not in ("", "identity"):
            raise ValueError("its answer is compressed, though that was not asked for")
        body = await _read_body(head, host.reader, until_closed=True)
        if (checked := self._swapper.answer(body, refresh)) is None and refresh and status < 300:
            raise ValueError("it did not give its new tokens as JSON")
        agent.writer.write(conceal(head.encode(checked or conceal(body))))


async def _copy(source: StreamReader, target: StreamWriter) -> None:
    with suppress(OSError):
        while data := await source.read(_CHUNK):
            target.write(data)
            await target.drain()


async def _read_body(head: _Head, source: _Reader, *, until_closed: bool) -> bytes:
    body = bytearray()

    async def take(size: int) -> None:
        if not 0 <= size <= _MOST_READ - len(body):
            raise ValueError(f"a message has over {_MOST_READ >> 20} MB")
        body.extend(await source.readexactly(size))

    if "chunked" in head.get("transfer-encoding"):
        while size := int((await source.readuntil(b"\r\n")).partition(b";")[0], 16):
            await take(size)
            await source.readexactly(2)
    elif (length := head.get("content-length")) or not until_closed:
        await take(int(length or 0))
    else:
        while data := await source.read(_CHUNK):
            body += data
            await take(0)
        if source.is_broken:
            raise EOFError
    return bytes(body)
