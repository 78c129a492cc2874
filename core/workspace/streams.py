"""Carries a command's streams between its channel and sockets in the gateway."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from core.host import messages as m
from core.host.codec import Malformed
from core.support.tasks import Tasks
from core.workspace.protocols import Streams

_CHUNK = 2**16
_MOST = 256


class _Stream:
    def __init__(self) -> None:
        self.inbox: asyncio.Queue[bytes] = asyncio.Queue()
        self.window = asyncio.Semaphore(m.WINDOW)


class StreamCarrier:
    def __init__(self, post: Callable[[m.Message], None], tasks: Tasks) -> None:
        self._post, self._tasks = post, tasks
        self._streams: dict[int, _Stream] = {}

    def pair(self, number: int) -> socket.socket:
        """Carries a stream from this moment on, and returns the gateway's end of it."""
        ours, theirs = socket.socketpair()
        self._add(number, partial(asyncio.open_unix_connection, sock=theirs))
        return ours

    def dial(self, number: int, port: int) -> None:
        if len(self._streams) >= _MOST or number in self._streams:
            raise Malformed("it opens too many streams")
        self._add(number, partial(asyncio.open_connection, "127.0.0.1", port))

    def take(self, message: m.Data | m.Taken) -> None:
        if not (stream := self._streams.get(message.stream)):
            return None
        if isinstance(message, m.Taken):
            return stream.window.release()
        if stream.inbox.qsize() > m.WINDOW:
            raise Malformed("a stream overruns its window")
        stream.inbox.put_nowait(message.data)

    def end_all(self) -> None:
        """Ends every stream. What has arrived is still delivered."""
        while self._streams:
            self._streams.popitem()[1].inbox.put_nowait(b"")

    def _add(self, number: int, opening: Callable[[], Awaitable[Streams]]) -> None:
        self._streams[number] = stream = _Stream()
        self._tasks.start(self._carry(number, stream, opening))

    async def _carry(self, number: int, stream: _Stream, opening: Callable[[], Awaitable[Streams]]) -> None:
        try:
            reader, writer = await opening()
        except OSError:
            self._streams.pop(number, None)
            return self._post(m.Data(number, b""))
        sending = self._tasks.start(self._send(number, stream, reader))
        try:
            while data := await stream.inbox.get():
                with suppress(OSError):
                    if not writer.is_closing():
                        writer.write(data)
                        await writer.drain()
                self._post(m.Taken(number))
            with suppress(OSError):
                writer.write_eof()
            if number in self._streams:  # The other direction may go on, until the channel closes.
                sending.add_done_callback(lambda _: stream.inbox.put_nowait(b""))
                await stream.inbox.get()
        finally:
            self._streams.pop(number, None)
            sending.cancel()
            writer.close()

    async def _send(self, number: int, stream: _Stream, reader: asyncio.StreamReader) -> None:
        with suppress(OSError):
            while await stream.window.acquire() and (data := await reader.read(_CHUNK)):
                self._post(m.Data(number, data))
        self._post(m.Data(number, b""))
