"""`/forget`: erasing what is one's own."""

from adapters.contract import Button
from gateway.delivery.parcel import Parcel
from gateway.features import side
from gateway.visit import Refusal, Visit

_OFFER_SECONDS = 600


def offer(visit: Visit, _: str) -> None:
    button = Button(f"forget:{int(visit.tx.now)}", visit.plain("button.forget"))
    visit.post(visit.text("forget.sure"), personal=True, buttons=((button,),))


def confirmed(visit: Visit, offered_at: int) -> None:
    app, tx, me = visit.app, visit.tx, visit.account.id
    if not (visit.place.private and 0 <= tx.now - offered_at <= _OFFER_SECONDS):
        raise Refusal("refusal.stale")
    erased = [each for each in tx.conversations.created_by(me, "main") if tx.places[each.place].private]
    for each in erased:
        app.engine.erase(tx, each)
    for each in tx.conversations.created_by(me, "side"):
        side.close(app, tx, each, visit.language, "side.closed")
    for each in tx.conversations.created_by(me, "research"):
        app.engine.stop(tx, each.id)
    tx.asides.forget(me)
    tx.scrub()
    app.outbox.post(tx, Parcel(place=visit.place, scrub=True), visit.text("forget.done", count=len(erased)))
