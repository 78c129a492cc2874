"""The engine, and the features that other features are built on."""

from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import dataclass
from typing import Any

from core.agents.builtin.profile import Profiles
from core.engine.checkpoints import Checkpoints
from core.engine.engine import Engine
from core.store.transaction import Tx
from core.tools.tool import Tool
from gateway.app.base import Base
from gateway.app.output import build_output
from gateway.app.questions import build_inbox, build_listener
from gateway.chat.request import ChatRequests
from gateway.features.network.cards import HostCards
from gateway.features.network.hosts import WorkspaceHosts
from gateway.features.network.reach import Reach
from gateway.features.research import Research
from gateway.features.side.closing import SideClosing
from gateway.features.side.forks import Forks
from gateway.features.side.opening import SideOpening
from gateway.features.submitting import Submitter
from gateway.features.talk import Talk
from gateway.features.threads import ThreadOpener

AccountHook = Callable[[Tx, str], None]


class Parts:
    """Only this folder sees the parts all together. Each feature is given the few that it needs."""

    def __init__(self, base: Base) -> None:
        settings, store, clock = base.settings, base.store, base.clock
        self.outbox, self.presenter = build_output(base)
        self.requests = ChatRequests(base.access, base.readers, self.outbox, settings)
        self.questions = build_listener(base, self.outbox)
        self.engine = engine = Engine(
            store, clock, settings, base.policy, self.presenter, self.questions, base.redact, base.workspaces
        )
        # Like the spool, the stores belong to one database, and `sidegate chat` has its own.
        self.checkpoints = Checkpoints(engine, f"checkpoints/{base.spool.name}")
        self.inbox = build_inbox(base, self.questions, engine)
        self.submitter = Submitter(engine, self.inbox)
        self.forks = Forks(engine, self.outbox, base.policy, settings)
        self.talk = Talk(self.forks, self.submitter, base.policy, settings)
        self.threads = ThreadOpener(clock, self.outbox, base.platforms)
        self.opening = SideOpening(store, engine, self.outbox, self.threads, self.forks, self.submitter)
        self.closing = SideClosing(engine, self.outbox, base.access, settings)
        self.research = Research(engine, self.talk, settings)
        reach, cards = (
            Reach(engine, base.tasks, settings),
            HostCards(base.access, self.outbox, base.platforms),
        )
        self.hosts = WorkspaceHosts(engine, base.policy, self.talk, reach, cards)
        self.tools: list[Tool] = []
        self.profiles = Profiles(lambda: [*self.tools, *base.mcp.tools()], settings)
        self.on_forget: list[AccountHook] = []
        self.on_forget_linked: list[AccountHook] = []
        """These erase what linked accounts share, so `/forget` calls them for each of those too."""
        """Each of these erases what its feature keeps of an account."""
        self.on_wipe: list[Callable[[], Awaitable[None]]] = []
        """`/forget` says that it is done only after each of these has cleared its own files."""
        self.on_revoke: list[AccountHook] = []


@dataclass(frozen=True, kw_only=True)
class Wiring:
    """What one file of `wiring/` adds to the gateway."""

    features: Sequence[object] = ()
    tools: Sequence[Tool] = ()
    background: Sequence[Callable[[], Coroutine[Any, Any, None]]] = ()
    """Each of these runs from the end of recovery until the gateway stops."""
