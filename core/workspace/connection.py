"""One connection to a host, with a channel for each request. Nothing that the host sends is trusted."""

import asyncio
import itertools
import logging
import os
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from core.host import frames
from core.host import messages as m
from core.host.codec import Malformed
from core.host.errors import ToolError
from core.workspace.arrival import Facts, arrive
from core.workspace.errors import Unusable, last_words, printable
from core.workspace.protocols import Unreachable
from core.workspace.routes import Far, Route

log = logging.getLogger(__name__)

_START_SECONDS = 60
_PARTING_SECONDS = 4
_JSON_BYTES = 2**24
_ERROR_BYTES = 2000
_UNREAD_BYTES = 2**26
_MISSED_BEATS = 4
_BEATS_BETWEEN_LOOKS = 3
_PING = frames.closing_frame(0)
"""A host answers this in kind, since no channel has that number."""


class Channel:
    def __init__(
        self, number: int, writer: asyncio.StreamWriter, on_message: Callable[[m.Message], None], largest: int
    ) -> None:
        """Opens a channel.

        `on_message` must not wait. It raises `Malformed` to have the connection dropped.
        """
        self.closed = asyncio.Event()
        """The host has ended the channel, or has gone."""
        self.only_watches = False
        self._number, self._writer, self._on_message, self._largest = number, writer, on_message, largest
        self._pieces = bytearray()
        self._open = True

    def post(self, message: m.Message) -> None:
        self.only_watches = isinstance(message, m.Watch)
        for frame in frames.frames_of(self._number, message.encode()):
            self._write(frame)

    async def send(self, message: m.Message) -> None:
        """Sends a message in frames, so that other channels' can get in between those of a long one."""
        for frame in frames.frames_of(self._number, message.encode()):
            self._write(frame)
            with suppress(ConnectionError):
                await self._writer.drain()

    def close(self) -> None:
        self._write(frames.closing_frame(self._number))
        self._open = False

    def receive(self, piece: bytes, *, last: bool) -> None:
        self._pieces += piece
        if len(self._pieces) > self._largest:
            raise Malformed("a message is too large")
        if last:
            message, self._pieces = m.decode(bytes(self._pieces), _JSON_BYTES), bytearray()
            self._on_message(message)

    def _write(self, frame: bytes) -> None:
        if self._open and not (self.closed.is_set() or self._writer.is_closing()):
            self._writer.write(frame)


