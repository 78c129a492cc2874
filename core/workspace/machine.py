"""The one client of a machine's host. It starts the host when that is first needed, and again if it ends."""

import asyncio
import glob
import logging
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import cached_property
from typing import Any, Literal, TypeVar, cast
from weakref import WeakValueDictionary

from core.host import messages as m
from core.host.codec import Malformed, checked
from core.host.files.skills import stamp
from core.host.operations import Operation
from core.host.policy import RECORDS, Command, Policy
from core.support.errors import ToolError
from core.workspace.arrival import Facts
from core.workspace.connection import Channel, Connection
from core.workspace.errors import MachineLost
from core.workspace.process import HostedProcess, Reach
from core.workspace.protocols import Process, Unreachable
from core.workspace.routes import Route

log = logging.getLogger(__name__)

R = TypeVar("R")

AT_ONCE_FOR_ONE = 4
_ANSWER_SECONDS = 60
_RETRY_SECONDS = 10
_MOST_WATCHES = 256


class Machine:
    def __init__(self, route: Callable[[], Route], identity: str = "") -> None:
        """Prepares a machine, and connects only at first use.

        `identity` is from the `facts` that an earlier gateway had of a far machine.
        """
        self.facts: Facts | None = None
        """A far machine said this when it was last reached."""
        self.lost = False
        """Another has taken its place. This is final, so that no work goes on in an empty one unawares."""
        self._route, self._identity = route, identity
        self._connection: Connection | None = None
        self._connecting: asyncio.Task[None] | None = None
        self._failure = Unreachable("The workspace's host could not start.")
        self._closed = False
        self._reach = Reach(self._connect, self._release_later)
        self._releases: set[asyncio.Task[None]] = set()
        self._shares: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._watches: dict[Hashable, tuple[Channel, dict[str, m.Stamp]]] = {}

    @cached_property
    def _first_route(self) -> Route:
        """Returns a route for what never changes.

        Each host gets a new one, with the variables of its time.
        """
        return self._route()

    @property
    def shares_files(self) -> bool:
        return self._first_route.shares_files

    @property
    def connected(self) -> bool:
        return bool(self._connection and self._connection.alive)

    def may_hold(self, pattern: str, before: float = math.inf) -> bool:
        """Returns False if the state folder is known to hold no match that old, which spares it a host."""
        if not self.shares_files:
            return True
        stamps = (stamp(str(each)) for each in self._first_route.setup.state.glob(pattern))
        return any(each and each[1] / 1e9 < before for each in stamps)

    async def problem(self) -> str | None:
        return (await self._connect()).problem

    async def call(
        self, account: str, policy: Policy, operation: Operation[..., R], arguments: Mapping[str, object]
    ) -> R:
        """Runs an operation. Each person has a few at once, and waits for nobody else's."""
        share = self._shares.setdefault(account, asyncio.Semaphore(AT_ONCE_FOR_ONE)) if account else None
        async with share or nullcontext():
            request = m.Call(policy, operation.name, arguments)
            return cast(
                R, await self._ask(request, operation.hints["return"], operation.seconds, operation.largest)
            )

    async def start(self, policy: Policy, key: str, command: Command) -> Process:
        process = HostedProcess(self._reach, m.Start(policy, key, command))
        try:
            await process.begun()
        except BaseException:
            await process.kill()
            process.release()
            raise
        return process

    async def attach(self, key: str) -> Process | None:
        process = HostedProcess(self._reach, m.Attach(key))
        return process if await process.begun() else None

    async def commands(self) -> list[str]:
        """Returns the key of each command that has a record, once the machine is in reach."""
        if not self.may_hold(f"{RECORDS}/{glob.escape(self._first_route.setup.scope)}/*"):
            return []
        keys: list[str] = []
        with suppress(MachineLost):
            keys = await self._insist(m.ListCommands(), list[str])
        return keys

    async def release(self, key: str) -> None:
        with suppress(MachineLost):
            await self._insist(m.Release(key), type(None))

    async def watch(self, subject: Hashable, paths: Sequence[str]) -> None:
        if self.shares_files:
            return
        known: dict[str, m.Stamp] = {}

        def take(message: m.Message) -> None:
            if isinstance(message, m.Stamps):
                known.update((path, message.stamps.get(path)) for path in paths)

        channel = (await self._connect()).channel(take, 2**23)
        channel.post(m.Watch(paths))
        if subject in self._watches or len(self._watches) >= _MOST_WATCHES:
            self._watches.pop(subject if subject in self._watches else next(iter(self._watches)))[0].close()
        self._watches[subject] = channel, known

    def last_seen(self, subject: Hashable, path: str) -> m.Stamp | Literal["unknown"]:
        if self.shares_files:
            return stamp(path)
        channel, known = self._watches.get(subject, (None, {}))
        return known.get(path, "unknown") if channel and not channel.closed.is_set() else "unknown"

    def leave(self) -> None:
        """Stops cancelled work from killing the commands that the next gateway can rejoin."""
        self._reach.leaving = True

    async def close(self) -> None:
        self.leave()
        if self._releases:
            await asyncio.wait(self._releases, timeout=1)
        self._closed = True
        await self._reach.tasks.close()
        if self._connection:
            await self._connection.close()

    async def _ask(self, request: m.Message, kind: Any, seconds: float, largest: int = 2**20) -> Any:
        try:
            reply = await (await self._connect()).ask(request, seconds, max(largest, 2**20))
            return checked(kind, m.expect(reply))
        except TimeoutError:
            raise ToolError(f"That was stopped after {seconds:g} s. Try a smaller or simpler job.") from None
        except Malformed as error:
            raise ToolError(f"The workspace's host gave an answer that makes no sense: {error}.") from None

    async def _insist(self, request: m.Message, kind: Any) -> Any:
        while True:
            try:
                return await self._ask(request, kind, _ANSWER_SECONDS)
            except ToolError as error:
                if self._closed or self.lost:
                    raise
                log.warning("A workspace's host will be asked again: %s", error)
            await asyncio.sleep(_RETRY_SECONDS)

    def _release_later(self, key: str) -> None:
        self._releases.add(task := self._reach.tasks.start(self.release(key)))
        task.add_done_callback(self._releases.discard)

    async def _connect(self) -> Connection:
        """Returns the connection, and opens one if need be.

        The attempt has a task of its own, so that one caller's cancelling doesn't fail the others.
        """
        if not (self._closed or self.lost or self.connected):
            if not self._connecting or self._connecting.done():
                self._connecting = self._reach.tasks.start(self._open())
            await asyncio.wait([self._connecting])
        if self._closed:
            raise Unreachable("Sidegate is shutting down. Try again once it is back.")
        if self.lost:
            raise MachineLost("The workspace's machine was lost, with its jobs and the files that it held.")
        if not self._connection:
            raise type(self._failure)(*self._failure.args)
        return self._connection

    async def _open(self) -> None:
        if old := self._connection:
            await old.close()
        try:
            connection = await Connection.open(self._route())
        except Unreachable as error:
            self._connection, self._failure = None, error
            return
        if facts := connection.facts:
            self._identity = self._identity or facts.identity
            if facts.identity != self._identity:
                self.lost = True
                await connection.close()
                return
        self._connection, self.facts = connection, facts
