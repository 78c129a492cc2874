"""Hears signals also while the event loop is stalled, which the loop's own handlers would not."""

import asyncio
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_SECONDS_TO_STOP = 9
_STOPPING = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def handling(on_stop: Callable[[], None], on_hangup: Callable[[], None] | None) -> Iterator[None]:
    """Calls back on signals while the block runs.

    After a signal to stop, an alarm ends the process if nothing else has. All is stored by then.
    """
    loop, armed = asyncio.get_running_loop(), threading.Lock()
    callbacks: dict[int, Callable[[], None]] = dict.fromkeys(_STOPPING, on_stop)
    if on_hangup:
        callbacks[signal.SIGHUP] = on_hangup

    def set_alarm(number: int) -> None:
        if number in _STOPPING and armed.acquire(blocking=False):
            signal.alarm(_SECONDS_TO_STOP)

    def handle(number: int, _: object) -> None:
        set_alarm(number)
        with suppress(RuntimeError):  # The loop may have closed.
            loop.call_soon_threadsafe(callbacks[number])

    def listen() -> None:
        """Sets the alarm from a thread that reads the signals' wake-up socket.

        Python runs no handler while the main thread is inside a library, but it does write there.
        """
        with heard:
            while numbers := heard.recv(1):
                set_alarm(numbers[0])
                with suppress(RuntimeError):
                    loop.call_soon_threadsafe(lambda: None)  # The signal may have gone to another thread.

    heard, told = socket.socketpair()
    told.setblocking(False)
    threading.Thread(target=listen, name="signals", daemon=True).start()
    signal.set_wakeup_fd(told.fileno())
    for number in callbacks:
        signal.signal(number, handle)
    try:
        yield
    finally:  # The handlers stay, since the exit too may be held up by a thread.
        signal.set_wakeup_fd(-1)
        told.close()
