"""Ties a process that does blocking work to the one that it works for."""

import fcntl
import os
import resource
import select
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_NICENESS = 5


def end_with(lifeline: int) -> None:
    """Has this process group end when the pipe closes, however its holder ended.

    The kernel sends it SIGIO.
    """
    # Linux ends a process on SIGIO, even in the middle of native code. Other systems ignore it.
    ending = signal.SIG_DFL if sys.platform == "linux" else lambda *_: os.killpg(0, signal.SIGKILL)
    signal.signal(signal.SIGIO, ending)
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    watch = select.poll()
    watch.register(lifeline)
    if watch.poll(0):
        sys.exit()


def hold_back(memory: int) -> None:
    os.nice(_NICENESS)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError, OSError):  # The limit may be lower already, and macOS may refuse it.
        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    with suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")  # If many of these together use up the machine, Linux ends one of them first.


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Let a short change to a file finish although its call is cancelled, so that no draft is left."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGIO, signal.SIGTERM))
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
