"""A private network that a job shares with its conversation's other commands."""

import asyncio
import os
import shutil
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from core.shell.environment import search_path


@dataclass(slots=True)
class _Namespaces:
    user: int
    network: int
    commands: int = 0


class SharedLoopbacks:
    """Open descriptors keep a network alive, so it needs no process, and goes with its last command."""

    def __init__(self, bwrap: str) -> None:
        self._bwrap = bwrap
        self._nsenter = shutil.which("nsenter", path=os.pathsep.join(search_path()))
        self._works: bool | None = None
        self._open: dict[Hashable, _Namespaces] = {}

    async def create(self, key: Hashable) -> None:
        """The caller must join it at once. Where it can't be made, each command has a network of its own."""
        if self._works is None:
            self._works = bool(self._nsenter) and await self._probe()
        if self._works and key not in self._open:
            await self._make(key)

    async def _probe(self) -> bool:
        """A security module may let bubblewrap make namespaces, and still let nothing enter them."""
        await self._make(key := object())
        with self.join(key) as entering:
            inner = (self._bwrap, "--unshare-all", "--share-net", "--ro-bind", "/", "/", "/bin/sh", "-c", ":")
            trial = await asyncio.create_subprocess_exec(*entering, *inner, env={})
            return await trial.wait() == 0 and bool(entering)

    async def _make(self, key: Hashable) -> None:
        options = ("--unshare-user", "--unshare-net", "--ro-bind", "/", "/")
        pipe = asyncio.subprocess.PIPE
        maker = await asyncio.create_subprocess_exec(
            self._bwrap, *options, "/bin/sh", "-c", "echo $$; read _", stdin=pipe, stdout=pipe, env={}
        )
        assert maker.stdin and maker.stdout
        try:
            if (line := await maker.stdout.readline()) and key not in self._open:
                user, network = (os.open(f"/proc/{int(line)}/ns/{n}", os.O_RDONLY) for n in ("user", "net"))
                self._open[key] = _Namespaces(user, network)
        finally:
            maker.stdin.close()

    @contextmanager
    def join(self, key: Hashable) -> Iterator[list[str]]:
        """Give the words that start a program in that network, or none if there is no such network."""
        if not (shared := self._open.get(key)):
            yield []
            return
        shared.commands += 1
        held = f"/proc/{os.getpid()}/fd"
        try:
            entering = [f"--user={held}/{shared.user}", f"--net={held}/{shared.network}"]
            yield [str(self._nsenter), "--preserve-credentials", *entering]
        finally:
            shared.commands -= 1
            if not shared.commands:
                del self._open[key]
                os.close(shared.user)
                os.close(shared.network)
