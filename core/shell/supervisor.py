"""Watches a sandboxed command for its limits, and for what it plants in git."""

import asyncio
import logging
import time
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from core.shell import usage
from core.shell.bubblewrap import BubblewrapRun
from core.shell.git_guard import GitGuard
from core.shell.home import SandboxHome, empty_folder
from core.shell.options import SandboxLimits
from core.shell.process import Process
from core.shell.workspace_state import WorkspaceState, off_loop

log = logging.getLogger(__name__)

SAMPLE_SECONDS = 0.25
GIT_CHECK_SECONDS = 3.0
# Checking git may take one part in this many of the time.
_CHECKING_SHARE = 20


@dataclass(slots=True, kw_only=True)
class CommandSupervisor:
    process: Process
    run: BubblewrapRun
    guard: GitGuard
    state: WorkspaceState
    home: SandboxHome
    limits: SandboxLimits
    bwrap: str
    _stopped_for: str = ""

    async def supervise(self, held: ExitStack) -> None:
        """`held` is what the command needs until it has ended."""
        with held:
            watchers = [asyncio.create_task(each) for each in (self._watch_usage(), self._watch_files())]
            try:
                await self.process.exited()
            finally:
                self.run.stop()
                for watcher in watchers:
                    watcher.cancel()
                await asyncio.wait(watchers)
            if self._stopped_for:
                self._tell(f"Stopped: {self._stopped_for}.")
            try:
                if await self.state.run(self._finish):
                    await self._free_space()
            except OSError as error:
                log.error("The check after a command failed, and is repeated before the next: %s", error)

    def _finish(self) -> bool:
        self._tell(self.guard.check())
        self.guard.close(checked=True)
        return self._is_full()

    async def _watch_usage(self) -> None:
        while not self._stopped_for:
            await asyncio.sleep(SAMPLE_SECONDS)
            if first := self.run.first_process():
                self._stop(await off_loop(partial(usage.excess, first, self.limits)))

    async def _watch_files(self) -> None:
        due, warned = time.monotonic() + GIT_CHECK_SECONDS, False
        while not self._stopped_for:
            await asyncio.sleep(SAMPLE_SECONDS)
            try:
                if await self.state.run(self._is_full):
                    self._stop("it ran out of temporary space")
                if (began := time.monotonic()) >= due:
                    if planted := await self.state.run(self.guard.check):
                        self._tell(planted)
                        self._stop("it kept changing git's configuration or hooks" if warned else "")
                        warned = True
                    due = began + max(GIT_CHECK_SECONDS, (time.monotonic() - began) * _CHECKING_SHARE)
            except OSError as error:
                self._stop(f"its files could not be checked ({error.strerror})")

    async def _free_space(self) -> None:
        temporary = [source for source in self.home.mounts.values() if source.name != "home"]
        emptied = "/tmp was"
        for folder in temporary:
            await empty_folder(self.bwrap, folder)
        if await self.state.run(self._is_full):
            emptied = "both were"
            await empty_folder(self.bwrap, self.home.folder / "home")
        limit = f"{self.limits.temp_mb:,} MB (the setting sandbox_temp_mb)"
        self._tell(f"The home folder and /tmp held over {limit}, so {emptied} emptied.")

    def _is_full(self) -> bool:
        return self.home.exceeds(self.limits.temp_mb * 2**20)

    def _stop(self, reason: str) -> None:
        if reason:
            self._stopped_for = reason
            self.run.stop()

    def _tell(self, text: str) -> None:
        if text:
            self.process.output.add(f"\n[{text}]\n")
