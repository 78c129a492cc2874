"""Starts runners, and keeps the idle ones for the next operation in the same sandbox. All of this blocks."""

import os
import select
import shutil
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from core.host import operations
from core.host.codec import checked, pack, unpack
from core.host.commands.spawner import Spawner
from core.host.errors import ToolError
from core.host.frames import Link
from core.host.messages import Call
from core.host.operations import Here
from core.host.policy import HOME, Policy
from core.host.repositories.covering import cover, git_folders
from core.host.sandbox import interpreter
from core.host.sandbox.bubblewrap import Bubblewrap, identity, pinned_options
from core.host.sandbox.environment import operator_environment
from core.host.sandbox.interpreter import PYTHON
from core.host.sandbox.planner import GitFolders, Planner

_IDLE_SECONDS = 60
_MOST_IDLE = 32
_GRACE_SECONDS = 2
_PACKAGE = Path(__file__).resolve().parent
_CODE, _RIPGREP = Path("/sandbox/code"), Path("/sandbox/programs/rg")
_START = (
    "import gc, sys; gc.disable(); sys.path.append(sys.argv[1]); "
    "from core.host.runner import serve; serve(*map(int, sys.argv[2:]))"
)


class _Fork:
    """A runner with no sandbox. It is the spawner's child, so only its pipes tell that it has ended."""

    def __init__(self, spawner: Spawner, variables: Mapping[str, str], *given: int) -> None:
        self._errors, theirs = os.pipe()
        spawner.spawn_runner([*given, theirs])
        os.close(theirs)
        self._variables, self._id = variables, 0

    def greet(self, link: Link) -> bool:
        if said := link.receive():
            self._id = checked(int, unpack(said))
            link.send(pack(self._variables))
        return bool(said)

    def end(self) -> bytes:
        said, deadline = b"", time.monotonic() + _GRACE_SECONDS
        with open(self._errors, "rb", buffering=0) as errors:
            while _is_readable(self._errors, deadline - time.monotonic()):
                if not (more := errors.read(2**16)):
                    return said
                said = more
        if self._id:
            with suppress(OSError):
                os.killpg(self._id, signal.SIGKILL)
        return b""


