"""The desk: terminals that have joined the running gateway with `sidegate attach`.

It is one more private place of an owner's own account. So it has that account's rights, workspace and inbox,
and pings, which go to an account's private chat on its platform, never end here.
"""

from gateway.features.desk.absence import Absence
from gateway.features.desk.adapter import DeskAdapter
from gateway.features.desk.reaching import Reaching
from gateway.features.desk.room import Desk
from gateway.features.inbox.cards import Cards
from gateway.parts import Parts, Wiring
from gateway.parts.base import Base


def wire(base: Base, parts: Parts) -> Wiring:
    absence = Absence(base.store, parts.outbox, base.platforms, base.readers, base.members, base.spool)
    reaching = Reaching(parts.talk, parts.outbox, base.readers)
    adapter = DeskAdapter(base.clock, absence.unattended)
    desk = Desk(base, parts.engine, parts.feature(Cards), adapter, absence, reaching)
    return Wiring(features=[desk, absence, reaching])
