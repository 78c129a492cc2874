"""Opens workspaces: it turns who is at work where into the policy that a host is sent."""

import glob
import hashlib
import os
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, ParamSpec, TypeVar

from core.host import belongings, housekeeping
from core.host.messages import Stamp
from core.host.operations import Operation
from core.host.policy import Author, Command, Limits, Mount, Network, Policy
from core.workspace.machine import Machine
from core.workspace.protocols import Process, Workspace, WorkspaceId

P = ParamSpec("P")
R = TypeVar("R")

# Backups carry only the folders that they name, and so leave out the caches in these.
HOMES, _STAGED, _AGENTS, _TRACES = (f"sandbox/{name}" for name in ("workspaces", "etc", "agents", "users"))
AGENTS_TMP = [f"{_AGENTS}/*/*/*/{name}" for name in ("tmp", "shm")]
"""An outside agent's home holds its session, so only these may go before its conversation does."""
SHELVES, _SHELF_COPIES = "uploads", "sandbox/uploads"
_UNUSED_SECONDS = 30 * 24 * 3600
_ARRIVING_SECONDS = 7 * 24 * 3600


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
    sharers: str = ""
    """This names the person or the place whose home it has, unless the workspace is theirs alone."""
    shelves: tuple[str, ...] = ()
    """These hold the conversation's uploads, and then its ancestors'."""
    open_to_users: bool = False
    """Someone who is no owner may change the workspace. This is set only for an outside agent."""
    for_owner: bool = False
    """This is an owner's work, done with a user's reach. It has neither rank's home."""


