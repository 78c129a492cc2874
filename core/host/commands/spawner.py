"""A process with no threads, from which keepers and unconfined runners are forked.

A fork is far quicker than a new interpreter.
"""

import gc
import os
import signal
import socket
import threading
from collections.abc import Sequence

from core.host import runner
from core.host.codec import prepare
from core.host.commands import keeper
from core.host.commands.running import Launch

_KEEPER, _RUNNER = b"k", b"r"


class Spawner:
    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair()
        self._lock = threading.Lock()
        gc.freeze()  # A collection would make each fork copy the pages that it shares.
        self._process = os.fork()
        if not self._process:
            try:
                self._socket.close()
                _serve(theirs)
            finally:
                os._exit(0)
        theirs.close()

    def spawn(self, descriptors: Sequence[int]) -> None:
        """Starts a keeper with copies of these descriptors."""
        self._ask(_KEEPER, descriptors)

    def spawn_runner(self, descriptors: Sequence[int]) -> None:
        self._ask(_RUNNER, descriptors)

    def _ask(self, kind: bytes, descriptors: Sequence[int]) -> None:
        with self._lock:
            try:
                socket.send_fds(self._socket, [kind], descriptors)
            except BrokenPipeError:
                os._exit(1)  # This host can't start commands any more, and the gateway will start another.

    def close(self) -> None:
        self._socket.close()
        os.waitpid(self._process, 0)


def _serve(requests: socket.socket) -> None:
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):  # A keeper must not hold the gateway's connection open.
        os.dup2(nowhere, stream)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    prepare(Launch)
    while True:
        taken, taking = os.pipe()
        # The next keeper is forked ahead and takes its own request, so that no command waits for the fork.
        if not os.fork():
            os.close(taken)
            os.setsid()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            kind, descriptors, *_ = socket.recv_fds(requests, 1, 4)
            if descriptors:
                os.write(taking, b"t")
                os.close(taking)
                requests.close()
                (keeper.keep if kind == _KEEPER else runner.serve_forked)(descriptors)
            return
        os.close(taking)
        if not os.read(taken, 1):
            return
        os.close(taken)
