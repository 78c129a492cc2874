"""One run of bubblewrap."""

import asyncio
import os
import re
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from core.shell.options import SandboxLimits
from core.shell.process import Process, spawn

# This is the sandbox's first process. The kernel ends all the others with it, before bubblewrap exits, so
# no reaper is needed. If the machine runs out of memory, the kernel picks the command and not the gateway.
_FIRST_PROCESS = """exec 3>&2 2>/dev/null
echo 1000 >/proc/self/oom_score_adj
ulimit -u "$1" || ulimit -p "$1"
(exec bash -c -- "$2" 2>&3 3>&-)
exit"""
_ISOLATION = ("--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session", "--as-pid-1")


class BubblewrapRun:
    def __init__(self) -> None:
        self._info = open(os.memfd_create("info"), "rb", buffering=0)  # noqa: SIM115 - close() closes it.
        self._child: asyncio.subprocess.Process | None = None

    async def start(
        self,
        launcher: Sequence[str],
        options: Sequence[str],
        environment: Mapping[str, str],
        command: str,
        limits: SandboxLimits,
        descriptors: Sequence[int],
    ) -> Process:
        # Variables are set only inside, since one such as LD_PRELOAD would also act on bubblewrap itself.
        words = [*_ISOLATION, *options, "--info-fd", str(self._info.fileno())]
        words += [word for name, value in environment.items() for word in ("--setenv", name, value)]
        if any("\0" in word for word in words):
            raise ValueError("An option holds a NUL")
        # The kernel's limit is a little higher, so that the sampled one, which explains itself, comes first.
        backstop = limits.processes + limits.processes // 4 + 16
        first = ["/bin/sh", "-c", _FIRST_PROCESS, "sh", str(backstop), command]
        with open(os.memfd_create("options"), "w+b", buffering=0) as file:  # noqa: ASYNC230 - It is in memory.
            os.pwrite(file.fileno(), os.fsencode("\0".join(words) + "\0"), 0)
            passed = [file.fileno(), self._info.fileno(), *descriptors]
            started = [*launcher, "--args", str(file.fileno()), *first]
            self._child, pipe = await spawn(started, Path("/"), {}, descriptors=passed)
        return Process(self._child, pipe, self.stop)

    def first_process(self) -> int | None:
        """Bubblewrap reports this before it lets that process go on."""
        if self._info.closed or not self._child or self._child.returncode is not None:
            return None
        found = re.search(rb'"child-pid": (\d+)\D', os.pread(self._info.fileno(), 200, 0))
        return int(found[1]) if found else None

    def stop(self) -> None:
        if not self._child or self._child.returncode is not None:
            return
        with suppress(ProcessLookupError):
            if not self.first_process():
                os.killpg(self._child.pid, signal.SIGKILL)
            # The first process may have been let go between those two lines.
            if first := self.first_process():
                os.kill(first, signal.SIGKILL)

    def close(self) -> None:
        self._info.close()
