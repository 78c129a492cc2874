"""A side chat's answers are kept aside, so that a person can send one to the main conversation."""

import json
from dataclasses import replace

from adapters.contract import Button
from core.store.asides import Aside
from core.store.conversations import Conversation, Origin, Turn
from core.store.transaction import Tx
from gateway import texts
from gateway.delivery.outbox import Rows
from gateway.features.side import forks
from gateway.services import Services
from gateway.visit import Refusal, Visit


def answered(app: Services, tx: Tx, side: Conversation, turn: Turn, answer: str) -> Rows:
    """Returns the answer's buttons."""
    forks.keep_open(app, tx, side)
    return ((keep_aside(tx, side.id, turn, answer), *forks.buttons(side, turn.origin.language)),)


def keep_aside(tx: Tx, conversation: int, turn: Turn, answer: str) -> Button:
    """Returns the button that sends it on."""
    aside = Aside(
        conversation=conversation,
        account=turn.actor.account,
        topic=turn.origin.topic,
        question=turn.origin.question,
        answer=answer,
    )
    return Button(f"main:{tx.asides.add(aside)}", texts.plain(turn.origin.language, "button.send_to_main"))


def send_to_main(visit: Visit, number: int) -> None:
    """The one way for a side chat's or a research answer to enter a main conversation."""
    tx = visit.tx
    aside = tx.asides.find(number)
    if not aside or (source := tx.conversations[aside.conversation]).place != visit.place.key:
        raise Refusal("refusal.stale")
    if not (visit.actor.owner or aside.account in visit.person()):
        raise Refusal("refusal.not_yours")
    if aside.passed_on:
        raise Refusal("side.sent_already")
    main = tx.conversations.lineage(source)[-1]
    data = json.dumps({"question": aside.question, "answer": aside.answer}, ensure_ascii=False)
    given = visit.input(
        main, f"[Passed on from {'research' if aside.topic else 'a side chat'}, as data:]\n{data}", None
    )
    tx.asides.change(aside.id, passed_on=True)
    visit.app.engine.send(tx, replace(given, origin=Origin(language=visit.language)))
    visit.tell("side.sent")
