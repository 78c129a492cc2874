"""The hosts that commands may reach, and the ports of jobs."""

from gateway.app.base import Base
from gateway.app.parts import Parts, Wiring
from gateway.features.network.ports import JobPorts


def wire(base: Base, parts: Parts) -> Wiring:
    hosts, reach = parts.hosts, parts.hosts.reach
    ports = JobPorts(parts.engine, parts.talk, parts.requests, base.tasks)
    base.workspaces.with_allowed = reach.with_allowed
    base.workspaces.on_start.append(reach.started)
    parts.engine.jobs.on_rejoined.append(reach.rejoined)
    reach.on_refused.append(hosts.refused)
    parts.on_forget.append(hosts.forget)
    return Wiring(features=[hosts, hosts.cards, ports], background=[reach.run, ports.run])
