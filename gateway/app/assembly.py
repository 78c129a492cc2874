"""Builds a gateway from the bottom up: the parts, each room, the way in, and the agents."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from core.agents.builtin.briefing import Briefer
from core.agents.builtin.calls import CallRunner
from core.agents.builtin.loop import BuiltinAgent
from core.agents.choice import AgentChoice
from core.engine.runner import TurnRunner
from core.model.client import ModelClient
from gateway.app.inbound import InboundPath
from gateway.chat.declare import declared
from gateway.conversation.hooks import in_background
from gateway.features import (
    changes,
    desk,
    files,
    inbox,
    machines,
    memory,
    people,
    pulls,
    pure_chat,
    research,
    schedules,
    sessions,
    side,
    status,
    tasks,
    workspaces,
)
from gateway.parts import Parts
from gateway.parts.base import Base
from gateway.parts.toolbox import warn_of_unknown
from gateway.support.deferred import DeferredRunner, WorkKind

ROOMS = (
    side,
    research,
    pure_chat,
    inbox,
    desk,
    sessions,
    changes,
    tasks,
    pulls,
    workspaces,
    schedules,
    memory,
    files,
    machines,
    people,
    status,
)
"""Hooks run in this order. Requests list the tools in it too, which providers' caches depend on."""


class Assembly:
    def __init__(self, base: Base) -> None:
        self.base = base
        self.parts = parts = Parts(base)
        for room in ROOMS:
            parts.add(room.wire(base, parts))
        self.inbound = InboundPath(base, parts)
        warn_of_unknown(base.settings, parts.tools)
        self.agent = _builtin_agent(base, parts)
        agents = AgentChoice(self.agent, parts.outside_agent, lambda: bool(base.settings.agents))
        self.background: list[Callable[[], Coroutine[Any, Any, None]]] = [
            *parts.hooks[in_background],
            self._close_outside_agents_at_stop,
            TurnRunner(parts.engine, agents, parts.checkpoints).run,
            DeferredRunner(base.store, base.tasks, declared(parts.features, WorkKind)).run,
            base.mcp.run,
        ]

    async def _close_outside_agents_at_stop(self) -> None:
        try:
            await asyncio.Event().wait()
        finally:
            await self.parts.outside_agent.pool.close()
            await self.parts.outside_agent.server.close()


def _builtin_agent(base: Base, parts: Parts) -> BuiltinAgent:
    briefer = Briefer(parts.profiles, base.workers, base.settings.skills_dir, base.redact)
    calls = CallRunner(parts.profiles, base.clock, base.redact)
    return BuiltinAgent(base.settings, ModelClient(base.http, base.clock), parts.profiles, briefer, calls)
