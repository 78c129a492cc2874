"""The question inbox: cards for questions and approvals, pings about them, and answers from anywhere.

A question's life is in `core/engine/questions.py`, and the agent asks one with `core/tools/ask.py`.
"""

from core.tools.ask import ask_tool
from gateway.features.inbox.answers import Inbox
from gateway.features.inbox.audience import Addressees
from gateway.features.inbox.cards import Cards
from gateway.features.inbox.listener import InboxListener
from gateway.features.inbox.lists import QuestionLists
from gateway.features.inbox.offers import Offers
from gateway.features.inbox.pings import Pings
from gateway.parts import Parts, Wiring
from gateway.parts.base import Base


def wire(base: Base, parts: Parts) -> Wiring:
    cards = Cards(parts.outbox, base.platforms, base.policy, base.readers, base.members)
    lists = QuestionLists(parts.outbox, base.access, base.readers, base.members)
    pings = Pings(base.store, base.access, cards, lists, parts.outbox, base.platforms, base.settings)
    inbox = Inbox(parts.engine.questions, cards, lists, pings, base.access)
    return Wiring(
        features=[
            InboxListener(cards, lists, pings, base.settings, parts.presenter),
            cards,
            lists,
            pings,
            inbox,
            Offers(base.store, cards, inbox),
        ],
        tools=[ask_tool(parts.engine, Addressees(base.access, base.policy).find)],
    )
