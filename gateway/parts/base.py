"""The parts that need no engine, and on which all others are built."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import httpx

from adapters.contract import Adapter
from adapters.values import reveal
from core.git.remotes import Remotes
from core.host.belongings import desk_tokens
from core.host.keys import logins, tokens
from core.host.policy import Program
from core.host.sandbox import confinement
from core.store.database import Store
from core.support.clock import Clock
from core.support.secrets import Redactor
from core.support.tasks import Tasks
from core.tools.mcp import McpServers
from core.workers.pool import Workers
from core.workspace.protocols import Workspace
from core.workspace.workspaces import WorkspaceOptions
from gateway.delivery.platforms import Platform, Platforms
from gateway.parts.backends import mcp_servers
from gateway.parts.forges import Forges
from gateway.parts.sandbox import build_workspaces, workspace_options
from gateway.people.access import Access
from gateway.people.members import Members
from gateway.people.policy import RightsPolicy
from gateway.people.readers import Readers
from gateway.settings import Settings


class Base:
    def __init__(
        self,
        settings: Settings,
        adapters: Sequence[Adapter],
        store: Store,
        clock: Clock,
        http: httpx.AsyncClient,
        spool: Path,
        hidden: Sequence[Path],
    ) -> None:
        """Builds the parts below the engine.

        `/reload` changes `settings` in place, so a part reads each setting when it needs it.
        """
        self.settings, self.store, self.clock, self.http, self.spool = settings, store, clock, http, spool
        self.hidden = hidden
        self.redact = Redactor(settings.secrets())
        self._learn_keys()
        self.tasks = Tasks()
        self.workers = Workers(
            partial(confinement.launcher, spool, [settings.data_dir, *hidden]) if settings.sandbox else tuple
        )
        self.access = Access(settings)
        self.policy = RightsPolicy(settings, self.access)
        self.platforms = Platforms({adapter.name: Platform(adapter, clock) for adapter in adapters})
        self.readers = Readers(self.access, self.policy)
        self.members = Members(store, clock, self.platforms.connected)
        self.workspaces = build_workspaces(settings, hidden, settings.data_dir, spool.name, self._listed)
        self.workspaces.agent_folders = self._agent_folders
        self.workspaces.on_reached.append(self._learn_far_keys)
        self.remotes = Remotes(
            settings.data_dir / "remotes" / spool.name,
            self.workspaces,
            lambda path: path.parent != self.policy.workspaces.homes,
            Forges(settings, http, clock).locate,
            settings.secrets,
            self.redact.keys,
            lambda: reveal(settings.proxy),
        )
        self.mcp = McpServers(mcp_servers(settings), clock, self.workers)

    def reload(self) -> None:
        """Takes in changed settings. The old secrets stay masked, since some are in use until a restart."""
        self.redact.add(self.settings.secrets())
        self._learn_keys()
        self.access.reload()
        self.policy.reload()
        self.mcp.use(mcp_servers(self.settings))

    def _learn_keys(self) -> None:
        """Logins count too, since an agent with no sandbox can copy its own into a workspace."""
        self.redact.add_keys(self.settings.credentials())
        # A variable may hold a whole configuration, with a key inside.
        text = "\n".join(self.settings.secrets())
        self.redact.add_keys(tokens.values(text, tokens.in_text(text)))
        for each in self._with_logins():
            self.redact.add_keys(logins.tokens_of(each))

    async def _learn_far_keys(self, machine: Workspace) -> None:
        if programs := self._with_logins():
            self.redact.add_keys(await machine.call(desk_tokens, programs))

    def _with_logins(self) -> list[Program]:
        programs = (replace(each, env={}) for each in self.settings.agent_programs().values() if each.state)
        return [each.for_host(owner=True, wary=False, session="") for each in programs]

    def _agent_folders(self) -> list[str]:
        programs = self.settings.agent_programs().values()
        return sorted({name for each in programs for name in each.masked or ()})

    def _listed(self) -> dict[Path, WorkspaceOptions]:
        return dict.fromkeys(self.policy.workspaces.added_folders, WorkspaceOptions()) | workspace_options(
            self.settings
        )
