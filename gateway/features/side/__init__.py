"""Side chats: read-only forks that live in a thread, or in a reply chain where no thread can be had.

The fork itself is made in `gateway/conversation/forks.py`, since plain words in a thread can make one too.
`core/agents/builtin/profile.py` keeps it read-only.
"""

from gateway.features.side.closing import SideClosing
from gateway.features.side.opening import SideOpening
from gateway.features.side.passing import Passing
from gateway.parts import Parts, Wiring
from gateway.parts.base import Base


def wire(base: Base, parts: Parts) -> Wiring:
    opening = SideOpening(base.store, parts.engine, parts.outbox, parts.threads, parts.forks, parts.submitter)
    closing = SideClosing(parts.engine, parts.outbox, base.access, base.settings, parts.hooks)
    return Wiring(features=[opening, closing, Passing(parts.talk)])
