"""The test's end of the launcher: starts one life of the gateway after another, and hears how each goes."""

import asyncio
import contextlib
import json
import os
import signal
import sys
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import PIPE

ROOT = Path(__file__).parents[2]


@dataclass
class Life:
    pid: int = 0
    connected: set[str] = field(default_factory=set)
    tripped: str = ""
    status: int | None = None

    def signal(self, number):
        if self.pid and self.status is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)


class Lives:
    """An async context manager, which leaves no process behind."""

    def __init__(self, launcher=("-m", "tests.chaos.launcher")):
        self.life = Life(status=0)
        self.accepted: set[str] = set()
        """The keys of the events that the gateway has told an adapter it has stored."""
        self._launcher = launcher
        self._changed = asyncio.Event()

    async def __aenter__(self):
        self._server = await asyncio.create_subprocess_exec(
            sys.executable, *self._launcher, stdin=PIPE, stdout=PIPE, cwd=ROOT, env={"PATH": os.defpath}
        )
        self._listening = asyncio.create_task(self._listen())
        return self

    async def __aexit__(self, *_):
        self.life.signal(signal.SIGKILL)
        self._server.stdin.close()
        await self._listening
        await self._server.wait()

    async def begin(self, **life):
        assert self.life.status is not None, "the last life hasn't ended"
        self.life = Life()
        self._server.stdin.write(f"{json.dumps(life)}\n".encode())
        assert await self.until(lambda: self.life.pid, 60), "the launcher started nothing"
        return self.life

    async def end(self, number):
        self.life.signal(number)
        assert await self.over(60), f"the gateway outlived {number.name}"

    async def over(self, seconds):
        return await self.until(lambda: self.life.status is not None, seconds)

    async def until(self, check, seconds):
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not (check() or self._server.stdout.at_eof()):
                    self._changed.clear()
                    await self._changed.wait()
        return check()

    async def _listen(self):
        async for line in self._server.stdout:
            match line.decode().strip().split(" ", 1):
                case "started", pid:
                    self.life.pid = int(pid)
                case "connected", platform:
                    self.life.connected.add(platform)
                case "accepted", key:
                    self.accepted.add(key)
                case "tripped", boundary:
                    self.life.tripped = boundary
                case "ended", status:
                    self.life.status = int(status)
            self._changed.set()
        self._changed.set()
