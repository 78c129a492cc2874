"""What containers and pods have in common. Either is a box, which Sidegate makes and removes."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Literal

from core.host.messages import Setup
from core.host.sandbox.environment import operator_environment
from core.workspace.connection import run_engine
from core.workspace.routes import Far, Route

LABEL = "sidegate-owner"
VOLUME = Path("/sidegate")
"""Only this folder of a box can be written. It holds the host's state, and may hold workspaces."""
STATE = VOLUME / "state"
# A box's first process only reaps orphans, and ends when it is told to.
_IDLE = (
    "import os, signal as s; s.signal(s.SIGCHLD, s.SIG_IGN); s.signal(s.SIGTERM, lambda *_: os._exit(0))\n"
    "while True: s.pause()"
)

BoxState = Literal["running", "stopped", "gone"]


def idle_command(python: str) -> list[str]:
    return [python, "-I", "-S", "-c", _IDLE]


def short_hash(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:20]


def check_word(what: str, word: str) -> None:
    if word.split() != [word] or word.startswith("-") or not word.isprintable():
        raise ValueError(f"{word!r} is no {what}.")


class Boxes(ABC):
    """The boxes of one machine's entry. The caller names each by a key, such as a task's id.

    Every method raises `Unreachable` if the engine gives no answer, so that silence never passes for a loss.
    """

    masks_proc = False

    def __init__(self, program: Sequence[str], scope: str, machine: str, secrets: Sequence[str]) -> None:
        """Prepares one machine's boxes.

        No two gateways that share an engine may have the same `scope`, or one would sweep the other's.
        """
        self._program, self._scope = program, scope
        self._owner = short_hash(scope, machine)
        self._environment = operator_environment(secrets)

    def name(self, key: str) -> str:
        return f"sidegate-{short_hash(self._owner, key)}"

    def route(self, key: str) -> Route:
        """Returns the route into a box. Each connection first finds the box, or starts or makes it."""
        name = self.name(key)
        return Route(
            [*self._program, *self._entering(name)],
            self._environment,
            Setup(STATE, self._scope, sandbox=True),
            far=Far(prepare=partial(self._ensure, name), masked=self.masks_proc),
        )

    async def state(self, key: str) -> BoxState:
        """Asks the engine for a box's state, and makes nothing."""
        return await self._state(self.name(key))

    async def remove(self, key: str) -> None:
        """Removes a box, with its jobs and files. Close its `Machine` first, which would make it again."""
        await self._remove(self.name(key))

    async def sweep(self, wanted: Callable[[], Iterable[str]]) -> list[str]:
        """Removes the boxes whose keys aren't wanted. It asks after it has looked, to spare a new one."""
        found = await self._names()
        orphans = sorted(set(found) - set(map(self.name, wanted())))
        for name in orphans:
            await self._remove(name)
        return orphans

    @abstractmethod
    def _entering(self, name: str) -> list[str]: ...

    @abstractmethod
    async def _ensure(self, name: str) -> None: ...

    @abstractmethod
    async def _state(self, name: str) -> BoxState: ...

    @abstractmethod
    async def _remove(self, name: str) -> None: ...

    @abstractmethod
    async def _names(self) -> list[str]: ...

    async def _run(self, *words: str, given: bytes = b"", seconds: float = 60) -> str:
        return await run_engine(self._program, words, self._environment, given, seconds)
