"""Stands between an outside agent and one of its own hosts, to swap its stand-ins for the secrets.

A connection carries one request. With a second, a command could frame the first so that the service takes
the head of the second, secret and all, for a body to store.
"""

import asyncio
import os
import re
import socket
import ssl
from asyncio import StreamReader, StreamWriter
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from core.host.addresses import Endpoint
from core.host.keys.swapping import Refresh, Swapper
from core.host.policy import Origin

_CHUNK = 2**16
_MOST_READ = 2**26
_REFRESH_SECONDS = 25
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


class Relay:
    def __init__(self, swapper: Swapper) -> None:
        self._keys, self._swapper = swapper.keys, swapper

    def carry(self, origin: Origin, client: socket.socket, server: socket.socket, begun: bytes) -> None:
        """Relays a request and its answer. `begun` has what was already read from the client."""
        with suppress(*_BROKEN):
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
        if self._keys.trusted:
            context.load_verify_locations(cadata=self._keys.trusted)
        return context

    async def _carry(
        self, origin: Origin, client: socket.socket, server: socket.socket, begun: bytes
    ) -> None:
        loop, from_agent = asyncio.get_running_loop(), StreamReader(_CHUNK)
        from_agent.feed_data(begun)
        transport, protocol = await loop.connect_accepted_socket(
            lambda: asyncio.StreamReaderProtocol(from_agent),
            client.dup(),
            ssl=self._as_the_host if origin.secure else None,
        )
        to_agent = StreamWriter(transport, protocol, from_agent, loop)
        try:
            request = await _Head.read(from_agent)
            from_host, to_host = await asyncio.open_connection(
                sock=server.dup(),
                ssl=self._as_the_agent if origin.secure else None,
                server_hostname=origin.host if origin.secure else None,
            )
            try:
                await self._exchange(origin, request, (from_agent, to_agent), (from_host, to_host))
            finally:
                to_host.transport.abort()
        except _BROKEN as error:
            cause = f"Sidegate could not pass this on to {origin.host}: {error}\n".encode()
            head = _Head("HTTP/1.1 502 Bad Gateway", [("Connection", "close")])
            to_agent.write(head.encode(self._swapper.conceal(cause)))
        finally:
            to_agent.close()
            await to_agent.wait_closed()

    async def _exchange(
        self,
        origin: Origin,
        request: _Head,
        agent: tuple[StreamReader, StreamWriter],
        host: tuple[StreamReader, StreamWriter],
    ) -> None:
        if not (line := _REQUEST.fullmatch(request.first)) or line[1] in ("TRACE", "TRACK", "CONNECT"):
            raise ValueError("that kind of request is not passed on")
        given = request.fields
        request.fields = [(name, self._swapper.header(name, value)) for name, value in given]
        holds_key, body, refresh = request.fields != given, None, None
        if self._swapper.may_refresh(line[1], line[2]) and not request.get("expect"):
            body = await _read_body(request, agent[0], until_closed=False)
            refresh = self._swapper.refresh(body)
        # Many sites share a front, which goes by this header and not by the name that was dialled.
        request.put("Host", str(Endpoint(origin.host, origin.port)).removesuffix(origin.usual_port))
        request.put("Connection", "Upgrade" if request.get("upgrade") else "close")
        if holds_key or refresh:
            request.put("Accept-Encoding", "identity")
        if refresh:
            request.put("Accept", "application/json")
            with self._swapper.refreshing:
                host[1].write(request.encode(refresh.body))
                async with asyncio.timeout(_REFRESH_SECONDS):
                    return await self._pass_answer(host[0], agent[1], refresh=refresh, is_checked=True)
        host[1].write(request.encode(body))
        sending = asyncio.create_task(_copy(agent[0], host[1]))
        # A client that leaves ends the request, so that the model stops too.
        sending.add_done_callback(lambda _: host[1].transport.abort())
        await self._pass_answer(host[0], agent[1], refresh=None, is_checked=holds_key and line[1] != "HEAD")

    async def _pass_answer(
        self, source: StreamReader, agent: StreamWriter, *, refresh: Refresh | None, is_checked: bool
    ) -> None:
        """Passes an answer on. Streams and files go as they come, while JSON and errors are read first."""
        while True:
            head = await _Head.read(source)
            if not (line := _STATUS.fullmatch(head.first)):
                raise ValueError("its answer is not HTTP")
            if (status := int(line[1])) == 101 or status >= 200:
                break
            agent.write(self._swapper.conceal(head.encode()))
        if status != 101:
            head.put("Connection", "close")
        may_tell = refresh or status >= 300 or re.match(r"[^;]*[/+]json\b", head.get("content-type"))
        if not (is_checked and may_tell) or status in (101, 204, 304):
            agent.write(self._swapper.conceal(head.encode()))
            return await _copy(source, agent)
        if head.get("content-encoding") not in ("", "identity"):
            raise ValueError("its answer is compressed, though that was not asked for")
        body = await _read_body(head, source, until_closed=True)
        if (checked := self._swapper.answer(body, refresh)) is None and refresh and status < 300:
            raise ValueError("it did not give its new tokens as JSON")
        agent.write(self._swapper.conceal(head.encode(checked or self._swapper.conceal(body))))


async def _copy(source: StreamReader, target: StreamWriter) -> None:
    with suppress(OSError):
        while data := await source.read(_CHUNK):
            target.write(data)
            await target.drain()


async def _read_body(head: _Head, source: StreamReader, *, until_closed: bool) -> bytes:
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
    return bytes(body)
