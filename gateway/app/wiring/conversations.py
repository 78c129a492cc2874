"""The commands that begin, direct and stop a conversation."""

from functools import partial

from gateway.app.base import Base
from gateway.app.parts import Parts, Wiring
from gateway.features.choices import Choices
from gateway.features.goal import GoalCommand
from gateway.features.queue import MessageQueue
from gateway.features.skills import Skills
from gateway.features.stop import Stop
from gateway.features.workspaces.adding import WorkspaceAdding
from gateway.features.workspaces.grants import WorkspaceGrants
from gateway.inbound import held


def wire(base: Base, parts: Parts) -> Wiring:
    engine, talk = parts.engine, parts.talk
    adding = WorkspaceAdding(base.store, base.policy, parts.requests, base.settings, base.hidden)
    grants = WorkspaceGrants(base.access, base.policy, engine.jobs)
    features = [
        Choices(engine, base.policy, talk, adding, grants, parts.hosts),
        adding,
        grants,
        Stop(engine, talk, partial(held.drop, base.spool), parts.outbox),
        MessageQueue(talk),
        GoalCommand(engine, talk),
        Skills(parts.engine, parts.requests, talk, base.workers, base.settings.skills_dir),
    ]
    return Wiring(features=features, background=[adding.run])
