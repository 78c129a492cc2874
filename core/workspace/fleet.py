"""Opens a workspace on whichever machine its id names."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from pathlib import Path

from core.host.belongings import Circumstances
from core.host.policy import Mount
from core.workspace.errors import Unusable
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
    ) -> None:
        """Joins this machine's workspaces with the others'.

        `route` takes a machine's name and the gateway's identity.
        """
        super().__init__(machine, options, listed)
        self.names = names
        """This gives the other machines that are in the settings now."""
        self.identify: Callable[[], Awaitable[str]] | None = None
        """This gives the lasting name that keeps this gateway's files and containers from another's."""
        self.identity = "trial"
        self._around = Surroundings(self, listed, state, lambda name: route(name, self.identity), self._named)
        self._far: dict[str, FarWorkspaces] = {}

    def on(self, name: str) -> FarWorkspaces:
        if name not in self._far:
            self._far[name] = FarWorkspaces(name, self._around)
        return self._far[name]

    def open(self, binding: Binding, *, patient: bool = False) -> Workspace:
        """Opens a workspace on its machine. A `patient` one waits for a machine that is out of reach."""
        name = binding.id.machine
        return self.on(name).open(binding, patient=patient) if name else super().open(binding)

    def open_with(self, where: WorkspaceId, mounts: Sequence[Mount], *, create: bool = False) -> Workspace:
        opener = self.on(where.machine).open_with if where.machine else super().open_with
        return opener(where, mounts, create=create)

    async def erase(self, workspace: Path) -> None:
        name = WorkspaceId(workspace).machine
        await (self.on(name).erase(workspace) if name else super().erase(workspace))

    async def circumstances(self, binding: Binding) -> Circumstances:
        if not (name := binding.id.machine):
            return await super().circumstances(binding)
        await self.on(name).wait()
        return await self.on(name).circumstances(binding)

    async def reached(self, name: str) -> Machine:
        """Returns the machine once it answers, however long that takes."""
        while name != LOCAL:
            try:
                await self.on(name).wait()
                return self.on(name).machine
            except Unusable:
                for _ in range(UNUSABLE_SECONDS):  # A turn may reach it sooner.
                    await asyncio.sleep(1)
                    if self.on(name).machine.connected:
                        break
        return self.machine

    def leave(self) -> None:
        """Stops cancelled work from killing the commands that the next gateway can rejoin."""
        for each in (self, *self._far.values()):
            each.machine.leave()

    async def close(self) -> None:
        await asyncio.gather(self.machine.close(), *(each.close() for each in self._far.values()))

    async def _named(self) -> None:
        if self.identify:
            self.identity, self.identify = await self.identify(), None
