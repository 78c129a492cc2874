"""Builds a gateway's parts from the bottom up, and gives each what it needs."""

from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path

import httpx

from adapters.contract import Adapter
from core.agents.builtin.briefing import Briefer
from core.agents.builtin.calls import CallRunner
from core.agents.builtin.loop import BuiltinAgent
from core.agents.builtin.profile import Profiles
from core.engine.engine import Engine
from core.engine.ports import Config
from core.engine.runner import TurnRunner
from core.model.client import ModelClient
from core.model.speech import Transcriber
from core.store.database import Store
from core.support.clock import Clock
from core.support.secrets import Redactor
from core.support.tasks import Tasks
from core.tools.mcp import McpServers
from core.workers.pool import Workers
from gateway.app.backends import mcp_servers
from gateway.app.sandbox import build_sandbox
from gateway.app.toolbox import builtin_tools
from gateway.chat.declare import Command, declared
from gateway.chat.request import ChatRequests
from gateway.delivery.outbox import Outbox
from gateway.delivery.platforms import Platform, Platforms
from gateway.features.choices import Choices
from gateway.features.conversations import Conversations
from gateway.features.export import Export
from gateway.features.forget import Forget
from gateway.features.goal import GoalCommand
from gateway.features.help import Help
from gateway.features.inbox.answers import Inbox, add_waiting_button
from gateway.features.inbox.cards import Cards
from gateway.features.inbox.listener import InboxListener
from gateway.features.inbox.pings import Pings
from gateway.features.linking import Linking
from gateway.features.people import People
from gateway.features.preferences import Preferences
from gateway.features.refused import RefusedMessages
from gateway.features.research import Research, keep_answer
from gateway.features.sending import send_file_tool
from gateway.features.side.answers import SendToMain, add_side_buttons
from gateway.features.side.closing import SideClosing
from gateway.features.side.forks import Forks
from gateway.features.side.opening import SideOpening
from gateway.features.skills import Skills
from gateway.features.spending import UsageCommand
from gateway.features.status import Status
from gateway.features.stop import Stop
from gateway.features.submitting import Submitter
from gateway.features.talk import Talk
from gateway.inbound import held
from gateway.inbound.admission import Admission
from gateway.inbound.attachments import Attachments
from gateway.inbound.commands import CommandTable, menu
from gateway.inbound.dispatch import Dispatcher
from gateway.inbound.gather import Gatherer
from gateway.inbound.host import AdapterHost
from gateway.inbound.router import Router
from gateway.people.access import Access
from gateway.people.policy import RightsPolicy
from gateway.present.presenter import Presenter
from gateway.settings import Settings
from gateway.support.deferred import DeferredRunner, WorkKind


