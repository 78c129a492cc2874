"""The installed `sidegate` as a real process, in folders of its own, that knows only the fakes it is given.

async with Sidegate(tmp_path, model, web, telegram, question_wait=1) as sidegate:
    await sidegate.start()
    await telegram.say(101, telegram.dm(101), "hello")
    await sidegate.kill()
    await sidegate.start()
"""

import asyncio
import codecs
import contextlib
import os
import re
import signal
import sys
from pathlib import Path
from subprocess import PIPE

from tests.fakes.model import FakeModel
from tests.fakes.platform import PEOPLE, FakePlatform
from tests.fakes.web import FakeWeb
from tests.hosts import end_commands

PROGRAM = Path(sys.executable).with_name("sidegate")


def environment(folder, *fakes, **settings):
    """All of a process's variables. `PEOPLE` have their roles on each platform. None unsets a setting."""
    for needed in (FakeModel, FakeWeb):
        assert any(isinstance(fake, needed) for fake in fakes), f"without a {needed.__name__} it goes online"
    platforms = [fake for fake in fakes if isinstance(fake, FakePlatform)]
    defaults = {
        "data_dir": folder / "data",
        "owners": ",".join(fake.account(PEOPLE["owner"]) for fake in platforms),
        "users": ",".join(fake.account(PEOPLE[name]) for fake in platforms for name in ("user", "other")),
    }
    variables = {
        "PATH": os.defpath,
        "LC_ALL": "C.UTF-8",
        "HOME": folder / "home",
        "XDG_CONFIG_HOME": folder / "home" / ".config",
    }
    for fake in fakes:
        variables |= fake.env()
    variables |= {f"SIDEGATE_{name.upper()}": value for name, value in (defaults | settings).items()}
    (folder / "home").mkdir(parents=True, exist_ok=True)
    return {name: str(value) for name, value in variables.items() if value not in (None, "")}


class Sidegate:
    """An async context manager, which leaves no process behind. `env` may be changed between starts."""

    def __init__(self, folder, *fakes, **settings):
        self.env = environment(folder, *fakes, **settings)
        self.home, self.data = folder / "home", folder / "data"
        self.command = [PROGRAM]
        self.process = None
        self.out = self.err = ""
        """What the latest start has written so far."""
        self.output = ""
        """Both streams of every start."""
        self._reading = None
        self._changed = asyncio.Event()

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        if self.process:
            await self.kill()
        end_commands(self.data)

    @property
    def running(self):
        return self.process is not None and self.process.returncode is None

    async def start(self, *arguments):
        """Doesn't wait for it to connect: wait on a fake, or on `says`."""
        assert not self.running, "it is running already"
        if self.process:
            await self.ended()
        self.out = self.err = ""
        command = map(str, [*self.command, *arguments])
        self.process = await asyncio.create_subprocess_exec(
            *command, env=self.env, cwd=self.home, stdin=PIPE, stdout=PIPE, stderr=PIPE
        )
        self._reading = asyncio.gather(
            self._read("out", self.process.stdout), self._read("err", self.process.stderr)
        )
        self._reading.add_done_callback(lambda _: self._changed.set())

    async def run(self, *arguments, typed=""):
        """Run a command to its end, with `typed` as its input. Returns its exit status."""
        await self.start(*arguments)
        self.process.stdin.write(typed.encode())
        self.process.stdin.close()
        return await self.ended()

    async def kill(self):
        return await self._signal(signal.SIGKILL)

    async def terminate(self):
        """SIGTERM. Returns its exit status."""
        return await self._signal(signal.SIGTERM)

    async def restart(self):
        await self.kill()
        await self.start()

    async def ended(self, timeout=60):
        """Its exit status, once it has one and all its output has been read."""
        async with asyncio.timeout(timeout):
            await asyncio.shield(self._reading)
            return await self.process.wait()

    async def says(self, pattern, timeout=60):
        """The first match in what the latest start has written, once there is one."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while not re.search(pattern, self.out + self.err) and not self._reading.done():
                    self._changed.clear()
                    await self._changed.wait()
        found = re.search(pattern, self.out + self.err)
        assert found, f"it never said {pattern!r}:\n{self.out}{self.err}"
        return found

    async def _signal(self, number):
        if self.running:
            with contextlib.suppress(ProcessLookupError):
                self.process.send_signal(number)
        return await self.ended()

    async def _read(self, name, stream):
        decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        while data := await stream.read(65536):
            text = decode(data)
            setattr(self, name, getattr(self, name) + text)
            self.output += text
            self._changed.set()
