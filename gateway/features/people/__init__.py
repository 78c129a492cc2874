"""Letting people in and out, their preferences, spending and data, and an owner's chores."""

from gateway.features.inbox.cards import Cards
from gateway.features.inbox.pings import Pings
from gateway.features.people.audit import Audit
from gateway.features.people.departures import Departures
from gateway.features.people.forget import Forget, Wiping
from gateway.features.people.linking import Linking
from gateway.features.people.preferences import Preferences
from gateway.features.people.refused import RefusedMessages
from gateway.features.people.reload import Reload
from gateway.features.people.roles import RoleChecks
from gateway.features.people.sign_in import SignIn
from gateway.features.people.usage import UsageCommand
from gateway.features.people.users import People
from gateway.features.side.closing import SideClosing
from gateway.parts import Parts, Wiring
from gateway.parts.base import Base


def wire(base: Base, parts: Parts) -> Wiring:
    engine, outbox, direct, closing = parts.engine, parts.outbox, parts.direct, parts.feature(SideClosing)
    cards, pings = parts.feature(Cards), parts.feature(Pings)
    departures = Departures(base.access, base.policy, engine, parts.hooks)
    roles = RoleChecks(base.access, engine, base.platforms, base.tasks)
    base.access.ask_roles = roles.confirm
    base.mcp.on_secrets = base.redact.add
    own_folders = (base.settings.data_dir / "workspaces").resolve()
    features = [
        People(base.access, base.platforms, direct, departures),
        departures,
        roles,
        Linking(base.access, outbox),
        Preferences(base.access, base.settings),
        UsageCommand(base.access, base.policy, direct),
        Forget(engine, outbox, closing, parts.hooks),
        Wiping(base.store, base.clock, outbox, base.workspaces, own_folders, parts.hooks),
        RefusedMessages(
            outbox, base.platforms, cards, pings, closing, base.spool, base.readers, base.members
        ),
        SignIn(base.mcp, base.store, base.tasks, direct),
        Audit(base.store, base.members, base.platforms, parts.requests, base.redact, base.spool),
        Reload(parts.reloader, parts.requests),
    ]
    return Wiring(features=features)
