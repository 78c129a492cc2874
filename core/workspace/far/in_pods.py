"""A workspace whose folder is the gateway's, and whose commands run in a pod."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, ParamSpec, TypeVar

from core.host.errors import ToolError
from core.host.files import access, search, skills, text, uploads
from core.host.messages import Stamp
from core.host.mirror import giving
from core.host.operations import Operation
from core.host.policy import Command, Network
from core.host.repositories import operations, tasks
from core.workspace.errors import MachineLost
from core.workspace.far.placing import SETUP_KEY, Placing, machine_at
from core.workspace.far.pod import Pod
from core.workspace.protocols import Process, Workspace, WorkspaceId
from core.workspace.workspaces import Binding, HostedWorkspace, Workspaces

P = ParamSpec("P")
R = TypeVar("R")

_NEVER_THERE = {each.name for each in (skills.survey, skills.load, uploads.keep)}
_READING = {each.name for each in (text.page, access.fetch, search.glob, search.grep, uploads.read_part)}
_CARRYING = {each.name for each in (operations.carry, operations.look_over)}
_ON_GIT = {*_CARRYING, tasks.state.name, tasks.keep_commits.name}
"""These and the reading ones make no pod. They use one that is there, which has more of what git ignores."""
_LOSSES_BORNE = 2


@dataclass(frozen=True, slots=True)
class Mirrored:
    """A folder of the gateway's, opened for Sidegate's own work. That sees what pods have done to it."""

    _placing: Placing
    _near: Workspace

    @property
    def id(self) -> WorkspaceId:
        return self._near.id

    @property
    def path(self) -> Path:
        return self._near.path

    @property
    def network(self) -> Network:
        return self._near.network

    async def problem(self) -> str | None:
        return await self._near.problem()

    async def call(self, operation: Operation[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        await self._placing.save_folder(self.path)
        return await self._near.call(operation, *args, **kwargs)

    async def start(self, key: str, command: Command) -> Process:
        return await self._near.start(key, command)

    async def attach(self, key: str) -> Process | None:
        return await self._near.attach(key)

    async def watch(self, paths: Sequence[str]) -> None:
        await self._near.watch(paths)

    def last_seen(self, path: str) -> Stamp | Literal["unknown"]:
        return self._near.last_seen(path)


@dataclass(frozen=True, slots=True)
class InPod(Mirrored):
    _workspaces: Workspaces
    _binding: Binding
    _address: str
    _patient: bool

    @classmethod
    def of(
        cls, placing: Placing, near: Workspaces, binding: Binding, address: str, *, patient: bool
    ) -> "InPod":
        # The further folders that it may read are the image's.
        own = HostedWorkspace(near, binding, lambda: replace(near.policy(binding), read=(), write=()))
        return cls(placing, own, near, binding, address, patient)

    async def problem(self) -> str | None:
        """Says why the pod has no sandbox. Only a turn has a pod made for that; `start` checks a guess."""
        if self._patient or self._seeded():
            async with self._pod(make=self._patient, align=False) as pod:
                if pod:
                    return pod.report.no_sandbox
        return known.no_sandbox if (known := self._placing.report(machine_at(self._address))) else None

    async def call(self, operation: Operation[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        if operation.name in _NEVER_THERE:
            return await self._near.call(operation, *args, **kwargs)
        is_on_git, only_reads = operation.name in _ON_GIT, operation.name in _READING
        arguments: Any = operation.named(args, kwargs)
        only_carries = operation.name in _CARRYING
        async with self._pod(make=not (is_on_git or only_reads), align=not only_carries) as pod:
            if pod and only_carries and pod.running:  # This comes every few seconds, and saving less often.
                return await pod.open(self._binding).call(operation, *args, **kwargs)
            if pod:
                return await self._call_there(pod, operation, arguments)
        if operation.name == tasks.state.name:
            return await self._state_here(operation, arguments)
        arguments |= {"sandboxed": False} if "sandboxed" in arguments else {}
        return await self._near.call(operation, **arguments)  # type: ignore[call-arg]

    async def start(self, key: str, command: Command) -> Process:
        for prepare in self._workspaces.before_start:
            await prepare(self._binding, command)
        async with self._pod(make=True) as pod:
            assert pod
            if command.where == "sandbox" and (problem := pod.report.no_sandbox):
                raise ToolError(f"The pod has turned out to have no sandbox ({problem}). Try again.")
            if key != SETUP_KEY and self._binding.main and self._placing.set_up:
                async with pod.setting_up:
                    if not pod.record.is_set_up:
                        await self._placing.set_up(self._binding)
                        pod.record.is_set_up = True
                        pod.note()
            pod.uses += 1
            return await pod.open(self._binding).start(key, command)

    async def attach(self, key: str) -> Process | None:
        return await pod.machine.attach(key) if (pod := self._seeded()) else None

    async def _call_there(self, pod: Pod, operation: Operation[..., R], arguments: dict[str, object]) -> R:
        is_on_git = operation.name in _ON_GIT
        if is_on_git and "repository" in arguments:  # In a pod, the folder is a repository by itself.
            arguments |= {"repository": self.path, "sandboxed": not pod.report.no_sandbox}
        pod.uses += not is_on_git
        try:
            result = await pod.open(self._binding).call(operation, **arguments)
        finally:
            if operation.name not in _READING:
                pod.changed()
        if operation.name == tasks.keep_commits.name:  # The pod may go next.
            await pod.save_commits()
        elif is_on_git:  # An edit, like a command, is saved while the model thinks.
            await pod.try_to_save()
        return result

    async def _state_here(self, operation: Operation[..., R], arguments: dict[str, object]) -> R:
        """Reads a task's state on the gateway. Only a pod can say how it could commit the rest."""
        state = await self._near.call(operation, **arguments | {"sandboxed": False})
        assert isinstance(state, tasks.TaskState)
        is_untried = not self._placing.report(machine_at(self._address))
        if not (state.obstacle or (state.uncommitted and is_untried)):
            return state
        async with self._pod(make=True) as pod:
            assert pod
            return await self._call_there(pod, operation, arguments)

    def _seeded(self) -> Pod | None:
        return pod if (pod := self._placing.live.get(self._address)) and pod.record.seeded else None

    @asynccontextmanager
    async def _pod(self, *, make: bool, align: bool = True) -> AsyncIterator[Pod | None]:
        """Yields the pod, ready for use. A lost one is replaced, since nothing has been asked of it yet."""
        for _ in range(_LOSSES_BORNE):
            if not self._seeded():
                if not make:
                    break
                await self._near.call(giving.check)
            pod, is_ready = self._placing.pod_for(self._address, self._binding), False
            with pod.in_use():
                with suppress(MachineLost):
                    await self._prepare(pod, align=align)
                    is_ready = True
                if is_ready:
                    yield pod
                    return
        if make:
            raise MachineLost("Each new pod was lost at once. Try again later.")
        yield None

    async def _prepare(self, pod: Pod, *, align: bool) -> None:
        if self._binding.account not in pod.traced:  # The gateway must know that a user has been here.
            await self._near.call(tasks.exists)
            pod.traced.add(self._binding.account)
        await (pod.wait() if self._patient else pod.reach())
        if align:
            await pod.align()
