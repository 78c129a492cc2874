"""Frames, which carry the messages of many channels on one pair of streams.

A long message travels in pieces, so that it holds up no other channel.
"""

import select
import socket
import struct
import threading
from contextlib import suppress
from typing import BinaryIO

HEADER = struct.Struct(">IBI")
"""A frame starts with its channel, its kind and the length of its piece."""
PIECE_BYTES = 2**17
MORE, LAST, CLOSE = range(3)


def frames_of(channel: int, message: bytes) -> list[bytes]:
    pieces = [message[start : start + PIECE_BYTES] for start in range(0, len(message), PIECE_BYTES)]
    kinds = [MORE] * (len(pieces) - 1) + [LAST]
    return [HEADER.pack(channel, kind, len(piece)) + piece for kind, piece in zip(kinds, pieces, strict=True)]


def closing_frame(channel: int) -> bytes:
    return HEADER.pack(channel, CLOSE, 0)


def read_frame(stream: BinaryIO) -> tuple[int, int, bytes] | None:
    """Returns the channel, the kind and the piece, or None at the end of the stream."""
    with suppress(OSError, ValueError, struct.error):
        channel, kind, length = HEADER.unpack(stream.read(HEADER.size))
        if length <= PIECE_BYTES and len(piece := stream.read(length)) == length:
            return channel, kind, piece
    return None


class Link:
    """One channel on a socket of its own, between a host and a keeper or a runner. Its methods block."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self._reader = connection.makefile("rb")
        self._sending = threading.Lock()

    def send(self, message: bytes) -> None:
        """Sends a message. A failure is not raised, since `receive` reports the end of the other side."""
        with self._sending, suppress(OSError):
            for frame in frames_of(0, message):
                self.socket.sendall(frame)

    def receive(self) -> bytes | None:
        pieces = []
        while frame := read_frame(self._reader):
            pieces.append(frame[2])
            if frame[1] == LAST:
                return b"".join(pieces)
        return None

    def is_silent(self, seconds: float = 0) -> bool:
        """Whether nothing comes to be read in that time. The end of the other side would be something."""
        watch = select.poll()
        watch.register(self.socket, select.POLLIN)
        return not watch.poll(seconds * 1000)

    def hang_up(self) -> None:
        """Ends a `receive` on either side."""
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._reader.close()
        self.socket.close()
