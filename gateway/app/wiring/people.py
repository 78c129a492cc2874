"""People, their preferences, and what they can see of the work under way."""

from gateway.app.base import Base
from gateway.app.parts import Parts, Wiring
from gateway.features.direct import DirectMessages
from gateway.features.forget import Forget
from gateway.features.linking import Linking
from gateway.features.overview.command import Overview
from gateway.features.overview.wording import TaskWording
from gateway.features.people import People
from gateway.features.preferences import Preferences
from gateway.features.spending import UsageCommand
from gateway.features.status import Status


def wire(base: Base, parts: Parts) -> Wiring:
    direct = DirectMessages(base.access, parts.outbox, base.platforms)
    wording = TaskWording(base.platforms, parts.presenter.current_step)
    features = [
        Status(parts.engine, parts.profiles, base.mcp, parts.talk, base.access),
        Overview(parts.engine, wording, parts.outbox, parts.questions.cards, parts.forks, parts.talk),
        UsageCommand(base.access, base.policy),
        Preferences(base.access, base.settings),
        Linking(base.access, parts.outbox),
        Forget(parts.engine, parts.outbox, parts.closing, parts.on_forget, parts.on_forget_linked),
        People(base.access, parts.engine, base.platforms, direct, parts.on_revoke),
        direct,
    ]
    return Wiring(features=features)
