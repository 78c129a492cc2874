"""The commands that begin, direct and stop a conversation."""

from functools import partial

from gateway.app.base import Base
from gateway.app.parts import Parts, Wiring
from gateway.features.choices import Choices
from gateway.features.goal import GoalCommand
from gateway.features.skills import Skills
from gateway.features.stop import Stop
from gateway.inbound import held


def wire(base: Base, parts: Parts) -> Wiring:
    engine, talk = parts.engine, parts.talk
    features = [
        Choices(engine, base.policy, talk),
        Stop(engine, talk, partial(held.drop, base.spool)),
        talk,
        GoalCommand(engine, talk),
        Skills(base.store, base.policy, parts.requests, talk, base.workers, base.settings.skills_dir),
    ]
    return Wiring(features=features)
