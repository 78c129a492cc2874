"""The process that keeps one command: its output, its limits, its proxy and its lease.

It belongs to no host. Any later one finds it by the socket in the command's record, and finds the outcome
there once it has gone.
"""

import codecs
import errno
import itertools
import os
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from core.host import messages as m
from core.host.addresses import PRIVATE
from core.host.codec import pack
from core.host.commands.disk import FULL, DiskWatch
from core.host.commands.loopback import Loopback
from core.host.commands.proxy import Proxy
from core.host.commands.running import BareRun, Launch, SandboxedRun, WaitingRun
from core.host.commands.streams import Stream, accept_all, in_thread
from core.host.frames import Link
from core.host.keys.swapping import Swapper
from core.host.locks import sharing
from core.host.policy import Network
from core.host.sandbox import usage
from core.host.sandbox.home import SandboxHome
from core.host.transcript import Transcript

SOCKET, OUTCOME = "keeper", "outcome"
_FLOOD_BYTES = 64_000_000
_BRIEF_SECONDS = 0.005
_SAMPLE_SECONDS = 0.25
_BETWEEN_SENDS_SECONDS = 0.02
_PARTING_SECONDS = 5
_MOST_REFUSED = 20
_MOST_STREAMS = 64
_decoder = codecs.getincrementaldecoder("utf-8")


def keep(descriptors: Sequence[int]) -> None:
    """Runs a keeper.

    The descriptors are the host's connection, the record's socket, and the loopback's if it has one.
    """
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    link, listener = Link(socket.socket(fileno=descriptors[0])), socket.socket(fileno=descriptors[1])
    loopback, launch, keeper = Loopback(*descriptors[2:]) if descriptors[2:] else None, _received(link), None
    if launch and launch.ahead:
        keeper = _Keeper(launch, loopback)
        link.send(m.Started().encode())
        if not ((launch := _received(link)) and keeper.take_on(launch)):
            keeper.give_up()
            keeper = None
    if not launch:
        return
    try:
        keeper = keeper or _Keeper(launch, loopback)
    except ValueError:
        link.send(m.Failed("The command holds a NUL or broken Unicode. Write it as an escape.").encode())
    except (OSError, subprocess.SubprocessError) as error:
        advice = " Write it to a file, and run that." if getattr(error, "errno", 0) == errno.E2BIG else ""
        cause = getattr(error, "strerror", error)
        link.send(m.Failed(f"The command could not start: {cause}.{advice}").encode())
    else:
        keeper.run(link, listener)


def _disk_watch(launch: Launch) -> DiskWatch:
    return DiskWatch([each for each in (launch.folder, launch.home) if each])


def _received(link: Link) -> Launch | None:
    return launch if (data := link.receive()) and isinstance(launch := m.decode(data), Launch) else None


