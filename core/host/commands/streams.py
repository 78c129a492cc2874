"""Carries a keeper's sockets to the gateway as messages. A slow reader holds up only its own stream."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue

from core.host import messages as m

_CHUNK = 2**16
_MOST_CONNECTIONS = 256


def in_thread(work: Callable[..., object], *arguments: object) -> threading.Thread:
    (thread := threading.Thread(target=work, args=arguments, daemon=True)).start()
    return thread


def accept_all(listener: socket.socket, serve: Callable[[socket.socket], object]) -> None:
    """Serves each connection in a thread, as far as there is room, until the listener is shut down."""
    places = threading.Semaphore(_MOST_CONNECTIONS)

    def serve_in_place(connection: socket.socket) -> None:
        try:
            serve(connection)
        finally:
            places.release()

    with suppress(OSError), listener:
        while places.acquire():
            try:
                in_thread(serve_in_place, listener.accept()[0])
            except ConnectionError:
                places.release()


def shut(connection: socket.socket, how: int = socket.SHUT_RDWR) -> None:
    with suppress(OSError):
        connection.shutdown(how)


class Stream:
    def __init__(self, number: int, send: Callable[[bytes], None]) -> None:
        self.sent_all = threading.Event()
        self._number, self._send = number, send
        self._inbox: SimpleQueue[bytes] = SimpleQueue()
        self._window = threading.Semaphore(m.WINDOW)
        self._connection: socket.socket | None = None

    def take(self, message: m.Data | m.Taken) -> None:
        self._inbox.put(message.data) if isinstance(message, m.Data) else self._window.release()

    def carry(self, connection: socket.socket) -> None:
        """Relays a connection both ways, until both directions have ended."""
        self._connection = connection
        with connection:
            writer = in_thread(self._write, connection)
            with suppress(OSError):
                while self._window.acquire() and (data := connection.recv(_CHUNK)):
                    self._send(m.Data(self._number, data).encode())
            self._send(m.Data(self._number, b"").encode())
            self.sent_all.set()
            writer.join()

    def abort(self) -> None:
        self._inbox.put(b"")
        self._window.release(2**20)
        if self._connection:
            shut(self._connection)

    def _write(self, connection: socket.socket) -> None:
        while data := self._inbox.get():
            with suppress(OSError):
                connection.sendall(data)
            self._send(m.Taken(self._number).encode())
        shut(connection, socket.SHUT_WR)