class Connection:
    def __init__(self, host: asyncio.subprocess.Process, route: Route) -> None:
        self.problem: str | None = None
        self.facts: Facts | None = None
        """Only a far machine gives these."""
        self._host, self._route = host, route
        self._arrived = asyncio.Event()
        self._missed = 0
        self._advice: str | None = None
        self._beating: asyncio.Task[None] | None = None
        self._renewing: asyncio.Task[None] | None = None
        self._numbers = itertools.count(1)
        self._channels: dict[int, Channel] = {}
        self._complaints = b""
        self._fault = ""
        self._reading = asyncio.create_task(self._read())
        self._listening = asyncio.create_task(self._read_complaints())

    @classmethod
    async def open(cls, route: Route) -> "Connection":
        if route.far and route.far.prepare:
            await route.far.prepare()
        try:
            host = await _spawn(route.command, route.environment)
        except OSError as error:
            if route.far:
                raise _not_installed(route.command, error) from None
            raise Unreachable(f"The workspace's host could not start: {error.strerror}.") from None
        connection = cls(host, route)
        try:
            async with asyncio.timeout(_START_SECONDS):
                await connection._arrived.wait()
            setup = replace(route.setup, state=connection.facts.state) if connection.facts else route.setup
            if route.far and connection.facts and (objection := route.far.objection(connection.facts, setup)):
                raise Unusable(objection)
            ready = await connection.ask(setup, _START_SECONDS)
            if not isinstance(ready, m.Ready):
                raise Unreachable(
                    f"The workspace's host could not start: {getattr(ready, 'text', '')[-300:]}"
                )
        except BaseException as error:
            await connection.close()
            if isinstance(error, TimeoutError):
                raise Unreachable(f"The workspace's host gave no answer within {_START_SECONDS} s.") from None
            raise
        connection.problem = ready.problem and printable(ready.problem[:500])
        return connection

    @property
    def alive(self) -> bool:
        return not (self._reading.done() or self._reading.cancelling())

    def channel(self, on_message: Callable[[m.Message], None], largest: int = 2**20) -> Channel:
        assert self._host.stdin
        take = (lambda message: on_message(_tamed(message))) if self._route.far else on_message
        channel = Channel(number := next(self._numbers), self._host.stdin, take, largest)
        if self.alive:
            self._channels[number] = channel
        else:
            channel.closed.set()
        return channel

    async def ask(self, request: m.Message, seconds: float, largest: int = 2**20) -> m.Message:
        """Sends a request, and returns its one reply.

        If this is cancelled or raises `TimeoutError`, the host has first been given time to stop.
        """
        replies: list[m.Message] = []

        def take(message: m.Message) -> None:
            if replies:
                raise Malformed("a request has two answers")
            replies.append(message)

        channel = self.channel(take, largest)
        try:
            async with asyncio.timeout(seconds):
                await channel.send(request)
                await channel.closed.wait()
        except BaseException:
            channel.close()
            with suppress(TimeoutError):
                async with asyncio.timeout(_PARTING_SECONDS):
                    await channel.closed.wait()
            raise
        if not replies:
            raise self.unreachable()
        return replies[0]

    def unreachable(self) -> Unreachable:
        if self._advice:
            return Unusable(self._advice)
        cause = self._fault or last_words(self._complaints)
        return Unreachable(
            f"The workspace's host is out of reach{f' ({cause})' if cause else ''}. Try again."
        )

    async def close(self) -> None:
        """Ends the connection and its host. Commands with a lease go on."""
        assert self._host.stdin and self._host.stdout
        self._host.stdin.close()
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(_PARTING_SECONDS):
                    await asyncio.wait([self._reading])
                    while await self._host.stdout.read(2**16):  # A pipe with unread bytes would never close.
                        pass
                    await self._host.wait()
        finally:
            self._kill()
            self._reading.cancel()
            self._listening.cancel()
        await asyncio.wait(filter(None, [self._reading, self._listening, self._beating, self._renewing]))

    async def _read(self) -> None:
        assert self._host.stdout and self._host.stdin
        read = self._host.stdout.readexactly
        try:
            if self._route.far:
                await self._arrive(self._route.far)
            self._arrived.set()
            while True:
                number, kind, length = frames.HEADER.unpack(await read(frames.HEADER.size))
                if length > frames.PIECE_BYTES:
                    raise Malformed("a frame is too large")
                piece = await read(length)
                self._missed = 0
                if self._route.far and self._host.stdin.transport.get_write_buffer_size() > _UNREAD_BYTES:
                    raise Malformed("it reads nothing that it is sent")
                if (channel := self._channels.get(number)) and kind == frames.CLOSE:
                    self._channels.pop(number).closed.set()
                elif channel:
                    channel.receive(piece, last=kind == frames.LAST)
        except Malformed as error:
            self._fault = f"it broke the protocol: {error}"
            log.warning("A workspace's host is dropped, since %s", self._fault)
            self._kill()
        except Unusable as error:
            self._advice = str(error)
        except asyncio.IncompleteReadError:
            await asyncio.wait([self._listening], timeout=0.1 if self._arrived.is_set() else 2)
            if self._route.far and not self._arrived.is_set():
                self._advice = self._route.far.advice(self._complaints.decode(errors="replace"))
        finally:
            self._arrived.set()
            for task in filter(None, [self._beating, self._renewing]):
                task.cancel()
            while self._channels:
                self._channels.popitem()[1].closed.set()

    async def _arrive(self, far: Far) -> None:
        assert self._host.stdout and self._host.stdin
        code, state = await asyncio.to_thread(far.code), self._route.setup.state
        self.facts = await arrive(
            self._host.stdout, self._host.stdin, code, state, heartbeat=far.heartbeat, masked=far.masked
        )
        self._beating = asyncio.create_task(self._beat(far.heartbeat))
        self._renewing = asyncio.create_task(self._renew(far))

    async def _renew(self, far: Far) -> None:
        """Ends the connection once it is stale and nothing runs over it. The next request opens another."""

        def is_idle() -> bool:
            return all(each.only_watches for each in self._channels.values())

        while far.is_stale:
            await asyncio.sleep(far.heartbeat * _BEATS_BETWEEN_LOOKS)
            with suppress(Unreachable):
                if is_idle() and await far.is_stale() and is_idle():
                    self._kill()
                    self._reading.cancel()
                    return

    async def _beat(self, seconds: float) -> None:
        """Pings the host, and drops the link if it stays silent.

        It counts beats and not time, so that a pause of the gateway's own doesn't condemn the link.
        """
        assert self._host.stdin
        while self._missed < _MISSED_BEATS:
            self._missed += 1
            if not self._host.stdin.is_closing():
                self._host.stdin.write(_PING)
            await asyncio.sleep(seconds)
        self._fault = f"it was silent for {seconds * _MISSED_BEATS:g} s"
        self._kill()
        self._reading.cancel()

    async def _read_complaints(self) -> None:
        assert self._host.stderr
        while data := await self._host.stderr.read(2**16):
            self._complaints = (self._complaints + data)[-_ERROR_BYTES:]

    def _kill(self) -> None:
        if self._host.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                if self._route.far:  # Its program may have children, such as a jump host's `ssh`.
                    os.killpg(self._host.pid, signal.SIGKILL)
                else:
                    self._host.kill()


