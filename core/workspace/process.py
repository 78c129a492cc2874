"""A command on a machine, as the gateway follows it."""

import asyncio
import itertools
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

from core.host import messages as m
from core.host.addresses import split_host
from core.host.codec import Malformed
from core.host.policy import Network
from core.host.transcript import Transcript
from core.support.clock import Clock
from core.support.tasks import Tasks
from core.workspace.connection import Channel, Connection
from core.workspace.errors import MachineLost
from core.workspace.protocols import CommandLost, Streams, Unreachable
from core.workspace.streams import StreamCarrier

_KILL_SECONDS = 3
_START_ATTEMPTS = 3
_LONGEST_PAUSE_SECONDS = 30
_MOST_REFUSED = 20
_KILLED = 137


@dataclass
class Reach:
    """What a process needs of its machine."""

    connect: Callable[[], Awaitable[Connection]]
    release: Callable[[str], None]
    tasks: Tasks = field(default_factory=Tasks)
    leaving: bool = False
    """The gateway is stopping, so a command with a lease is left to the next one."""


class HostedProcess:
    def __init__(self, reach: Reach, request: m.Start | m.Attach) -> None:
        self.output = Transcript()
        self.carried = False
        self._reach, self._request = reach, request
        self._lasting = isinstance(request, m.Attach) or bool(request.command.lease)
        self._channel: Channel | None = None
        self._started = False
        self._is_far = False
        """Another machine has been sent the request, so the command may run there whatever the link does."""
        self._heard = asyncio.Event()
        """The host has answered for it on the present connection."""
        self._answered, self._over = asyncio.Event(), asyncio.Event()
        self._outcome: int | Exception | None = None
        self._orders: dict[type, m.Message] = {}
        """These are sent again on each new connection."""
        self._refused: list[tuple[str, bool]] = []
        self._listeners: list[Callable[[str, bool], None]] = []
        self._streams = StreamCarrier(self._post, reach.tasks)
        self._stdio: socket.socket | None = None
        self._numbers = itertools.count(-1, -1)
        self._listening: asyncio.Queue[int] = asyncio.Queue(1)
        self._exposing = asyncio.Lock()
        self._exposed: dict[int, int] = {}
        if isinstance(request, m.Start) and request.command.program:
            self._stdio = self._streams.pair(m.STDIO)
        reach.tasks.start(self._follow()).add_done_callback(self._finish)

    async def begun(self) -> bool:
        """Waits until the command has started.

        Returns False if there is no such command, and raises what kept it from starting.
        """
        await self._answered.wait()
        if not self._started and self._stdio:
            self._stdio.close()
        if not self._started and isinstance(self._outcome, Exception):
            if isinstance(self._request, m.Attach) and isinstance(self._outcome, CommandLost):
                return False
            raise self._outcome
        return True

    async def wait(self) -> int:
        await self._over.wait()
        if isinstance(self._outcome, int):
            return self._outcome
        raise self._outcome or CommandLost()

    async def wait_or_kill(self, clock: Clock, seconds: float) -> int | None:
        try:
            async with clock.deadline(clock.now() + seconds):
                return await self.wait()
        except TimeoutError:
            # The host may be carrying the commits of a command that has ended in time.
            return self._outcome if isinstance(self._outcome, int) else await self._outcome_meanwhile()
        finally:
            await self.kill()

    async def _outcome_meanwhile(self) -> int | None:
        """Returns the exit code of a command that ended while its machine was out of reach, if it did."""
        if not self._is_far or self._heard.is_set():
            return None
        await self._heard.wait()
        with suppress(TimeoutError):
            async with asyncio.timeout(_KILL_SECONDS):
                return await self.wait()
        return None

    async def kill(self) -> None:
        if self._over.is_set() or (self._lasting and self._reach.leaving):
            return
        self._order(m.Kill())
        with suppress(TimeoutError):
            async with asyncio.timeout(_KILL_SECONDS):
                await self._over.wait()

    def release(self) -> None:
        if not self._lasting:
            self._order(m.Kill())
        elif not self._reach.leaving:
            self._reach.release(self._request.key)

    def allow(self, network: Network) -> None:
        self._order(m.Allow(network))

    def on_refused(self, listener: Callable[[str, bool], None]) -> None:
        self._listeners.append(listener)
        for refused in self._refused:
            listener(*refused)

    async def stdio(self, line_bytes: int) -> Streams:
        return await asyncio.open_unix_connection(sock=self._stdio, limit=line_bytes)

    async def connect(self, port: int) -> Streams:
        if not self._channel:
            raise Unreachable("The command has ended, or its machine is out of reach.")
        self._post(m.Opened(number := next(self._numbers), port))
        return await asyncio.open_unix_connection(sock=self._streams.pair(number))

    async def expose(self, port: int) -> int:
        async with self._exposing:
            self._post(m.Listen())
            if not (inner := 0 if self._over.is_set() else await self._listening.get()):
                raise Unreachable("The command has ended, or its machine is out of reach.")
            self._exposed[inner] = port
            return inner

    def _order(self, message: m.Message) -> None:
        self._orders[type(message)] = message
        self._post(message)

    def _post(self, message: m.Message) -> None:
        if self._channel:
            self._channel.post(message)

    async def _follow(self) -> None:
        for attempt in itertools.count(1):
            try:
                await self._follow_on(await self._reach.connect())
            except MachineLost as error:
                self._outcome = error
            except Unreachable as error:
                starting = isinstance(self._request, m.Start) and not self._is_far
                if not self._lasting or (starting and attempt >= _START_ATTEMPTS):
                    self._outcome = error
            if self._outcome is not None:
                return
            await asyncio.sleep(min(0.05 * 2 ** min(attempt, 16), _LONGEST_PAUSE_SECONDS))

    async def _follow_on(self, connection: Connection) -> None:
        self._channel = channel = connection.channel(self._take)
        self._is_far = connection.facts is not None
        try:
            for message in (self._request, *self._orders.values()):
                channel.post(message)
            await channel.closed.wait()
        finally:
            channel.close()
            self._channel = None
            self._heard.clear()
            self._streams.end_all()
        if self._outcome is None:
            raise connection.unreachable()

    def _take(self, message: m.Message) -> None:
        match message:
            case m.Ended() | m.Unknown() | m.Failed() if self._outcome is not None:
                # The first outcome is final. A stream's last messages may cross it, and be answered too.
                self.carried = self.carried or (isinstance(message, m.Ended) and message.carried)
            case m.Started():
                self._started, self._request = True, m.Attach(self._request.key)
                self._answered.set()
                self._heard.set()
            case m.Printed():
                self.output.put(message.position, message.text)
            case m.Refused():
                self._note_refused(message)
            case m.Ended() if message.code is not None:
                self._outcome = message.code if 0 <= message.code < 256 else _KILLED
                self.carried = message.carried
            case m.Ended() | m.Unknown():
                self._outcome = CommandLost("The command was cut off, and its outcome is unknown.")
            case m.Failed():
                self._outcome = message.exception()
            case m.Listening() if not self._listening.full():
                self._listening.put_nowait(message.port)
            case m.Opened() if message.stream > 0 and message.port in self._exposed:
                self._streams.dial(message.stream, self._exposed[message.port])
            case m.Opened():
                self._post(m.Data(message.stream, b""))
            case m.Data() | m.Taken():
                self._streams.take(message)

    def _note_refused(self, message: m.Refused) -> None:
        try:
            refused = str(split_host(message.host)), message.private
        except ValueError:
            raise Malformed("a refused host is no host") from None
        if refused not in self._refused and len(self._refused) < _MOST_REFUSED:
            self._refused.append(refused)
            for listener in self._listeners:
                asyncio.get_running_loop().call_soon(listener, *refused)

    def _finish(self, _: object) -> None:
        if self._outcome is None:
            self._outcome = Unreachable("Sidegate is shutting down. Try again once it is back.")
        if not self._listening.full():
            self._listening.put_nowait(0)
        self._streams.end_all()
        self._answered.set()
        self._heard.set()
        self._over.set()