class _Keeper:
    def __init__(self, launch: Launch, loopback: Loopback | None) -> None:
        self._launch, self._loopback = launch, loopback
        self._home = SandboxHome(launch.home) if launch.home else None
        self._output = Transcript()
        self._refused: list[m.Refused] = []
        self._stopped_for = ""
        self._code = 0
        self._ended = threading.Event()
        self._changed = threading.Condition()
        self._followers: dict[Link, threading.Thread] = {}
        self._followed_at = time.monotonic()
        self._numbers = itertools.count(1)
        self._pipe, printing = os.pipe()
        self._stdio, theirs = socket.socketpair()
        self._streams: dict[Link, dict[int, Stream]] = {}
        self._disk = _disk_watch(launch)
        self._swapper = Swapper(launch.keys) if launch.keys else None
        self._proxy = Proxy(launch.proxies, self._new_socket, self._note_refused, self._swapper)
        self._accepting = threading.Lock()
        self._at_work = ExitStack()
        self._run: SandboxedRun | BareRun
        if launch.ahead:
            self._run = WaitingRun(launch, (self._pipe, printing), loopback)
            return
        self._at_work.enter_context(sharing(launch.locks))
        with theirs, self._disk.limiting():
            both = theirs.fileno()
            streams = (both, both, printing) if launch.piped else (subprocess.DEVNULL, printing, printing)
            self._run = (
                SandboxedRun(launch, streams, loopback) if launch.bubblewrap else BareRun(launch, streams)
            )
        os.close(printing)

    def take_on(self, launch: Launch) -> bool:
        """Runs a command in the sandbox that was built ahead, if that will do."""
        assert isinstance(self._run, WaitingRun)
        if (launch.home, launch.proxies) != (self._launch.home, self._launch.proxies):
            return False
        self._launch, self._disk = launch, _disk_watch(launch)
        self._proxy.allow(launch.network)  # The command may use a forwarded port at once.
        with suppress(OSError), self._disk.limiting():
            self._at_work.enter_context(sharing(launch.locks))
            return self._run.begin(launch)
        return False

    def give_up(self) -> None:
        assert isinstance(self._run, WaitingRun) and self._run.proxy
        self._run.stop()
        self._run.wait()
        self._at_work.close()
        self._run.proxy.close()
        self._proxy.allow(Network())

    def run(self, first: Link, listener: socket.socket) -> None:
        signal.signal(signal.SIGTERM, lambda *_: self._stop("its keeper was told to end"))
        if isinstance(self._run, SandboxedRun) and self._run.proxy:
            self._proxy.allow(self._launch.network)
        elif self._launch.bubblewrap and (self._launch.network.public or self._launch.network.hosts):
            self._tell("It has no network, since this machine lets nothing enter a sandbox's namespaces.")
        self._greet(first, piped=self._launch.piped)
        reader = in_thread(self._read_output)
        in_thread(self._attend, listener)
        code = self._run.wait()
        self._at_work.close()
        reader.join(1)
        if self._swapper:
            self._swapper.close()
        deadline = time.monotonic() + _PARTING_SECONDS
        for stream in [each for streams in list(self._streams.values()) for each in list(streams.values())]:
            stream.sent_all.wait(max(0, deadline - time.monotonic()))
        if not self._finish(code if code >= 0 else 128 - code):
            self._await_room(listener)
        if self._swapper:
            listener.close()
            self._swapper.linger()

    def _attend(self, listener: socket.socket) -> None:
        """Starts the other threads, unless the command is over at once. Connections queue up meanwhile."""
        if self._ended.wait(_BRIEF_SECONDS):
            return
        if isinstance(self._run, SandboxedRun) and self._run.proxy:
            in_thread(self._proxy.serve, self._run.proxy, self._run.password)
        if self._launch.record:
            self._accept(listener)
        if self._swapper:
            in_thread(self._swapper.keep_in_step)
        in_thread(self._watch)
        self._watch_disk()

    def _accept(self, listener: socket.socket) -> None:
        if self._accepting.acquire(blocking=False):
            in_thread(accept_all, listener, self._serve)

    def _finish(self, code: int) -> bool:
        """Tells the followers of the end, and returns whether the record has it too."""
        if code == 128 + signal.SIGXFSZ or (code and self._disk.has_run_low()):
            self._stopped_for = self._stopped_for or FULL
        if self._stopped_for:
            self._tell(f"Stopped: {self._stopped_for}.")
        with suppress(OSError):
            if self._home and self._home.exceeds(limit := self._launch.limits.temp_mb * 2**20):
                named = f"{limit >> 20:,} MB (the setting sandbox_temp_mb)"
                emptied = self._home.free_space(limit)
                self._tell(f"The home folder and /tmp held over {named}, so {emptied} emptied.")
        with self._changed:
            self._code = code
            is_recorded = self._record_outcome()
            self._ended.set()
            self._changed.notify_all()
            senders = list(self._followers.values())
        for sender in senders:
            sender.join(_PARTING_SECONDS)
        return is_recorded

    def _record_outcome(self) -> bool:
        """Returns False if the outcome is still wanted, and could not be written."""
        if record := self._launch.record:
            outcome = [m.Started(), *self._news(0, 0), m.Ended(self._code)]
            try:
                (record / OUTCOME).write_bytes(pack([each.encode() for each in outcome]))
            except OSError:
                return not record.is_dir()
        return True

    def _await_room(self, listener: socket.socket) -> None:
        """Speaks for the record while the disk is full, for as long as the lease."""
        self._accept(listener)
        deadline = time.monotonic() + self._launch.lease
        while time.monotonic() < deadline and not self._record_outcome():
            time.sleep(_SAMPLE_SECONDS)

    def _read_output(self) -> None:
        decoder, received = _decoder("replace"), 0
        while data := os.read(self._pipe, 2**16):
            self._print(decoder.decode(data))
            if (received := received + len(data)) > _FLOOD_BYTES:
                return self._stop(f"it printed over {_FLOOD_BYTES // 1_000_000} MB")
        self._print(decoder.decode(b"", final=True))

    def _watch(self) -> None:
        launch = self._launch
        while not (self._stopped_for or self._ended.is_set()):
            time.sleep(_SAMPLE_SECONDS)
            if not self._followers and time.monotonic() - self._followed_at > launch.lease:
                self._stop("Sidegate was away for too long")
            if launch.record and not launch.record.is_dir():
                self._stop("its record was erased")
            if isinstance(self._run, SandboxedRun) and (first := self._run.first_process()):
                self._stop(usage.excess(first, launch.limits))
            with suppress(OSError):
                if self._home and self._home.exceeds(launch.limits.temp_mb * 2**20):
                    self._stop("it ran out of temporary space")

    def _watch_disk(self) -> None:
        """Stops the command if it fills the disk.

        This has a thread of its own, since measuring a home can take long.
        """
        pause = self._disk.pause(_SAMPLE_SECONDS) - _BRIEF_SECONDS
        while not self._ended.wait(pause):
            if self._disk.is_filling():
                self._stop(FULL)
            pause = self._disk.pause(_SAMPLE_SECONDS)

    def _stop(self, reason: str) -> None:
        if reason and not self._ended.is_set():
            self._stopped_for = self._stopped_for or reason
            self._run.stop()

    def _print(self, text: str) -> None:
        with self._changed:
            if text:
                self._output.add(text)
                self._changed.notify_all()

    def _tell(self, text: str) -> None:
        self._print(f"\n[{text}]\n")

    def _note_refused(self, host: str, reason: str) -> None:
        refused = m.Refused(host, private=reason == PRIVATE)
        with self._changed:
            if refused not in self._refused and len(self._refused) < _MOST_REFUSED:
                self._refused.append(refused)
                self._tell(f"The sandbox refused a connection to {host}: {reason}.")
                self._print("[An owner can allow it for this workspace from the chat. You are then told.]\n")

    def _news(self, printed: int, refused: int) -> list[m.Message]:
        pieces = (m.Printed(*piece) for piece in self._output.since(printed))
        return [*self._refused[refused:], *pieces]

    def _serve(self, connection: socket.socket) -> None:
        link = Link(connection)
        request = m.decode(data) if (data := link.receive()) else None
        if isinstance(request, m.Follow):
            return self._greet(link, piped=False)
        if isinstance(request, m.Lend) and self._loopback:
            with suppress(OSError):
                socket.send_fds(connection, [b"l"], [self._loopback.user, self._loopback.network])
        link.close()

    def _greet(self, link: Link, *, piped: bool) -> None:
        link.send(m.Started().encode())
        streams = self._streams[link] = {}
        if piped:
            streams[m.STDIO] = Stream(m.STDIO, link.send)
            in_thread(streams[m.STDIO].carry, self._stdio)
        with self._changed:
            self._followers[link] = in_thread(self._send_news, link)
        in_thread(self._obey, link, streams)

    def _send_news(self, link: Link) -> None:
        printed = refused = 0
        while True:
            with self._changed:
                while not ((news := self._news(printed, refused)) or self._ended.is_set()):
                    if link not in self._followers:
                        return None
                    self._changed.wait()
                printed, refused, ended = self._output.length, len(self._refused), self._ended.is_set()
            for message in (*news, m.Ended(self._code)) if ended else news:
                link.send(message.encode())
            if ended or link not in self._followers:
                return link.hang_up()
            self._ended.wait(_BETWEEN_SENDS_SECONDS)

    def _obey(self, link: Link, streams: dict[int, Stream]) -> None:
        while data := link.receive():
            match message := m.decode(data):
                case m.Kill() if not self._ended.is_set():
                    self._run.stop()
                case m.Allow() if self._loopback:
                    self._proxy.allow(message.network)
                case m.Listen():
                    in_thread(self._listen, link, streams)
                case m.Opened():
                    streams[message.stream] = Stream(message.stream, link.send)
                    in_thread(self._connect, message, streams)
                case m.Data() | m.Taken() if stream := streams.get(message.stream):
                    stream.take(message)
        with self._changed:
            self._followed_at = time.monotonic()
            del self._followers[link]
            self._changed.notify_all()
        for stream in list(self._streams.pop(link).values()):
            stream.abort()
        if not self._launch.lease:
            self._run.stop()

    def _new_socket(self) -> socket.socket:
        return self._loopback.new_socket() if self._loopback else socket.socket()

    def _listen(self, link: Link, streams: dict[int, Stream]) -> None:
        listener = self._new_socket()
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        link.send(m.Listening(port := listener.getsockname()[1]).encode())

        def carry(connection: socket.socket) -> None:
            if len(streams) >= _MOST_STREAMS or link not in self._followers:
                return connection.close()
            number = next(self._numbers)
            streams[number] = Stream(number, link.send)
            link.send(m.Opened(number, port).encode())
            streams[number].carry(connection)
            del streams[number]

        accept_all(listener, carry)

    def _connect(self, opened: m.Opened, streams: dict[int, Stream]) -> None:
        connection = self._new_socket()
        with suppress(OSError):  # The stream then ends at once.
            connection.connect(("127.0.0.1", opened.port))
        streams[opened.stream].carry(connection)
        del streams[opened.stream]
