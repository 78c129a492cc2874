"""What is going on, and what can be done: `/status`, `/tasks` and `/help`."""

from gateway.features.inbox.cards import Cards
from gateway.features.status.command import Status
from gateway.features.status.help import Help
from gateway.features.status.overview import Overview
from gateway.features.status.wording import WorkWording
from gateway.parts import Parts, Wiring
from gateway.parts.base import Base


def wire(base: Base, parts: Parts) -> Wiring:
    words = WorkWording(base.platforms, parts.presenter.current_step)
    features = [
        Status(parts.engine, parts.profiles, base.mcp, parts.talk, base.access, parts.hooks),
        Overview(parts.engine, words, parts.outbox, parts.feature(Cards), parts.forks, parts.talk),
        Help(),
    ]
    return Wiring(features=features)
