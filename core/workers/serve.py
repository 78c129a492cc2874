"""A worker's own side. It imports little, so that a worker starts quickly."""

import fcntl
import os
import pickle
import resource
import select
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from core.support.errors import ToolError

Outcome = Literal["returned", "refused", "out of memory", "failed"]

LENGTH_BYTES = 8
_NICENESS = 5


def serve(channel: int, lifeline: int, memory: int) -> None:
    """Answer one request after another, until the gateway closes the channel."""
    _end_with_gateway(lifeline)
    _limit(memory)
    with open(channel, "rb") as requests, open(channel, "wb", closefd=False) as replies:
        while requests.peek(1):
            reply = _answer(requests.read(int.from_bytes(requests.read(LENGTH_BYTES))))
            replies.write(len(reply).to_bytes(LENGTH_BYTES))
            replies.write(reply)
            replies.flush()


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Let a short change to a file finish although its call is cancelled, so that no draft is left."""
    before = signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _answer(request: bytes) -> bytes:
    try:
        function, arguments = pickle.loads(request)
        return pickle.dumps(("returned", function(*arguments)))
    except ToolError as error:
        return pickle.dumps(("refused", str(error)))
    except MemoryError:
        return pickle.dumps(("out of memory", None))
    except Exception:
        import traceback

        return pickle.dumps(("failed", traceback.format_exc()))


def _end_with_gateway(lifeline: int) -> None:
    """The kernel sends SIGIO to this process group when the pipe closes, however the gateway ended."""
    # Linux ends a process on SIGIO, even in the middle of native code. Other systems ignore it.
    ending = signal.SIG_DFL if sys.platform == "linux" else lambda *_: os.killpg(0, signal.SIGKILL)
    signal.signal(signal.SIGIO, ending)
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    watch = select.poll()
    watch.register(lifeline)
    if watch.poll(0):
        sys.exit()


def _limit(memory: int) -> None:
    os.nice(_NICENESS)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError, OSError):  # The limit may be lower already, and macOS may refuse it.
        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    with suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")  # If many workers together use up the machine, Linux ends one of them first.
