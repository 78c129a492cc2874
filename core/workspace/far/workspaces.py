"""The workspaces of one other machine, and the link to it."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, ParamSpec, TypeVar

from core.host.git_layout import real_path
from core.host.messages import Stamp
from core.host.operations import Operation
from core.host.policy import Command, Mount, Network, Policy
from core.support.errors import ToolError
from core.workspace.errors import MachineLost, Unusable
from core.workspace.far.report import Report, report_of
from core.workspace.far.shelves import ShelfCopies
from core.workspace.machine import Machine
from core.workspace.protocols import IN_STATE, Process, Unreachable, Workspace, WorkspaceId
from core.workspace.routes import Route
from core.workspace.workspaces import Binding, SandboxOptions, WorkspaceOptions, Workspaces

P = ParamSpec("P")
R = TypeVar("R")

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 15


@dataclass(frozen=True, slots=True)
class Surroundings:
    """What the gateway's own machine gives every other."""

    near: Workspaces
    listed: Callable[[], Mapping[Path, WorkspaceOptions]]
    state: Path
    route: Callable[[str], Route]
    prepare: Callable[[], Awaitable[None]]
    """This runs before a route is used."""


class FarWorkspaces(Workspaces):
    def __init__(self, name: str, around: Surroundings) -> None:
        self.name, self._around = name, around
        super().__init__(self._new_machine(), SandboxOptions(), around.listed)
        self.report = Report("connecting")
        """This is how the last attempt to reach it went."""
        self._copies = ShelfCopies(around.near, around.state, self.everywhere)
        self.scope, self.on_start, self.shelved = around.near.scope, around.near.on_start, self._copies.send
        self._retired: list[Machine] = []
        self._pause, self._next_try = _FIRST_PAUSE_SECONDS, 0.0

    def open(self, binding: Binding, *, patient: bool = False) -> Workspace:
        return FarWorkspace(self, super().open(binding), patient)

    def open_with(self, where: WorkspaceId, mounts: Sequence[Mount], *, create: bool = False) -> Workspace:
        return FarWorkspace(self, super().open_with(where, mounts, create=create), patient=False)

    def everywhere(self) -> Workspace:
        return self.open_with(WorkspaceId.on(self.name, Path("/")), ())

    def policy(self, binding: Binding) -> Policy:
        """Returns a binding's policy on this machine.

        It names a path of the gateway's only to hide it in a workspace, whose folder a container shares.
        """
        assert self.machine.facts
        listed = {path: each for path, each in self._listed().items() if self._holds(path)}
        changeable = [*map(self.there, listed), *(path for each in listed.values() for path in each.write)]
        near = self._around.near.policy(binding)
        shared = (each for each in map(real_path, near.hidden) if any(map(each.is_relative_to, changeable)))
        return replace(
            near,
            workspace=self.there(binding.id.path),
            shown=(),
            hidden=[self.machine.facts.state, *shared],
            changeable=changeable,
        )

    def network(self, binding: Binding) -> Network:
        return self._around.near.network(binding)

    def there(self, path: Path) -> Path:
        """Returns a workspace's folder as this machine names it. Any other path stays as it is."""
        if not self._holds(path):
            return path
        path, facts = Path("/", *path.parts[2:]), self.machine.facts
        return facts.state / path.relative_to(IN_STATE) if facts and path.is_relative_to(IN_STATE) else path

    async def reach(self) -> None:
        """Tries once to reach the machine, and raises `Unreachable`.

        One that has lost its state is begun afresh.
        """
        if self.machine.connected and self.report.reach == "ready":
            return None
        await self._around.prepare()
        machine = self.machine
        try:
            self.report = report_of(machine, await machine.problem())
        except MachineLost:
            if machine is self.machine:
                self._retired.append(machine)
                self.machine = self._new_machine()
                self._copies.forget()
            return await self.reach()
        except Unreachable as error:
            self.report = Report("unusable" if isinstance(error, Unusable) else "unreachable", str(error))
            raise
        self._pause = _FIRST_PAUSE_SECONDS
        for hear in self._around.near.on_reached:
            await hear(self.everywhere())

    async def wait(self) -> None:
        """Tries until it answers, and raises only `Unusable`. All who wait share the attempts."""
        now = asyncio.get_running_loop().time
        while True:
            try:
                return await self.reach()
            except Unusable:
                raise
            except Unreachable:
                if self._next_try <= now():
                    self._next_try = now() + self._pause
                    self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
            await asyncio.sleep(self._next_try - now())

    async def close(self) -> None:
        await asyncio.gather(*(each.close() for each in (self.machine, *self._retired)))

    def _holds(self, path: Path) -> bool:
        return WorkspaceId(path).machine == self.name

    def _new_machine(self) -> Machine:
        return Machine(lambda: self._around.route(self.name))


@dataclass(frozen=True, slots=True)
class FarWorkspace:
    _far: FarWorkspaces
    _hosted: Workspace
    patient: bool
    """It waits for its machine before each request. No request is ever made twice."""

    @property
    def id(self) -> WorkspaceId:
        return self._hosted.id

    @property
    def path(self) -> Path:
        return self._far.there(self.id.path)

    @property
    def network(self) -> Network:
        return self._hosted.network

    async def problem(self) -> str | None:
        await self._reach()
        return await self._hosted.problem()

    async def call(self, operation: Operation[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Runs an operation there.

        An argument that is the id of a workspace on this machine arrives as its folder.
        """
        await self._reach()
        given: Any = [self._far.there(each) if isinstance(each, Path) else each for each in args]
        return await self._hosted.call(operation, *given, **kwargs)

    async def start(self, key: str, command: Command) -> Process:
        await self._reach()
        return await self._hosted.start(key, command)

    async def attach(self, key: str) -> Process | None:
        await self._far.wait()
        return await self._hosted.attach(key)

    async def watch(self, paths: Sequence[str]) -> None:
        with suppress(ToolError):  # A file that nobody watches is read again.
            await self._far.reach()
            await self._hosted.watch(paths)

    def last_seen(self, path: str) -> Stamp | Literal["unknown"]:
        return self._hosted.last_seen(path)

    async def _reach(self) -> None:
        await (self._far.wait() if self.patient else self._far.reach())