class _Confined:
    def __init__(
        self, launcher: Sequence[str], variables: Mapping[str, str], inherited: Sequence[int], *given: int
    ) -> None:
        self._process = subprocess.Popen(
            [*launcher, str(PYTHON), "-I", "-S", "-Xutf8", "-c", _START, str(_CODE), *map(str, given)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            pass_fds=[*given, *inherited],
            cwd="/",
            env=variables,
            start_new_session=True,
        )

    def greet(self, link: Link) -> bool:
        return bool(link.receive())

    def end(self) -> bytes:
        try:
            return self._process.communicate(timeout=_GRACE_SECONDS)[1]
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
            return b""


class _Runner:
    def __init__(self, start: Callable[[int, int], _Fork | _Confined]) -> None:
        """Starts a runner. `start` is given the runner's ends of its channel and its lifeline."""
        self.idle_since = 0.0
        ours, theirs = socket.socketpair()
        watched, held = os.pipe()
        self._lifeline = open(held, "wb", buffering=0)  # noqa: SIM115 - Closing it ends the runner.
        self.link = Link(ours)
        with theirs, open(watched, "rb"):
            self._process = start(theirs.fileno(), watched)
        self._greeted = False

    def has_failed_to_start(self) -> bool:
        """Waits for a new runner's first word. One that was interrupted has not failed."""
        self._greeted = self._greeted or self._process.greet(self.link)
        return not (self._greeted or self._lifeline.closed)

    @property
    def alive(self) -> bool:
        """Whether the runner still runs.

        An idle one says nothing, so there is something to read only once it has gone.
        """
        return not self._lifeline.closed and self.link.is_silent()

    def interrupt(self) -> None:
        self._lifeline.close()
        self.link.hang_up()

    def close(self) -> str:
        """Ends the runner, and returns its last words.

        Only a change to a file that is under way gets time to finish.
        """
        self.interrupt()
        self.link.close()
        return self._process.end().decode(errors="replace").strip()


class Runners:
    def __init__(
        self, state: Path, planner: Planner, bubblewrap: Bubblewrap, spawner: Spawner, ripgrep: str
    ) -> None:
        self._spawner = spawner
        self._state, self._planner, self._bubblewrap = state, planner, bubblewrap
        planner.cover = partial(cover, state)
        self._ripgrep = os.path.realpath(found) if (found := ripgrep or shutil.which("rg")) else ""
        self._idle: list[tuple[Hashable, _Runner]] = []
        self._lock = threading.Lock()
        threading.Thread(target=self._retire_idle, daemon=True).start()

    def call(
        self, call: Call, on_cancel: Callable[[Callable[[], None] | None], None], tries: int = 3
    ) -> bytes:
        """Runs an operation in a runner, and returns the reply unread.

        `on_cancel` is given what ends the operation, and None after it.
        """
        operation, policy = operations.find(call.operation), call.policy
        self._planner.prepare(policy)
        here = Here(
            root=policy.workspace,
            places={str(target): source for target, source in self._planner.sources(policy).items()},
            hidden=[Path(os.path.realpath(path)) for path in policy.hidden],
            ripgrep=self._ripgrep,
            given=operation.given(policy) if operation.given else b"",
        )
        if operation.seen:
            here = replace(here, seen=operation.seen(replace(here, state=self._state)))
        if operation.outside:
            key, runner = self._bare("outside", operator_environment())
            here = replace(here, state=self._state)
        elif self._bubblewrap.problem:
            key, runner = self._bare("bare", {"PATH": os.environ["PATH"], "HOME": os.path.expanduser("~")})
        else:
            # Only Sidegate's own operations have no home. They alone see the operator's git folders.
            unseen = git_folders(self._state, policy) if policy.home else None
            key, runner = self._confined(policy, unseen)
            places = {target: Path(target) for target in here.places}
            here = replace(here, places=places, ripgrep=self._ripgrep and str(_RIPGREP))
        on_cancel(runner.interrupt)
        # A path may go between being planned and being mounted, as a command's empty `.git` does.
        if runner.has_failed_to_start() and tries > 1:
            on_cancel(None)
            runner.close()
            return self.call(call, on_cancel, tries - 1)
        runner.link.send(pack([call.operation, here, call.arguments]))
        reply = runner.link.receive()
        on_cancel(None)
        if reply is None:
            cause = runner.close()[-300:] or "It may have needed too much memory"
            raise ToolError(f"The process that did this ended early. {cause.rstrip('.')}.")
        runner.idle_since = time.monotonic()
        with self._lock:
            self._idle.append((key, runner))
            spare = self._idle.pop(0)[1] if len(self._idle) > _MOST_IDLE else None
        if spare:
            spare.close()
        return reply

    def close_idle(self, seconds: float = 0) -> None:
        with self._lock:
            old = [each for each in self._idle if time.monotonic() - each[1].idle_since >= seconds]
            self._idle = [each for each in self._idle if each not in old]
        for _, runner in old:
            runner.interrupt()
        for _, runner in old:
            runner.close()

    def _bare(self, key: str, environment: Mapping[str, str]) -> tuple[Hashable, _Runner]:
        return key, self._take(key) or _Runner(partial(_Fork, self._spawner, environment))

    def _confined(self, policy: Policy, unseen: GitFolders | None) -> tuple[Hashable, _Runner]:
        own = {_CODE / "core/host": _PACKAGE} | ({_RIPGREP: Path(self._ripgrep)} if self._ripgrep else {})
        plan = self._planner.for_operations(policy, interpreter.files(), own, unseen)
        pinned = (each if isinstance(each, Path) else each.path for each in plan.pinned)
        mounted = (policy.workspace, *self._planner.sources(policy).values(), *pinned, *policy.hidden)
        mounted += tuple(unseen.hidden if unseen else ())
        key = (*plan.options, *map(identity, mounted))
        if runner := self._take(key):
            return key, runner
        with ExitStack() as held:
            pins, descriptors = pinned_options(plan.pinned, held)
            launcher = [*self._bubblewrap.launcher(), *plan.options, *pins, "--chdir", "/"]
            variables = {**plan.environment, **interpreter.library_path(), "HOME": str(HOME)}
            return key, _Runner(partial(_Confined, launcher, variables, descriptors))

    def _take(self, key: Hashable) -> _Runner | None:
        while True:
            with self._lock:
                if not (found := next((each for each in reversed(self._idle) if each[0] == key), None)):
                    return None
                self._idle.remove(found)
            if found[1].alive:
                return found[1]
            found[1].close()

    def _retire_idle(self) -> None:
        while True:
            time.sleep(_IDLE_SECONDS / 4)
            self.close_idle(_IDLE_SECONDS)


def _is_readable(descriptor: int, seconds: float) -> bool:
    watch = select.poll()
    watch.register(descriptor, select.POLLIN)
    return seconds >= 0 and bool(watch.poll(seconds * 1000))