class Workspaces:
    def __init__(
        self, machine: Machine, options: SandboxOptions, listed: Callable[[], Mapping[Path, WorkspaceOptions]]
    ) -> None:
        """Prepares one machine's workspaces.

        `listed` gives the options of each named workspace by its resolved path, as they are now.
        """
        self.machine = machine
        self.scope = "trial"
        """This names the database whose conversations these are, since `sidegate chat` has its own."""
        self.mounts: list[Callable[[Binding], Iterable[Mount]]] = []
        """Each of these adds mounts for a binding's commands and operations. It must not do I/O."""
        self.before_start: list[Callable[[Binding, Command], Awaitable[None]]] = []
        """Each of these is awaited before a command starts."""
        self.on_start: list[Callable[[Binding, Command, Process], None]] = []
        """Each of these hears of every command that starts."""
        self.with_allowed: Callable[[Binding, Network], Network] = lambda _, network: network
        """This adds the hosts that owners have allowed from the chat. It must not do I/O."""
        self.is_operator: Callable[[str], bool] = lambda _: True
        """This says whether an owner's account is that of the person who runs the machine."""
        self.agent_folders: Callable[[], Sequence[str]] = tuple
        """This names the folders of a workspace that are masked for some outside agent."""
        self.identities: dict[str, tuple[str, str]] = {}
        """These accounts have chosen a name and an address for their commits."""
        self.shelved: Callable[[Sequence[str]], Awaitable[None]] | None = None
        """This returns once the files that are on their way to these shelves have arrived."""
        self.on_reached: list[Callable[[Workspace], Awaitable[None]]] = []
        """Each of these is awaited when another machine has been reached anew."""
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
        rank = "owners" if binding.owner else "lowered" if binding.for_owner else "users"
        home = f"{homes_of(origin)}/{_home_name(binding.sharers)}{rank}"
        if binding.program:  # Its record of a conversation is then erased with that.
            home = f"{_AGENTS}/{self.scope}/{binding.main}/{_digest(binding.program)}-{rank}"
        author = self.author(binding.account, binding.name, self.is_operator(binding.account))
        return Policy(
            workspace=binding.id.path,
            owner=binding.owner,
            home=home,
            shelves=[self.shelf(each) for each in binding.shelves],
            trace=_trace(binding) if binding.account and not binding.owner else "",
            anchored=() if binding.owner else self.agent_folders(),
            shown=self._options.shown,
            read=options.read,
            write=options.write,
            hidden=self._options.hidden,
            changeable=[*listed, *(path for each in listed.values() for path in each.write)],
            mounts=[mount for mounts in self.mounts for mount in mounts(binding)],
            env=options.env,
            limits=self._options.limits,
            author=replace(author, for_owner=binding.for_owner),
        )

    def author(self, account: str, name: str, operator: bool) -> Author:
        name, email = self.identities.get(account, (name, ""))
        return Author(account, name, operator, email)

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

    def shelf(self, name: str) -> str:
        return f"{SHELVES}/{self.scope}/{name}"

    def shelf_copies(self, name: str) -> str:
        return f"{_SHELF_COPIES}/{self.scope}/{name}"

    def numbered_folders(self) -> list[str]:
        """Returns the folders whose entries are named after the ids of this database's conversations."""
        return [f"{each}/{self.scope}" for each in (SHELVES, _SHELF_COPIES, _AGENTS)]

    def everywhere(self) -> Workspace:
        """Opens no workspace in particular, for operations on the state folder."""
        return self.open_with(WorkspaceId(Path("/")), ())

    async def circumstances(self, binding: Binding) -> belongings.Circumstances:
        # Formats 1 and 2 left no trace of users but their homes.
        traces = [_trace(binding), f"{homes_of(binding.origin or binding.id.path)}/users"]
        shelf = self.shelf(binding.shelves[0])
        if self.shelved:
            await self.shelved(binding.shelves)
        return await self.open_with(binding.id, ()).call(belongings.circumstances, shelf, traces)

    async def kept_for_conversations(self) -> list[str]:
        """Returns each shelf and outside agent's home. Its last part begins with its conversation's id."""
        patterns = [f"{glob.escape(each)}/[0-9]*" for each in self.numbered_folders()]
        if not any(map(self.machine.may_hold, patterns)):
            return []
        return await self.everywhere().call(housekeeping.names, patterns)

    async def empty_homes(self, sharers: str = "") -> None:
        """Empties the homes of that person or place in every workspace, or else everyone's."""
        patterns = [f"{HOMES}/*/{_home_name(sharers)}*/*", *([] if sharers else AGENTS_TMP)]
        if any(map(self.machine.may_hold, patterns)):
            await self.everywhere().call(housekeeping.empty, patterns)

    async def tidy(self) -> None:
        """Removes the homes that have gone unused for 30 days, and files that never found a conversation."""
        for patterns, seconds in (
            ([f"{HOMES}/*/for-*", f"{HOMES}/*", f"{_STAGED}/*"], _UNUSED_SECONDS),
            ([f"{SHELVES}/*/arriving-*"], _ARRIVING_SECONDS),
            ([f"{HOMES}/*/agent-*"], 0),  # Formats 1 and 2 mixed people's records in these.
        ):
            if any(self.machine.may_hold(each, before=time.time() - seconds) for each in patterns):
                await self.everywhere().call(housekeeping.remove_unused, patterns, seconds)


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
        await self._shelved()
        return await self._workspaces.machine.call(
            self._binding.account, self._policy(), operation, arguments
        )

    async def start(self, key: str, command: Command) -> Process:
        """Starts a command.

        Subagents share the main conversation's ports, so that one can test another's server.
        """
        # An outside agent's own ports take orders, so nothing shares them.
        if self._binding.main and not command.program:
            command = replace(command, loopback=f"{self._binding.main} {self.path!a}")
        await self._shelved()
        for prepare in self._workspaces.before_start:
            await prepare(self._binding, command)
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

    async def _shelved(self) -> None:
        if self._binding.shelves and self._workspaces.shelved:
            await self._workspaces.shelved(self._binding.shelves)


def _origin(binding: Binding, listed: Mapping[Path, WorkspaceOptions]) -> Path:
    return binding.origin if binding.origin and binding.origin in listed else binding.id.path


def homes_of(workspace: Path) -> str:
    """Names the folder of a workspace's homes, under the host's state folder."""
    return f"{HOMES}/{_digest(workspace)}"


def _home_name(sharers: str) -> str:
    return f"for-{_digest(sharers)}-" if sharers else ""


def _trace(binding: Binding) -> str:
    return f"{_TRACES}/{_digest(binding.origin or binding.id.path)}"


def _digest(name: str | Path) -> str:
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:24]
