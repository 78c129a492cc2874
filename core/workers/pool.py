"""The workers, shared fairly among people.

The process pools of the standard library and of loky can't end one call without the others, and their
processes inherit the environment, with its secrets.
"""

import asyncio
import pickle
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager
from functools import lru_cache
from typing import Any, TypeVar, TypeVarTuple, cast, get_type_hints
from weakref import WeakValueDictionary

from core.host.codec import Malformed, checked, unpack
from core.support.errors import ToolError
from core.support.tasks import Tasks
from core.workers.process import WorkerProcess
from core.workers.serve import Outcome

SECONDS = 45.0
MEMORY = 2**30
IDLE_SECONDS = 60.0
AT_ONCE = 8
AT_ONCE_FOR_ONE = 2
SLOW_SECONDS = 1.0
"""A call that has run so long no longer counts towards `AT_ONCE`, so quick ones don't wait for it."""
MOST_AT_ONCE = 32

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class Workers:
    """No process starts before the first call."""

    def __init__(
        self,
        launcher: Callable[[], Sequence[str]] = tuple,
        *,
        memory: int = MEMORY,
        idle_seconds: float = IDLE_SECONDS,
    ) -> None:
        """`launcher` gives the words that put a worker in a sandbox, and may block."""
        self._find_launcher = launcher
        self._launcher: Sequence[str] | None = None
        self._memory = memory
        self._idle_seconds = idle_seconds
        self._room = asyncio.Semaphore(AT_ONCE)
        self._room_with_slow = asyncio.Semaphore(MOST_AT_ONCE)
        self._shares: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._idle: dict[WorkerProcess, asyncio.TimerHandle] = {}
        self._running: set[WorkerProcess] = set()
        self._deadlines: list[float] = []
        self._retiring = Tasks()
        self._closed = False

    async def run(
        self,
        account: str,
        function: Callable[[*Arguments], T],
        *arguments: *Arguments,
        seconds: float = SECONDS,
        confined: bool = True,
    ) -> T:
        """Call a module's function in a worker, which is killed if this is cancelled.

        Raises the function's `ToolError`, or one that names the limit that it ran into. The result
        comes as JSON and bytes, and is checked against the function's annotation. Only a call that is not
        `confined` can read the operator's files.
        """
        if self._launcher is None:
            self._launcher = await asyncio.to_thread(self._find_launcher)
        launcher = self._launcher if confined else ()
        # Only a person's share joins the common queue, so people take turns however much each has asked for.
        async with self._shares.setdefault(account, asyncio.Semaphore(AT_ONCE_FOR_ONE)), self._admitted():
            self._deadlines.append(deadline := time.monotonic() + seconds)
            try:
                outcome, value = await self._ask(pickle.dumps((function, arguments)), seconds, launcher)
            finally:
                self._deadlines.remove(deadline)
        match outcome:
            case "returned":
                try:
                    return cast(T, checked(_returns(function), value))
                except Malformed as error:
                    raise ToolError(
                        f"The process that did this gave a result that makes no sense: {error}."
                    ) from None
            case "refused":
                raise ToolError(value)
            case "out of memory":
                raise ToolError(f"That needs over {self._memory >> 20:,} MiB of memory. Try a smaller job.")
            case "failed":
                raise RuntimeError(f"A worker failed:\n{value}")

    def overdue(self) -> int:
        """Counts the calls that have not ended a minute after their time was up."""
        return sum(time.monotonic() > deadline + 60 for deadline in self._deadlines)

    async def close(self) -> None:
        self._closed = True
        for timer in self._idle.values():
            timer.cancel()
        self._idle.clear()
        await asyncio.gather(*map(self._stop, list(self._running)))
        await self._retiring.close()

    @asynccontextmanager
    async def _admitted(self) -> AsyncIterator[None]:
        async with self._room_with_slow:
            await self._room.acquire()
            with ExitStack() as place:  # Whichever closes it first gives the place up.
                place.callback(self._room.release)
                place.callback(asyncio.get_running_loop().call_later(SLOW_SECONDS, place.close).cancel)
                yield

    async def _ask(self, request: bytes, seconds: float, launcher: Sequence[str]) -> tuple[Outcome, object]:
        worker = self._take(launcher)
        outcome: Outcome | None = None
        try:
            async with asyncio.timeout(seconds):
                outcome, value = checked(tuple[Outcome, Any], unpack(await worker.ask(request)))
            return cast(Outcome, outcome), value
        except TimeoutError:
            raise ToolError(f"That was stopped after {seconds:g} s. Try a smaller or simpler job.") from None
        except (OSError, Malformed):
            raise ToolError(
                "The process that did this crashed. The file may be damaged, or need over "
                f"{self._memory >> 20:,} MiB of memory. Try another copy, or a smaller job."
            ) from None
        finally:
            if outcome in ("returned", "refused") and not self._closed:
                loop = asyncio.get_running_loop()
                self._idle[worker] = loop.call_later(self._idle_seconds, self._retire, worker)
            else:
                await self._stop(worker)

    def _take(self, launcher: Sequence[str]) -> WorkerProcess:
        """Takes the idle worker that was used last, so that the others stay idle, or else starts one."""
        if self._closed:
            raise ToolError("Sidegate is shutting down. Try again once it is back.")
        for worker in [each for each in reversed(self._idle) if each.confined == bool(launcher)]:
            self._idle.pop(worker).cancel()
            if worker.alive:
                return worker
            self._retiring.start(self._stop(worker))
        try:
            self._running.add(worker := WorkerProcess(self._memory, launcher))
        except OSError as error:
            raise ToolError(f"No process could be started for this: {error.strerror}. Try again.") from None
        return worker

    def _retire(self, worker: WorkerProcess) -> None:
        del self._idle[worker]
        self._retiring.start(self._stop(worker))

    async def _stop(self, worker: WorkerProcess) -> None:
        if worker in self._running:
            self._running.remove(worker)
            await worker.stop()


@lru_cache(maxsize=64)
def _returns(function: Callable[..., object]) -> Any:
    return get_type_hints(function).get("return", Any)
