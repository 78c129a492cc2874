"""What is going on, and what can be done: `/status`, `/tasks`, `/settings` and `/help`."""

from gateway.features.inbox.cards import Cards
from gateway.features.people.linking import Linking
from gateway.features.people.preferences import Preferences
from gateway.features.status.aiming import Aiming
from gateway.features.status.command import Status
from gateway.features.status.help import Help
from gateway.features.status.overview import Overview
from gateway.features.status.settings import SettingsCard
from gateway.features.status.wording import WorkWording
from gateway.parts import Parts, Wiring
from gateway.parts.base import Base


def wire(base: Base, parts: Parts) -> Wiring:
    words = WorkWording(base.platforms, parts.presenter.current_step)
    features = [
        Status(parts.engine, parts.profiles, base.mcp, parts.talk, base.access, parts.hooks),
        Overview(parts.engine, words, parts.outbox, parts.feature(Cards), parts.forks, parts.talk),
        SettingsCard(base.store, base.workspaces, parts.feature(Preferences), parts.feature(Linking)),
        Help(),
        Aiming(parts.engine, parts.features),
    ]
    return Wiring(features=features)
