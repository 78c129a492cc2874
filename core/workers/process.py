"""One worker process, as the gateway sees it."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress

from core.host.sandbox.confinement import CODE
from core.host.sandbox.environment import minimal_environment
from core.host.sandbox.interpreter import PYTHON
from core.workers.serve import LENGTH_BYTES

_GRACE_SECONDS = 2
_REPLY_BYTES = 2**27
_FOR_PYTHON = ("LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX")
_START = (
    "import sys; sys.path[:] = sys.argv[4:]; "
    "from core.workers.serve import serve; serve(*map(int, sys.argv[1:4]))"
)


class WorkerProcess:
    """A new interpreter with a bare environment, since a fork would hold the gateway's secrets."""

    def __init__(self, memory: int, launcher: Sequence[str]) -> None:
        self.confined = bool(launcher)
        self._channel, channel = socket.socketpair()
        self._channel.setblocking(False)
        self._talking = asyncio.Lock()
        lifeline, held = os.pipe()
        self._lifeline = open(held, "wb", buffering=0)  # noqa: SIM115 - it stays open until `stop`
        theirs = (channel.detach(), lifeline)
        # The working folder is left out, unless it is on the path by name, as it may hold users' files.
        search_path = (str(CODE), *map(os.path.abspath, filter(None, sys.path)))
        interpreter = (
            *launcher,
            str(PYTHON) if launcher else sys.executable,
            "-S",
            "-P",
            f"-Xutf8={sys.flags.utf8_mode}",
        )
        own = {name: os.environ[name] for name in _FOR_PYTHON if name in os.environ}
        try:
            self._process = subprocess.Popen(
                [*interpreter, "-c", _START, *map(str, (*theirs, memory)), *search_path],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=theirs,
                cwd="/",
                env=minimal_environment(proxies=False) | own,
                process_group=0,
            )
        except OSError:
            self._close()
            raise
        finally:
            for descriptor in theirs:
                os.close(descriptor)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    async def ask(self, request: bytes) -> bytes:
        """Sends a request, and returns the reply.

        Raises `ConnectionError` if the process dies first, or answers with too much.
        """
        loop = asyncio.get_running_loop()
        async with self._talking:
            await loop.sock_sendall(self._channel, len(request).to_bytes(LENGTH_BYTES) + request)
            if (size := int.from_bytes(await self._receive(LENGTH_BYTES))) > _REPLY_BYTES:
                raise ConnectionAbortedError
            return bytes(await self._receive(size))

    async def stop(self) -> None:
        """End the process and its children. Only a change to a file that is under way gets time to finish."""
        try:
            self._signal(signal.SIGTERM)
            with suppress(OSError):  # This covers the time-out, and the channel's closing as it exits.
                self._channel.shutdown(socket.SHUT_WR)
                async with asyncio.timeout(_GRACE_SECONDS), self._talking:
                    while True:
                        await self._receive(2**16)
        finally:
            self._signal(signal.SIGKILL)
            self._close()
        while self.alive:  # noqa: ASYNC110 - the kernel needs a moment more, and a wait would block
            await asyncio.sleep(0.001)

    async def _receive(self, size: int) -> bytearray:
        rest = memoryview(data := bytearray(size))
        while rest:
            if not (count := await asyncio.get_running_loop().sock_recv_into(self._channel, rest)):
                raise ConnectionResetError
            rest = rest[count:]
        return data

    def _signal(self, number: int) -> None:
        if self._process.returncode is None:  # Once it is reaped, its id may be another's.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, number)

    def _close(self) -> None:
        self._channel.close()
        self._lifeline.close()
