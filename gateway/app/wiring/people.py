"""People, their preferences, and what they can see of the work under way."""

from gateway.app.base import Base
from gateway.app.parts import Parts, Wiring
from gateway.features.departures import Departures
from gateway.features.direct import DirectMessages
from gateway.features.forget import Forget
from gateway.features.linking import Linking
from gateway.features.overview.command import Overview
from gateway.features.overview.wording import TaskWording
from gateway.features.people import People
from gateway.features.preferences import Preferences
from gateway.features.roles import RoleChecks
from gateway.features.sign_in import SignIn
from gateway.features.spending import UsageCommand
from gateway.features.status import Status


def wire(base: Base, parts: Parts) -> Wiring:
    direct = DirectMessages(base.access, parts.outbox, base.platforms)
    wording = TaskWording(base.platforms, parts.presenter.current_step)
    usage = UsageCommand(base.access, base.policy, direct)
    base.policy.on_cap_reached.append(usage.tell_owners)
    departures = Departures(base.access, base.policy, parts.engine, parts.on_revoke)
    roles = RoleChecks(base.access, parts.engine, base.platforms, base.tasks)
    base.access.ask_roles = roles.confirm
    base.access.on_roles_lost.append(departures.rights_reduced)
    base.mcp.on_secrets = base.redact.add
    features = [
        SignIn(base.mcp, base.store, base.tasks, direct),
        Status(parts.engine, parts.profiles, base.mcp, parts.talk, base.access, [parts.hosts.in_status]),
        Overview(parts.engine, wording, parts.outbox, parts.questions.cards, parts.forks, parts.talk),
        usage,
        Preferences(base.access, base.settings),
        Linking(base.access, parts.outbox),
        Forget(parts.engine, parts.outbox, parts.closing, parts.on_forget, parts.on_forget_linked),
        People(base.access, base.platforms, direct, departures),
        direct,
    ]
    return Wiring(features=features, background=[roles.watch])
