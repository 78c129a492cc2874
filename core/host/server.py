"""The host: it serves one gateway on its standard streams, and ends when they close.

Each request has a channel and a thread of its own, so none waits for another.
"""

import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

from core.host import frames, operations
from core.host import messages as m
from core.host.belongings import Belongings
from core.host.commands.spawner import Spawner
from core.host.commands.starting import Commands
from core.host.errors import ToolError
from core.host.files.skills import stamp
from core.host.frames import Link
from core.host.operations import Here
from core.host.policy import Policy
from core.host.repositories.covering import has_nothing_to_carry
from core.host.repositories.operations import carry, who
from core.host.runners import Runners
from core.host.sandbox.bubblewrap import Bubblewrap
from core.host.sandbox.planner import Planner

_WATCH_SECONDS = 0.5
_PARTING_SECONDS = 3
_KILLED = 137


class Channel:
    def __init__(self, number: int, write: Callable[[bytes], None]) -> None:
        self.inbox: SimpleQueue[bytes | None] = SimpleQueue()
        """None follows the gateway's last message."""
        self._number, self._write = number, write
        self._lock = threading.Lock()
        self._cancelled = False
        self._cancel: Callable[[], None] | None = None

    def send(self, message: bytes) -> None:
        for frame in frames.frames_of(self._number, message):
            self._write(frame)

    def on_cancel(self, action: Callable[[], None] | None) -> None:
        with self._lock:
            self._cancel = action
            if action and self._cancelled:
                action()

    def cancel(self) -> None:
        self.inbox.put(None)
        with self._lock:
            self._cancelled = True
            if self._cancel:
                self._cancel()


class Host:
    def __init__(self, setup: m.Setup, spawner: Spawner) -> None:
        os.environ.update(setup.environment)
        self._state = setup.state
        planner = Planner(setup.state)
        self.bubblewrap = Bubblewrap(enabled=setup.sandbox)
        self.runners = Runners(setup.state, planner, self.bubblewrap, spawner, setup.ripgrep)
        self._commands = Commands(setup, planner, self.bubblewrap, spawner)
        self._belongings = Belongings(setup.state)

    def serve(self, request: m.Message, channel: Channel) -> None:
        match request:
            case m.Call():
                if operations.find(request.operation).outside:
                    self._commands.ahead.settle(request.policy.workspace)
                channel.send(self.runners.call(self._belongings.for_call(request), channel.on_cancel))
            case m.Start():
                with self._belongings.for_start(request) as start:
                    policy = None if start.command.program else start.policy
                    self._relay(start.key, self._commands.start(start), channel, policy)
            case m.Attach():
                self._relay(request.key, self._commands.attach(request.key), channel)
            case m.Release():
                self._commands.release(request.key)
                channel.send(m.Returned(None).encode())
            case m.ListCommands():
                channel.send(m.Returned(self._commands.keys()).encode())
            case m.Watch():
                _watch(request, channel)
            case _:
                raise LookupError(f"{type(request).__name__} is no request")

    def _relay(self, key: str, keeper: Link | None, channel: Channel, policy: Policy | None = None) -> None:
        """Joins the gateway to a keeper. For one that has gone, its record speaks."""

        def pass_on(keeper: Link) -> None:
            while message := channel.inbox.get():
                keeper.send(message)
            keeper.hang_up()

        if keeper:
            threading.Thread(target=pass_on, args=[keeper], daemon=True).start()
            last = b""
            while message := keeper.receive():
                if policy and isinstance(ended := m.decode(message), m.Ended):
                    keeper.close()
                    return self._carry(ended, policy, channel)
                channel.send(last := message)
            keeper.close()
            if last and isinstance(m.decode(last), m.Ended | m.Failed):
                return None
        for message in self._commands.record(key):
            channel.send(message)

    def _carry(self, ended: m.Ended, policy: Policy, channel: Channel) -> None:
        """Tells of a command's end, and carries its commits over unasked, which spares a round trip.

        The end is told first, so that carrying doesn't count towards the command's time. A command that was
        killed is left alone, since its workspace may be about to go.
        """
        with suppress(OSError):  # The gateway then asks.
            ended.carried = has_nothing_to_carry(self._state, policy)
        channel.send(ended.encode())
        if not ended.carried and ended.code != _KILLED:
            with suppress(OSError, ToolError):
                here = Here(root=policy.workspace, state=self._state, given=who(policy))
                channel.send(m.Ended(ended.code, not carry.run_outside(here, take=False)).encode())


def _watch(request: m.Watch, channel: Channel) -> None:
    known = None
    while True:
        if (stamps := {path: stamp(path) for path in request.paths}) != known:
            channel.send(m.Stamps(known := stamps).encode())
        with suppress(Empty):
            if channel.inbox.get(timeout=_WATCH_SECONDS) is None:
                return


class _Server:
    def __init__(self) -> None:
        self._spawner = Spawner()  # It must be forked before there are threads.
        self._host: Host | None = None
        self._channels: dict[int, tuple[Channel, threading.Thread]] = {}
        self._writing = threading.Lock()

    def run(self) -> None:
        pieces: dict[int, list[bytes]] = {}
        while frame := frames.read_frame(sys.stdin.buffer):
            number, kind, piece = frame
            known = self._channels.get(number)
            if kind == frames.CLOSE:
                pieces.pop(number, None)
                known[0].cancel() if known else self._write(frames.closing_frame(number))
                continue
            pieces.setdefault(number, []).append(piece)
            if kind == frames.LAST:
                message = b"".join(pieces.pop(number))
                known[0].inbox.put(message) if known else self._open(number, message)
        self._part()

    def _open(self, number: int, request: bytes) -> None:
        channel = Channel(number, self._write)
        thread = threading.Thread(target=self._serve, args=[number, channel, request], daemon=True)
        self._channels[number] = channel, thread
        thread.start()

    def _serve(self, number: int, channel: Channel, data: bytes) -> None:
        try:
            if isinstance(request := m.decode(data), m.Setup):
                self._host = Host(request, self._spawner)
                channel.send(m.Ready(self._host.bubblewrap.problem).encode())
            elif self._host:
                self._host.serve(request, channel)
        except Exception as error:
            channel.send(m.Failed.of(error).encode())
        finally:
            del self._channels[number]
            channel.cancel()
            self._write(frames.closing_frame(number))

    def _write(self, frame: bytes) -> None:
        rest = memoryview(frame)
        with self._writing, suppress(OSError):  # The end of the input tells of a gateway that has gone.
            while rest:
                rest = rest[os.write(1, rest) :]

    def _part(self) -> None:
        deadline = time.monotonic() + _PARTING_SECONDS
        for channel, _ in (left := list(self._channels.values())):
            channel.cancel()
        for _, thread in left:
            thread.join(max(0, deadline - time.monotonic()))
        if self._host:
            self._host.runners.close_idle()
        self._spawner.close()


def main() -> None:
    _Server().run()
    os._exit(0)