class Parts:
    """Only this folder sees the parts all together."""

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
        self.settings, self.store, self.clock, self.spool = settings, store, clock, spool
        self.redact = Redactor(settings.secrets())
        self.tasks = Tasks()
        self.workers = Workers()
        self.access = Access(settings)
        self.policy = RightsPolicy(settings, self.access)
        self.platforms = Platforms({adapter.name: Platform(adapter, clock) for adapter in adapters})
        self.outbox = Outbox(store, clock, self.platforms, spool, self.redact)
        self.requests = ChatRequests(self.access, self.outbox, settings.max_queued)
        self.cards = Cards(self.outbox, self.platforms)
        self.pings = Pings(store, self.access, self.cards, self.outbox, self.platforms, settings)
        self.engine = self._engine()
        self.sandbox = build_sandbox(settings, hidden)
        self.mcp = McpServers(mcp_servers(settings), clock, self.workers)
        self.agent = self._agent(http)
        self.runner = TurnRunner(self.engine, self.agent)
        self.router, self.features = self._features(http)
        self.deferred = DeferredRunner(store, self.tasks, declared(self.features, WorkKind))

    def host_for(self, platform: Platform) -> AdapterHost:
        commands = menu(command for command, _ in declared(self.features, Command))
        shared = self.store, self.clock, self.tasks, self.access, self.outbox, self.engine.questions
        return AdapterHost(commands, platform, self.router, *shared, self.settings.language)

    def _engine(self) -> Engine:
        settings = self.settings
        hooks = (
            partial(keep_answer, settings.temp_answer_chars),
            partial(add_side_buttons, settings.side_idle),
            partial(add_waiting_button, self.access),
        )
        presenter = Presenter(
            self.outbox, self.platforms, self.clock, self.redact, settings.answer_file_chars, hooks
        )
        inbox = InboxListener(self.cards, self.pings, settings.question_expiry)
        config = Config(**{field.name: getattr(settings, field.name) for field in fields(Config)})
        return Engine(self.store, self.clock, config, self.policy, presenter, inbox, self.redact)

    def _agent(self, http: httpx.AsyncClient) -> BuiltinAgent:
        config, send_file = (
            self.engine.config,
            send_file_tool(self.store, self.outbox, self.platforms, self.spool),
        )
        own = builtin_tools(self.settings, self.engine, self.workers, http, self.sandbox, [send_file])
        profiles = Profiles(lambda: [*own, *self.mcp.tools()], config)
        briefer = Briefer(profiles, self.workers, config.skills_dir, self.redact)
        calls = CallRunner(profiles, self.clock, self.redact, config.max_tool_output_chars)
        return BuiltinAgent(config, ModelClient(http, self.clock), profiles, briefer, calls)

    def _features(self, http: httpx.AsyncClient) -> tuple[Router, list[object]]:
        settings, store, engine, outbox, platforms = (
            self.settings,
            self.store,
            self.engine,
            self.outbox,
            self.platforms,
        )
        access, policy, requests, redact, spool = (
            self.access,
            self.policy,
            self.requests,
            self.redact,
            self.spool,
        )
        inbox = Inbox(engine.questions, self.cards, access)
        submitter = Submitter(engine, inbox)
        forks = Forks(engine, outbox, settings)
        talk = Talk(forks, submitter, settings.side_idle)
        features: list[object] = [  # The menus list the commands in this order.
            opening := SideOpening(store, self.clock, engine, outbox, platforms, forks, submitter),
            closing := SideClosing(engine, outbox, access, settings.side_idle),
            forks,
            SendToMain(engine.inputs),
            research := Research(engine, talk, settings),
            Choices(engine, policy, talk),
            inbox,
            self.pings,
            Conversations(engine, talk),
            Stop(engine, talk, partial(held.drop, spool)),
            talk,
            Status(engine, self.agent.profiles, self.mcp, talk),
            GoalCommand(engine, talk),
            Export(store, outbox, platforms, requests, talk, redact),
            Skills(store, policy, requests, talk, self.workers, settings.skills_dir),
            UsageCommand(access, policy),
            Preferences(access, settings),
            Linking(access, outbox),
            Forget(engine, outbox, closing),
            People(access, engine, platforms),
            refused := RefusedMessages(outbox, platforms, self.cards, self.pings, closing, spool),
        ]
        features.append(Help([command for command, _ in declared([*features, Help], Command)]))
        outbox.on_refused(refused.handle)
        dispatcher = Dispatcher(CommandTable(features), talk, inbox, research, opening, settings)
        key = settings.speech_key.get_secret_value() if settings.speech_key else ""
        speech = (
            Transcriber(http, settings.speech_url, settings.speech_model, key)
            if settings.speech_url
            else None
        )
        files = Attachments(
            store, self.clock, platforms, policy, requests, self.workers, speech, spool, redact, settings
        )
        features.append(Gatherer(store, requests, files, dispatcher, spool, redact))
        limit = settings.max_message_chars
        return Router(
            access, Admission(access, outbox), requests, dispatcher, engine.inputs, closing, redact, limit
        ), features
