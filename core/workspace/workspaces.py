"""Opens workspaces: it turns who is at work where into the policy that a host is sent."""

import hashlib
import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, ParamSpec, TypeVar

from core.host import housekeeping
from core.host.messages import Stamp
from core.host.operations import Operation
from core.host.policy import Author, Command, Limits, Mount, Network, Policy
from core.workspace.machine import Machine
from core.workspace.protocols import Process, Workspace, WorkspaceId

P = ParamSpec("P")
R = TypeVar("R")

# Backups carry only the folders that they name, and so leave out the caches in these.
_HOMES, _STAGED = "sandbox/workspaces", "sandbox/etc"
_UNUSED_SECONDS = 30 * 24 * 3600


@dataclass(frozen=True, slots=True, kw_only=True)
class WorkspaceOptions:
    """These apply to everyone who may use the workspace."""

    read: Sequence[Path] = ()
    write: Sequence[Path] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    hosts: Sequence[str] = ()
    network: bool | None = None
    """None leaves it to the general setting."""


@dataclass(frozen=True, slots=True, kw_only=True)
class SandboxOptions:
    """These apply to every workspace."""

    shown: Sequence[Path] = ()
    hidden: Sequence[Path] = ()
    network: bool = False
    fake_ip: bool = False
    limits: Limits = field(default_factory=Limits)


@dataclass(frozen=True, slots=True)
class Binding:
    """Who works in a workspace, and for which conversation."""

    id: WorkspaceId
    origin: Path | None = None
    """A task has the options and the home of the listed workspace that it was made from."""
    account: str = ""
    owner: bool = False
    conversation: int = 0
    main: int = 0
    """This is the main conversation that a subagent or a side chat hangs from, or else the same one."""
    program: str = ""
    """An outside agent has homes of its own, so that no command can configure it or read its files."""
    name: str = ""


class Workspaces:
    def __init__(
        self, machine: Machine, options: SandboxOptions, listed: Callable[[], Mapping[Path, WorkspaceOptions]]
    ) -> None:
        """`listed` gives the options of each named workspace by its resolved path, as they are now."""
        self.machine = machine
        self.mounts: list[Callable[[Binding], Iterable[Mount]]] = []
        """Each of these adds mounts for a binding's commands and operations. It must not do I/O."""
        self.on_start: list[Callable[[Binding, Command, Process], None]] = []
        """Each of these hears of every command that starts."""
        self.with_allowed: Callable[[Binding, Network], Network] = lambda _, network: network
        """This adds the hosts that owners have allowed from the chat. It must not do I/O."""
        self.is_operator: Callable[[str], bool] = lambda _: True
        """This says whether an owner's account is that of the person who runs the machine."""
        self._options, self._listed = options, listed

    def open(self, binding: Binding) -> Workspace:
        return HostedWorkspace(self, binding, lambda: self.policy(binding))

    def open_with(self, where: WorkspaceId, mounts: Sequence[Mount], *, create: bool = False) -> Workspace:
        """Opens it for Sidegate's own operations, in a sandbox that has these mounts and no home."""
        binding = Binding(where)
        return HostedWorkspace(
            self, binding, lambda: replace(self.policy(binding), create=create, home="", mounts=mounts)
        )

    def policy(self, binding: Binding) -> Policy:
        listed = self._listed()
        origin = _origin(binding, listed)
        options = listed.get(origin, WorkspaceOptions())
        # Owners have a home apart, or a user could plant a start-up file or a cached package for them.
        home = "owners" if binding.owner else "users"
        if binding.program:
            home = f"agent-{os.fsencode(binding.program).hex()}-{home}"
        return Policy(
            workspace=binding.id.path,
            owner=binding.owner,
            home=f"{homes_of(origin)}/{home}",
            shown=self._options.shown,
            read=options.read,
            write=options.write,
            hidden=self._options.hidden,
            changeable=[*listed, *(path for each in listed.values() for path in each.write)],
            mounts=[mount for mounts in self.mounts for mount in mounts(binding)],
            env=options.env,
            limits=self._options.limits,
            author=Author(binding.account, binding.name, self.is_operator(binding.account)),
        )

    def network(self, binding: Binding) -> Network:
        listed = self._listed()
        options = listed.get(_origin(binding, listed), WorkspaceOptions())
        public = self._options.network if options.network is None else options.network
        network = Network(hosts=options.hosts, public=public, fake_ip=self._options.fake_ip)
        return self.with_allowed(binding, network)

    async def erase(self, workspace: Path) -> None:
        """Empties the workspace's homes and /tmp. A task that shares another's has none of its own."""
        if self.machine.may_hold(homes := homes_of(workspace)):
            await self.open_with(WorkspaceId(workspace), ()).call(housekeeping.empty, [f"{homes}/*/*"])

    async def tidy(self) -> None:
        """Removes the homes that have gone unused for 30 days."""
        patterns, cutoff = [f"{_HOMES}/*", f"{_STAGED}/*"], time.time() - _UNUSED_SECONDS
        if any(self.machine.may_hold(each, before=cutoff) for each in patterns):
            everywhere = self.open_with(WorkspaceId(Path("/")), ())
            await everywhere.call(housekeeping.remove_unused, patterns, _UNUSED_SECONDS)


@dataclass(frozen=True, slots=True)
class HostedWorkspace:
    _workspaces: Workspaces
    _binding: Binding
    _policy: Callable[[], Policy]

    @property
    def id(self) -> WorkspaceId:
        return self._binding.id

    @property
    def path(self) -> Path:
        return self._binding.id.path

    @property
    def network(self) -> Network:
        return self._workspaces.network(self._binding)

    async def problem(self) -> str | None:
        return await self._workspaces.machine.problem()

    async def call(self, operation: Operation[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        arguments = operation.named(args, kwargs)
        return await self._workspaces.machine.call(
            self._binding.account, self._policy(), operation, arguments
        )

    async def start(self, key: str, command: Command) -> Process:
        """Subagents share the main conversation's ports, so that one can test another's server."""
        # An outside agent's own ports take orders, so nothing shares them.
        if self._binding.main and not command.program:
            command = replace(command, loopback=f"{self._binding.main} {self.path!a}")
        process = await self._workspaces.machine.start(self._policy(), key, command)
        for listener in self._workspaces.on_start:
            listener(self._binding, command, process)
        return process

    async def attach(self, key: str) -> Process | None:
        return await self._workspaces.machine.attach(key)

    async def watch(self, paths: Sequence[str]) -> None:
        await self._workspaces.machine.watch(self.id, paths)

    def last_seen(self, path: str) -> Stamp | Literal["unknown"]:
        return self._workspaces.machine.last_seen(self.id, path)


def _origin(binding: Binding, listed: Mapping[Path, WorkspaceOptions]) -> Path:
    return binding.origin if binding.origin and binding.origin in listed else binding.id.path


def homes_of(workspace: Path) -> str:
    """Names the folder of a workspace's homes, under the host's state folder."""
    return f"{_HOMES}/{hashlib.sha256(os.fsencode(workspace)).hexdigest()[:24]}"
