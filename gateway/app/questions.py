"""The inbox's parts. Its listener exists before the engine, and the rest after."""

from core.engine.engine import Engine
from gateway.app.base import Base
from gateway.delivery.outbox import Outbox
from gateway.features.inbox.answers import Inbox
from gateway.features.inbox.cards import Cards
from gateway.features.inbox.listener import InboxListener
from gateway.features.inbox.lists import QuestionLists
from gateway.features.inbox.pings import Pings


def build_listener(base: Base, outbox: Outbox) -> InboxListener:
    cards = Cards(outbox, base.platforms, base.policy, base.readers, base.members)
    lists = QuestionLists(outbox, base.access, base.readers, base.members)
    pings = Pings(base.store, base.access, cards, lists, outbox, base.platforms, base.settings)
    return InboxListener(cards, lists, pings, base.settings)


def build_inbox(base: Base, listener: InboxListener, engine: Engine) -> Inbox:
    return Inbox(engine.questions, listener.cards, listener.lists, listener.pings, base.access)
