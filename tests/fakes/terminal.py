"""A person at a pseudo-terminal."""

import asyncio
import contextlib
import os
import re
import termios
import threading

ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Terminal:
    """Give `stdin` and `stdout` to the program."""

    def __init__(self):
        self._master, slave = os.openpty()
        termios.tcsetwinsize(slave, (40, 80))
        self.stdin = os.fdopen(slave, encoding="utf-8")
        self.stdout = os.fdopen(os.dup(slave), "w", encoding="utf-8")
        self.output = b""
        self._changed = asyncio.Event()
        # A thread, since a write to a full terminal blocks the event loop until it is read.
        self._reader = threading.Thread(target=self._read, args=[asyncio.get_running_loop()])
        self._reader.start()

    @property
    def text(self):
        """All that was ever written, without escape sequences."""
        return ESCAPES.sub("", self.output.decode(errors="replace"))

    def type(self, keys):
        os.write(self._master, keys.encode())

    async def shows(self, text):
        async with asyncio.timeout(60):
            while text not in self.text:
                await self._changed.wait()
                self._changed.clear()

    def close(self):
        self.stdin.close()
        self.stdout.close()
        self._reader.join()
        os.close(self._master)

    def _read(self, loop):
        with contextlib.suppress(OSError):  # the other end was closed
            while data := os.read(self._master, 65536):
                self.output += data
                loop.call_soon_threadsafe(self._changed.set)
