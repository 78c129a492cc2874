"""The ways in which a side chat ends. Each erases it from the database's files."""

from dataclasses import replace

from adapters.contract import Place
from core.store.conversations import Conversation
from core.store.traffic import Errand
from core.store.transaction import Tx
from gateway import places, texts
from gateway.delivery.parcel import Parcel
from gateway.features.side import forks
from gateway.services import Services
from gateway.visit import Refusal, Visit


def close_command(visit: Visit, _: str) -> None:
    """Closing can't be undone, so it never falls on someone else's side chat unless that is pointed at."""
    tx = visit.tx
    if forks.is_thread(visit):
        side = tx.conversations.find(tx.places[visit.place.key].conversation)
    elif visit.replies_to("side"):
        side = forks.replied_to(visit)
    else:
        chains = tx.conversations.in_place(visit.place.key, "side")
        side = next((each for each in chains if each.creator == visit.account.id), None)
    if not side:
        raise Refusal("side.none")
    _close_for(visit, side)


def close_pressed(visit: Visit, number: int) -> None:
    _close_for(visit, forks.pressed(visit, number))


def _close_for(visit: Visit, side: Conversation) -> None:
    if not (visit.actor.owner or side.creator in visit.person()):
        raise Refusal("refusal.not_yours")
    close(visit.app, visit.tx, side, visit.language, "side.closed", visit.interaction)


def close_idle(app: Services, errand: Errand, tx: Tx) -> None:
    side = tx.conversations[int(errand.subject)]
    at_work = side.turn and not app.engine.questions.blocked(tx, side)
    if at_work or tx.conversations.children(side.id, "research"):
        return forks.keep_open(app, tx, side)
    creator = app.access.account(tx, side.creator)
    close(app, tx, side, creator.language or creator.heard_language, "side.closed_idle")


def close(app: Services, tx: Tx, side: Conversation, language: str, key: str, interaction: str = "") -> None:
    known = tx.places[side.place]
    envelope = Parcel(place=places.place_of(known), language=language, scrub=True)
    for research in tx.conversations.children(side.id, "research"):
        app.engine.stop(tx, research.id)  # which tells whoever asked, as erasing would not
    app.engine.erase(tx, side)
    tx.scrub()
    app.outbox.post(
        tx, envelope, texts.text(language, key), about=places.about(side), interaction=interaction
    )
    if known.conversation == side.id:
        app.outbox.add(tx, replace(envelope, action="close_thread"))


def thread_gone(app: Services, tx: Tx, thread: Place) -> None:
    for side in tx.conversations.in_place(thread.key, "side"):
        app.engine.erase(tx, side)
        tx.scrub()


def erasing(tx: Tx, side: Conversation) -> None:
    tx.outbox.discard(places.about(side))
    tx.errands.cancel("open_side", str(side.id))
    tx.errands.cancel("close_idle", str(side.id))
