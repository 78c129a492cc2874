"""What the sandbox keeps for one workspace."""

import asyncio
import hashlib
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from core.shell.git_guard import GitGuard
from core.shell.home import SandboxHome
from core.shell.repositories import RepositoryFinder

T = TypeVar("T")

# The cost of this work depends on users' files, so it stays out of the pool that turns and DNS need.
_THREADS = ThreadPoolExecutor(32, "sandbox")


async def off_loop(work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_THREADS, work)


def state_folder(store: Path, workspace: Path) -> Path:
    return store / "workspaces" / hashlib.sha256(os.fsencode(workspace)).hexdigest()[:24]


class WorkspaceState:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.finder = RepositoryFinder()
        self.guards: set[GitGuard] = set()
        """There is one for each command that is running."""
        # Owners have a home apart, or a user could plant a start-up file or a cached package for them.
        self.homes = {True: SandboxHome(folder / "owners"), False: SandboxHome(folder / "users")}
        self._turn = asyncio.Lock()

    def home(self, program: str, *, owner: bool) -> SandboxHome:
        """Each outside agent has homes of its own."""
        shared = self.homes[owner]
        if not program:
            return shared
        return SandboxHome(self.folder / f"agent-{os.fsencode(program).hex()}-{shared.folder.name}")

    def check_running(self) -> None:
        """This blocks."""
        for guard in list(self.guards):
            guard.check()

    async def run(self, work: Callable[[], T]) -> T:
        """One workspace uses one thread at a time. Work that has begun is finished even if cancelled."""
        async with self._turn:
            running = asyncio.ensure_future(off_loop(work))
            try:
                return await asyncio.shield(running)
            except asyncio.CancelledError:
                await asyncio.gather(running, return_exceptions=True)
                raise
