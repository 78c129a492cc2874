"""Choosing, adding and granting workspaces, the hosts that their commands reach, and their jobs' ports."""

from gateway.features.workspaces.adding import WorkspaceAdding
from gateway.features.workspaces.command import WorkspaceCommand
from gateway.features.workspaces.earlier import EarlierWorkspaces
from gateway.features.workspaces.grants import WorkspaceGrants
from gateway.features.workspaces.host_cards import HostCards
from gateway.features.workspaces.hosts import WorkspaceHosts
from gateway.features.workspaces.options import SetupOptions
from gateway.features.workspaces.ports import JobPorts
from gateway.features.workspaces.reach import Reach
from gateway.parts import Parts, Wiring
from gateway.parts.base import Base


def wire(base: Base, parts: Parts) -> Wiring:
    engine, policy, talk = parts.engine, base.policy, parts.talk
    adding = WorkspaceAdding(base.store, policy, parts.requests, base.settings, base.hidden)
    grants = WorkspaceGrants(base.access, policy, engine.jobs, base.platforms)
    reach, cards = (
        Reach(engine, base.tasks, base.settings),
        HostCards(base.access, parts.outbox, base.platforms),
    )
    hosts = WorkspaceHosts(engine, policy, talk, reach, cards)
    base.workspaces.with_allowed = reach.with_allowed
    engine.jobs.on_rejoined.append(reach.rejoined)
    reach.on_refused.append(hosts.refused)
    command = WorkspaceCommand(
        engine, policy, talk, adding, grants, hosts, SetupOptions(policy, talk, base.settings)
    )
    ports = JobPorts(engine, talk, parts.requests, base.tasks)
    return Wiring(
        features=[command, adding, grants, reach, hosts, cards, ports, EarlierWorkspaces(policy.workspaces)]
    )
