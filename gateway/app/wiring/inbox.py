"""The question inbox."""

from functools import partial

from core.tools.ask import ask_tool
from gateway.app.base import Base
from gateway.app.parts import Parts, Wiring
from gateway.features.inbox.answers import add_waiting_button
from gateway.features.inbox.audience import Addressees
from gateway.features.refused import RefusedMessages


def wire(base: Base, parts: Parts) -> Wiring:
    cards, pings = parts.questions.cards, parts.questions.pings
    refused = RefusedMessages(
        parts.outbox, base.platforms, cards, pings, parts.closing, base.spool, base.readers, base.members
    )
    parts.outbox.on_refused(pings.list_bounced)
    parts.outbox.on_refused(refused.handle)
    parts.presenter.on_answer(partial(add_waiting_button, base.access))
    parts.on_revoke += [parts.questions.lists.remove_all, parts.inbox.withdraw_from]
    parts.on_forget += [parts.questions.lists.remove_all, lambda tx, account: tx.presences.forget(account)]
    ask = ask_tool(parts.engine, Addressees(base.access, base.policy).find)
    return Wiring(features=[parts.inbox, cards, parts.questions.lists, pings, refused], tools=[ask])
