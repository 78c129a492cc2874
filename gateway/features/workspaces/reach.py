"""Keeps the network of every running command in step with the settings and with what owners have allowed."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from core.engine.engine import Engine
from core.host.git_layout import real_path
from core.host.policy import Command, Network
from core.store.conversations import Actor, Conversation
from core.store.network import WorkspaceHost
from core.store.transaction import Tx
from core.support.errors import ToolError
from core.support.tasks import Tasks
from core.workspace.protocols import Process
from core.workspace.workspaces import Binding
from gateway.conversation import hooks
from gateway.settings import Settings


@dataclass(eq=False, slots=True)
class Followed:
    binding: Binding
    process: Process
    by_agent: bool = True
    """The agent hears nothing of a command that a person typed."""
    approved: bool = False
    own: Network | None = None
    """An outside agent has these hosts beside the workspace's."""
    network: Network | None = None
    """This is what it was last given, if that is known."""


class Reach:
    def __init__(self, engine: Engine, tasks: Tasks, settings: Settings) -> None:
        self.on_refused: list[Callable[[Followed, str, bool, Tx], None]] = []
        """Each of these gets the command, the host, and whether that is private."""
        self._engine, self._tasks = engine, tasks
        self._data = real_path(settings.data_dir)
        self._allowed: Sequence[WorkspaceHost] = ()
        self._followed: set[Followed] = set()

    @hooks.in_background
    async def run(self) -> None:
        await self._engine.store.run(self.note_allowed)

    def binding(self, tx: Tx, conversation: Conversation, actor: Actor) -> Binding:
        rights = self._engine.policy.rights(tx, conversation, actor)
        return rights.binding(actor, tx.conversations.lineage(conversation))

    def key(self, binding: Binding) -> str:
        """Names the workspace in the store. A task has the name of the one that it was made from."""
        return self.key_of(binding.origin or binding.id.path)

    def key_of(self, folder: Path) -> str:
        return str(folder.relative_to(self._data) if folder.is_relative_to(self._data) else folder)

    def with_allowed(self, binding: Binding, network: Network) -> Network:
        if not self._allowed:
            return network
        key = self.key(binding)
        allowed = [each for each in self._allowed if each.workspace == key]
        return replace(
            network,
            hosts=[*network.hosts, *(each.host for each in allowed if each.private)],
            public_hosts=[each.host for each in allowed if not each.private],
        )

    def note_allowed(self, tx: Tx) -> None:
        tx.after(partial(setattr, self, "_allowed", tx.workspace_hosts.allowed()))
        tx.after(self.update)

    @hooks.on_reload
    def update(self) -> None:
        for each in self._followed:
            self._update(each)

    @hooks.on_command_start
    def started(self, binding: Binding, command: Command, process: Process) -> None:
        if command.where != "sandbox" or not binding.main:
            return
        given, usual = command.network, self._engine.workspaces.network(binding)
        followed = Followed(binding, process, by_agent=bool(command.lease), network=given)
        followed.approved = given.public and not usual.public
        if command.program:
            followed.by_agent, followed.approved = True, False
            followed.own = Network(
                hosts=list(Counter(given.hosts) - Counter(usual.hosts)),
                public_hosts=list(Counter(given.public_hosts) - Counter(usual.public_hosts)),
            )
        self._follow(followed)

    def rejoined(self, tx: Tx, conversation: Conversation, actor: Actor, process: Process) -> None:
        tx.after(partial(self._follow, Followed(self.binding(tx, conversation, actor), process)))

    def _follow(self, followed: Followed) -> None:
        async def until_its_end() -> None:
            with suppress(ToolError):
                await followed.process.wait()
            self._followed.discard(followed)

        self._followed.add(followed)
        self._update(followed)  # The hosts may have changed while it waited for an approval.
        followed.process.on_refused(partial(self._refused, followed))
        self._tasks.start(until_its_end())

    def _update(self, followed: Followed) -> None:
        usual = self._engine.workspaces.network(followed.binding)
        network = replace(usual, approved=True) if followed.approved else usual
        if own := followed.own:
            public_hosts = [*usual.public_hosts, *own.public_hosts]
            network = replace(network, hosts=[*usual.hosts, *own.hosts], public_hosts=public_hosts)
        if network != followed.network:
            followed.network = network
            followed.process.allow(network)

    def _refused(self, followed: Followed, host: str, private: bool) -> None:
        for listener in self.on_refused:
            self._tasks.start(self._store(partial(listener, followed, host, private)))

    async def _store(self, work: Callable[[Tx], None]) -> None:
        await self._engine.store.run(work)
