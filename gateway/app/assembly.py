"""Builds a gateway from the bottom up: `base.py`, `parts.py`, each file of `wiring/`, and the way in."""

from core.agents.choice import AgentChoice
from gateway.app.base import Base
from gateway.app.parts import Parts, Wiring
from gateway.app.toolbox import warn_of_unknown
from gateway.app.wiring import (
    agent,
    asides,
    changes,
    conversations,
    files,
    inbox,
    memory,
    network,
    outside_agents,
    people,
    progress,
    schedules,
    tasks,
)
from gateway.app.wiring.inbound import InboundPath
from gateway.chat.declare import declared
from gateway.features.reload import Reload
from gateway.settings.reloading import Reloader
from gateway.support.deferred import DeferredRunner, WorkKind

_AREAS = (agent, asides, inbox, conversations, progress, tasks, changes, schedules, memory, files, people)
"""Requests list the tools in this order, which providers' caches depend on."""


class Assembly:
    def __init__(self, base: Base) -> None:
        self.base = base
        self.parts = parts = Parts(base)
        wirings = [area.wire(base, parts) for area in _AREAS]
        wirings.append(network.wire(base, parts))
        outside, wiring = outside_agents.build(base, parts)
        wirings.append(wiring)
        self.reloader = Reloader(base.settings, [base.reload, parts.hosts.reach.update])
        wirings.append(Wiring(features=[Reload(self.reloader, parts.requests)]))
        features = [feature for each in wirings for feature in each.features]
        parts.tools += [tool for each in wirings for tool in each.tools]
        warn_of_unknown(base.settings, parts.tools)
        self.agent = agent.build_agent(base, parts)
        self.inbound = InboundPath(base, parts, features)
        runner = changes.build_runner(
            base, parts, AgentChoice(self.agent, outside, lambda: bool(base.settings.agents))
        )
        deferred = DeferredRunner(
            base.store, base.tasks, declared([*features, *self.inbound.features], WorkKind)
        )
        wirings.append(Wiring(background=[runner.run, deferred.run, base.mcp.run]))
        self.background = [work for each in wirings for work in each.background]
