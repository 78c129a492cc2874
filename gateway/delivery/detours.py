"""What happens to a message that its place will never take."""

from dataclasses import replace
from functools import partial

from adapters.contract import Forbidden, Gone, Place, PlatformError, Rejected, RetryAfter, Unavailable
from core.store.traffic import Errand, Posting
from core.store.transaction import Tx
from gateway import places, texts
from gateway.delivery.parcel import PARCEL, Parcel
from gateway.errands import Finish
from gateway.features import pings, side
from gateway.platform import private_place
from gateway.services import Services


def undelivered(app: Services, tx: Tx, posting: Posting, parcel: Parcel, error: PlatformError) -> None:
    known = tx.places.find(parcel.place.key)
    if parcel.ping is not None:
        pings.bounced(app, tx, posting, parcel.ping)
    elif isinstance(error, Gone) and known and known.side_of:
        side.thread_gone(app, tx, parcel.place)
    elif isinstance(error, Rejected) and parcel.recipient:
        text = texts.text(parcel.language, "notice.undeliverable", cause=error)
        app.outbox.post(tx, Parcel(place=parcel.place, language=parcel.language), text)
    elif parcel.recipient and (parcel.place.thread or not parcel.place.private):
        cause = texts.shorten(str(error), 50) if isinstance(error, Forbidden) else ""
        assert parcel.message
        label = " ".join(filter(None, (texts.plain(parcel.language, "label.detour"), cause)))
        message = replace(parcel.message, label=label, reply_to="", interaction="", buttons=())
        app.errands.schedule(
            tx, "detour", posting.id, detail=PARCEL.dump_json(replace(parcel, message=message)).decode()
        )


async def detour(app: Services, errand: Errand) -> Finish:
    """Give the answer to its person in private."""
    parcel = PARCEL.validate_json(errand.detail)
    try:
        place = await private_place(app, parcel.recipient)
    except (RetryAfter, Unavailable):
        raise
    except PlatformError:
        return lambda tx: None
    return partial(_forward, app, parcel, place)


def _forward(app: Services, parcel: Parcel, place: Place, tx: Tx) -> None:
    places.remember(tx, place)
    app.outbox.add(tx, replace(parcel, place=place, recipient=""))
