"""The parts that every room is built from: `Base` has those below the engine, and `Parts` the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from core.agents.acp.agent import AcpAgent
from core.agents.acp.pool import AgentPool
from core.agents.acp.tool_server import ToolServer
from core.agents.builtin.profile import Profiles
from core.engine.checkpoints import Checkpoints
from core.engine.engine import Engine
from core.store.questions import Question
from core.store.transaction import Tx
from core.tools.tool import Tool
from gateway.chat.declare import Hooks
from gateway.chat.request import ChatRequests
from gateway.conversation import hooks
from gateway.conversation.asides import SendToMain
from gateway.conversation.direct import DirectMessages
from gateway.conversation.forks import Forks
from gateway.conversation.talk import Submitter, Talk
from gateway.conversation.threads import ThreadOpener
from gateway.delivery.agent_posts import AgentPosts
from gateway.delivery.outbox import Outbox
from gateway.parts.base import Base
from gateway.parts.toolbox import builtin_tools
from gateway.present.presenter import Presenter
from gateway.settings.reloading import Reloader

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Wiring:
    """What one room adds to the gateway."""

    features: Sequence[object] = ()
    """Their methods declare commands, buttons, deferred work and hooks."""
    tools: Sequence[Tool] = ()


class Parts:
    """Only a room's `wire` sees the parts all together. It gives each feature the few that it needs."""

    def __init__(self, base: Base) -> None:
        settings, store, clock, redact = base.settings, base.store, base.clock, base.redact
        self.hooks = heard = Hooks()
        self.outbox = outbox = Outbox(
            store, clock, base.platforms, base.spool, redact, heard[hooks.on_undeliverable]
        )
        turn_hooks = heard[hooks.on_answer], heard[hooks.on_turn_end], heard[hooks.hides_turn]
        self.presenter = Presenter(outbox, base.platforms, clock, redact, settings, *turn_hooks)
        self.requests = ChatRequests(base.access, base.readers, outbox, settings)
        self.engine = engine = Engine(
            store,
            clock,
            settings,
            base.policy,
            self.presenter,
            _QuestionHooks(heard),
            redact,
            base.workspaces,
        )
        # Like the spool, the stores belong to one database, and `sidegate chat` has its own.
        self.checkpoints = Checkpoints(engine, f"checkpoints/{base.spool.name}")
        self.reloader = Reloader(settings, heard[hooks.on_reload])

        self.submitter = Submitter(engine, heard)
        self.forks = Forks(engine, outbox, base.policy, settings)
        self.talk = Talk(self.forks, self.submitter, base.policy, settings)
        self.threads = ThreadOpener(clock, outbox, base.platforms)
        self.direct = DirectMessages(base.access, outbox, base.platforms)

        self.features: list[object] = []
        self.tools = builtin_tools(settings, engine, base.workers, base.http, redact)
        self.profiles = Profiles(lambda: [*self.tools, *base.mcp.tools()], settings)
        self.outside_agent = AcpAgent(
            settings.agent_programs,
            base.policy.agents.may_address,
            AgentPool(base.workspaces, clock, redact, lambda: settings.max_agent_processes),
            ToolServer(lambda: self.tools),
            self.profiles,
            clock,
            redact,
            base.workspaces,
            AgentPosts(store, outbox, redact, base.spool).post,
        )

        heard[hooks.on_reload].append(base.reload)
        engine.on_erase = heard[hooks.on_erase]
        base.workspaces.on_start = heard[hooks.on_command_start]
        base.access.on_roles_lost = heard[hooks.on_roles_lost]
        base.policy.spending.on_cap_reached = heard[hooks.on_cap_reached]
        self.add(Wiring(features=[self.forks, self.direct, SendToMain(engine.inputs, base.policy)]))

    def add(self, wiring: Wiring) -> None:
        self.features += wiring.features
        self.tools += wiring.tools
        self.hooks.add(wiring.features)

    def feature(self, kind: type[T]) -> T:
        """Returns a feature of a room that was wired earlier."""
        for each in self.features:
            if isinstance(each, kind):
                return each
        raise LookupError(f"{kind.__name__} is not wired yet. Its room must come earlier in ROOMS.")


@dataclass(frozen=True)
class _QuestionHooks:
    """Passes the engine's news of questions on to the features."""

    heard: Hooks

    def asked(self, tx: Tx, question: Question) -> None:
        for hear in self.heard[hooks.on_question]:
            hear(tx, question)

    def changed(self, tx: Tx, question: Question) -> None:
        for hear in self.heard[hooks.on_question_change]:
            hear(tx, question)