def _tamed(message: m.Message) -> m.Message:
    """Makes a far host's failure a plain one. It may name none of the gateway's own errors, nor crash it."""
    if not isinstance(message, m.Failed):
        return message
    if not message.error:
        log.error("A machine's host failed: %a", message.text[-4000:])
        return m.Failed("The machine's host failed. Sidegate's log has the cause.")
    kinds: list[type[ToolError]] = [ToolError]
    for kind in kinds:
        kinds += [each for each in kind.__subclasses__() if each.__module__.startswith("core.host.")]
    is_its_own = any(each.__name__ == message.error for each in kinds)
    return m.Failed(printable(message.text[:10_000]), message.error if is_its_own else ToolError.__name__)


async def run_engine(
    program: Sequence[str], words: Sequence[str], environment: Mapping[str, str], given: bytes, seconds: float
) -> str:
    """Returns what a program such as `kubectl` printed, or raises `Unreachable`."""
    try:
        child = await _spawn([*program, *words], environment)
    except OSError as error:
        raise _not_installed(program, error) from None
    try:
        async with asyncio.timeout(seconds):
            output, complaints = await child.communicate(given)
    except TimeoutError:
        raise Unreachable(f"`{program[0]} {words[0]}` gave no answer within {seconds:g} s.") from None
    finally:
        if child.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
                await child.wait()
    if child.returncode:
        raise Unreachable(f"`{program[0]} {words[0]}` failed: {last_words(complaints)}.")
    return output.decode(errors="replace")


async def _spawn(command: Sequence[str], environment: Mapping[str, str]) -> asyncio.subprocess.Process:
    pipe = asyncio.subprocess.PIPE
    return await asyncio.create_subprocess_exec(
        *command, stdin=pipe, stdout=pipe, stderr=pipe, cwd="/", env=environment, start_new_session=True
    )


def _not_installed(command: Sequence[str], error: OSError) -> Unusable:
    return Unusable(f"{command[0]} could not start: {error.strerror}. Install it.")
