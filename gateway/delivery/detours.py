"""What happens to a message that its place will never take."""

from dataclasses import replace
from functools import partial

from pydantic import TypeAdapter

from adapters.contract import Forbidden, Gone, Place, PlatformError, Rejected, RetryAfter, Unavailable
from core.store.traffic import Errand, Posting
from core.store.transaction import Tx
from gateway import places, texts
from gateway.delivery import spool
from gateway.delivery.parcel import Parcel
from gateway.errands import Finish
from gateway.features import cards, pings, side
from gateway.platform import private_place
from gateway.services import Services

_PARCELS = TypeAdapter(list[Parcel])


def undelivered(app: Services, tx: Tx, posting: Posting, parcel: Parcel, error: PlatformError) -> bool:
    """True if the parcel goes on to its person's private chat."""
    known = tx.places.find(parcel.place.key)
    if parcel.ping is not None:
        pings.bounced(app, tx, posting, parcel.ping)
    elif isinstance(error, Gone) and known and known.side_of:
        side.thread_gone(app, tx, parcel.place)
    elif card := cards.in_slot(tx, posting.slot):
        cards.refused(app, tx, card, error)
    elif isinstance(error, Rejected) and parcel.recipient:
        key = "notice.file_undeliverable" if parcel.file else "notice.undeliverable"
        text = texts.text(parcel.language, key, cause=error, name=parcel.file and parcel.file.name)
        app.outbox.post(tx, Parcel(place=parcel.place, language=parcel.language), text)
    elif parcel.recipient and (parcel.place.thread or not parcel.place.private):
        _divert(app, tx, parcel, error)
        return True
    return False


def waiting(tx: Tx, recipient: str | None = None) -> list[Parcel]:
    errands = [each for each in tx.errands.of_kind("detour") if recipient in (None, each.subject)]
    return [parcel for errand in errands for parcel in _PARCELS.validate_json(errand.detail)]


async def detour(app: Services, errand: Errand) -> Finish:
    parcels = _PARCELS.validate_json(errand.detail)
    try:
        place = await private_place(app, errand.subject)
    except (RetryAfter, Unavailable):
        raise
    except PlatformError:
        return partial(_drop, app, parcels)
    return partial(_forward, app, parcels, place)


def _divert(app: Services, tx: Tx, parcel: Parcel, error: PlatformError) -> None:
    """One errand takes all of a person's parcels, so that an answer's parts stay in order."""
    assert parcel.message
    cause = texts.shorten(str(error), 50) if isinstance(error, Forbidden) else ""
    label = " ".join(filter(None, (texts.plain(parcel.language, "label.detour"), cause)))
    message = replace(parcel.message, label=label, reply_to="", interaction="", buttons=())
    parcels = [*waiting(tx, parcel.recipient), replace(parcel, message=message)]
    detail = _PARCELS.dump_json(parcels, exclude_defaults=True).decode()
    app.errands.schedule(tx, "detour", parcel.recipient, detail=detail)


def _forward(app: Services, parcels: list[Parcel], place: Place, tx: Tx) -> None:
    places.remember(tx, place)
    for parcel in parcels:
        app.outbox.add(tx, replace(parcel, place=place, recipient=""))


def _drop(app: Services, parcels: list[Parcel], tx: Tx) -> None:
    for parcel in parcels:
        tx.after(partial(spool.release, app.spool, parcel))
