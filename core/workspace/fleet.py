"""Opens a workspace on whichever machine its id names."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from core.host.belongings import Circumstances
from core.host.policy import Mount
from core.workspace.errors import MachineLost, Unusable
from core.workspace.far.in_pods import InPod, Mirrored
from core.workspace.far.placing import Berth, Clusters, Placing, is_pod
from core.workspace.far.workspaces import FarWorkspaces, Surroundings
from core.workspace.machine import Machine
from core.workspace.protocols import LOCAL, Workspace, WorkspaceId
from core.workspace.routes import Route
from core.workspace.workspaces import Binding, SandboxOptions, WorkspaceOptions, Workspaces

UNUSABLE_SECONDS = 600
"""Background work tries a machine this seldom while only its operator can mend it."""


class Fleet(Workspaces):
    """What names no workspace, such as `tidy`, is about the gateway's own machine. `on` gives another."""

    def __init__(
        self,
        machine: Machine,
        options: SandboxOptions,
        listed: Callable[[], Mapping[Path, WorkspaceOptions]],
        state: Path,
        names: Callable[[], Collection[str]],
        route: Callable[[str, str], Route],
        clusters: Clusters,
    ) -> None:
        """Joins this machine's workspaces with the others'.

        `route` takes a machine's name and the gateway's identity.
        """
        super().__init__(machine, options, listed)
        self.names = names
        """This gives the other machines that are in the settings now, apart from those that have pods."""
        self.identify: Callable[[], Awaitable[str]] | None = None
        """This gives the lasting name that keeps this gateway's files and containers from another's."""
        self.identity = "trial"
        self._around = Surroundings(self, listed, state, lambda name: route(name, self.identity), self._named)
        self._far: dict[str, FarWorkspaces] = {}
        self.pods = Placing(clusters, self._around, lambda: self.identity)

    @property
    def has_others(self) -> bool:
        return bool(self.names() or self.pods.clusters.names())

    def hosts(self) -> list[str]:
        """Returns each other machine's name, and the address of each pod that has been used."""
        return [*self.names(), *(address for address, pod in self.pods.live.items() if pod.record.seeded)]

    def where(self, binding: Binding) -> str:
        """Returns the name of the machine on which a binding's commands run, or the address of their pod."""
        return binding.id.machine or self.pods.address_of(binding)

    def link(self, name: str) -> FarWorkspaces | Berth:
        return Berth(self.pods, name) if is_pod(name) else self.on(name)

    def on(self, name: str) -> FarWorkspaces:
        """Returns one of the `hosts`. A machine need not be in the settings, but a pod must be there."""
        if is_pod(name):
            return self.pods.live[name]
        if name not in self._far:
            self._far[name] = FarWorkspaces(name, self._around)
        return self._far[name]

    def open(self, binding: Binding, *, patient: bool = False) -> Workspace:
        """Opens a workspace on its machine. A `patient` one waits for a machine that is out of reach."""
        if is_pod(name := self.where(binding)):
            return InPod.of(self.pods, self, binding, name, patient=patient)
        return self.on(name).open(binding, patient=patient) if name else super().open(binding)

    def open_with(self, where: WorkspaceId, mounts: Sequence[Mount], *, create: bool = False) -> Workspace:
        if where.machine:
            return self.on(where.machine).open_with(where, mounts, create=create)
        return Mirrored(self.pods, super().open_with(where, mounts, create=create))

    async def erase(self, workspace: Path) -> None:
        for pod in self.pods.live.values():
            if pod.record.folder == workspace:
                self.pods.end(pod)
        name = WorkspaceId(workspace).machine
        await (self.on(name).erase(workspace) if name else super().erase(workspace))

    async def circumstances(self, binding: Binding) -> Circumstances:
        if not (name := binding.id.machine):
            return await super().circumstances(binding)
        await self.on(name).wait()
        return await self.on(name).circumstances(binding)

    async def reached(self, name: str) -> Machine:
        """Returns the machine once it answers, however long that takes.

        With no pod at an address, it is the gateway's own, which has none of that pod's commands either.
        """
        while name != LOCAL and (name in self.hosts() or not is_pod(name)):
            far = self.on(name)
            try:
                with suppress(MachineLost):
                    await far.wait()
                return far.machine
            except Unusable:
                for _ in range(UNUSABLE_SECONDS):  # A turn may reach it sooner.
                    await asyncio.sleep(1)
                    if far.machine.connected:
                        break
        return self.machine

    def leave(self) -> None:
        """Stops cancelled work from killing the commands that the next gateway can rejoin."""
        for each in (self, *self._far.values(), *self.pods.all):
            each.machine.leave()

    async def close(self) -> None:
        await self.pods.close()
        await asyncio.gather(self.machine.close(), *(each.close() for each in self._far.values()))

    async def _named(self) -> None:
        if self.identify:
            self.identity, self.identify = await self.identify(), None
