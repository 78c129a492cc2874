"""Keeps a sandbox waiting for a conversation's next command, so that it is built while the model thinks.

Every command is still planned afresh. Its keeper uses the waiting sandbox only if that is the very one that
it would build now.
"""

import socket
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from core.host.commands.loopback import Loopback
from core.host.commands.running import Launch
from core.host.commands.streams import in_thread
from core.host.frames import Link
from core.host.repositories.presence import at_work
from core.host.repositories.seats import Shelf

_WAITING_SECONDS = 120
_MOST_WAITING = 8
_BUILDING_SECONDS = 10
_YIELDING_SECONDS = 0.025
"""Building waits so long, so that it doesn't slow down a brief command or the report of its end."""


@dataclass(frozen=True, slots=True)
class NewKeeper:
    """A keeper that has no command yet."""

    link: Link
    listener: socket.socket
    """The keeper has this socket too, which is bound once there is a record."""

    def close(self) -> None:
        self.link.hang_up()
        self.link.close()
        self.listener.close()


@dataclass(slots=True)
class _Waiting:
    workspace: Path
    keeper: NewKeeper | None = None
    wanted: threading.Event = field(default_factory=threading.Event)
    """Somebody waits for `settled`, so building must not begin any more."""
    settled: threading.Event = field(default_factory=threading.Event)
    taken: threading.Event = field(default_factory=threading.Event)


class Ahead:
    def __init__(self, spawn: Callable[[Loopback, Launch], NewKeeper]) -> None:
        self._spawn = spawn
        self._waiting: dict[int, _Waiting] = {}
        self._lock = threading.Lock()

    def prepare(self, shelf: Shelf, loopback: Loopback, launch: Launch) -> None:
        """Has a keeper build another sandbox like that of a command which has just started."""
        with self._lock, ExitStack() as held, suppress(OSError):  # The next command then builds its own.
            if (key := loopback.name) not in self._waiting and len(self._waiting) < _MOST_WAITING:
                held.enter_context(at_work(shelf))  # Its mount points must stay until it is built.
                held.callback((own := loopback.copy()).close)
                self._waiting[key] = waiting = _Waiting(shelf.root)
                spawn = partial(self._spawn, own, replace(launch, line="", ahead=True))
                in_thread(self._keep, key, waiting, held.pop_all(), spawn)

    def take(self, loopback: Loopback) -> NewKeeper | None:
        with self._lock:
            if not (waiting := self._waiting.pop(loopback.name, None)):
                return None
        waiting.wanted.set()
        waiting.settled.wait()
        waiting.taken.set()
        if (keeper := waiting.keeper) and not keeper.link.is_silent():
            keeper.close()
            return None
        return keeper

    def settle(self, workspace: Path) -> None:
        """Returns once no sandbox is being built there, which would pass for a command at work."""
        for waiting in list(self._waiting.values()):
            if waiting.workspace == workspace:
                waiting.wanted.set()
                waiting.settled.wait()

    def _keep(self, key: int, waiting: _Waiting, held: ExitStack, spawn: Callable[[], NewKeeper]) -> None:
        with suppress(OSError), held:
            if not waiting.wanted.wait(_YIELDING_SECONDS):
                keeper = spawn()
                if not keeper.link.is_silent(_BUILDING_SECONDS) and keeper.link.receive():
                    waiting.keeper = keeper
                else:
                    keeper.close()
        waiting.settled.set()
        if waiting.keeper:
            waiting.taken.wait(_WAITING_SECONDS)
        with self._lock:
            if self._waiting.get(key) is waiting:
                del self._waiting[key]
                if waiting.keeper:
                    waiting.keeper.close()
