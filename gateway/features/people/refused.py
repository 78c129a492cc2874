"""What happens to a message that its place will never take. Most go on to their person's private chat."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from adapters.contract import Forbidden, Gone, Place, PlatformError, Rejected, RetryAfter, Unavailable
from core.store.places import NOTHING
from core.store.traffic import OutboxRow
from core.store.transaction import Tx
from gateway import texts
from gateway.chat.declare import on_due
from gateway.conversation import hooks
from gateway.delivery import spool
from gateway.delivery.outbox import Outbox
from gateway.delivery.payload import Payload
from gateway.delivery.platforms import Platforms
from gateway.features.inbox.cards import Cards
from gateway.features.inbox.pings import Pings
from gateway.features.side.closing import SideClosing
from gateway.people.members import Members, Memberships
from gateway.people.readers import Readers
from gateway.support import places
from gateway.support.deferred import Finish, WorkKind


@dataclass(frozen=True, slots=True)
class Rerouted:
    """One piece of work takes all of a person's messages, so that an answer's parts stay in order."""

    recipient: str
    payloads: tuple[Payload, ...]


DM_FALLBACK = WorkKind("dm_fallback", Rerouted)
_LABEL_CHARACTERS = 70
"""This leaves room for the mark of a repeat."""


@dataclass(frozen=True)
class RefusedMessages:
    outbox: Outbox
    platforms: Platforms
    cards: Cards
    pings: Pings
    closing: SideClosing
    spool_dir: Path
    readers: Readers
    members: Members

    @hooks.on_undeliverable
    def handle(self, tx: Tx, row: OutboxRow, payload: Payload, error: PlatformError) -> bool:
        """Deals with a message that a platform refused.

        Returns whether it goes on to its person's private chat.
        """
        known, card = tx.places.find(payload.place.key), tx.cards.find(payload.card)
        if isinstance(error, Gone) and known and known.task_thread:
            self.closing.thread_gone(tx, payload.place)
        if payload.ping:
            if card:
                self.pings.bounced(tx, card, payload.ping)
        elif isinstance(error, Gone) and known and known.side_of:
            self.closing.thread_gone(tx, payload.place)
        elif card:
            self.cards.refused(tx, card, error)
        elif isinstance(error, Rejected) and payload.recipient:
            key = "notice.file_undeliverable" if payload.file else "notice.undeliverable"
            text = texts.text(payload.language, key, cause=error, name=payload.file and payload.file.name)
            self.outbox.post(tx, Payload(place=payload.place, language=payload.language), text)
        elif payload.recipient and (payload.place.thread or not payload.place.private):
            _reroute(tx, replace(payload, about=row.about), error)
            return True
        return False

    @on_due(DM_FALLBACK)
    async def send_in_private(self, rerouted: Rerouted, _: int) -> Finish:
        try:
            if not await self.readers.access.confirm(rerouted.recipient):
                raise Unavailable("roles can't be checked")
            place = await self.platforms.private_place(rerouted.recipient)
        except (RetryAfter, Unavailable):
            raise
        except PlatformError:
            return partial(self._drop, rerouted)
        known = await self.members.needed_by(partial(self._withheld, rerouted, place))
        known.retry_if_unsure()
        return partial(self._post, rerouted, place, known)

    def _withheld(self, rerouted: Rerouted, place: Place, tx: Tx, known: Memberships) -> tuple[Payload, ...]:
        viewer = self.readers.viewer(tx, rerouted.recipient, place, known)

        def readable(payload: Payload) -> bool:
            if conversation := tx.conversations.find(payload.conversation or payload.about.id):
                return self.readers.may_read(tx, viewer, conversation.id)
            # Research is erased as it answers.
            return self.readers.may_see(tx, viewer, payload.place.key, (), rerouted.recipient)

        return tuple(each for each in rerouted.payloads if not readable(each))

    def _post(self, rerouted: Rerouted, place: Place, known: Memberships, tx: Tx) -> None:
        places.remember(tx, place)
        if withheld := self._withheld(rerouted, place, tx, known):
            self._drop(replace(rerouted, payloads=withheld), tx)
            language = withheld[0].language
            self.outbox.post(
                tx, Payload(place=place, language=language), texts.text(language, "readers.held_back")
            )
        for payload in (each for each in rerouted.payloads if each not in withheld):
            moved = replace(payload, place=place, recipient="", about=NOTHING)
            self.outbox.add(tx, moved, about=payload.about)

    def _drop(self, rerouted: Rerouted, tx: Tx) -> None:
        for payload in rerouted.payloads:
            tx.after(partial(spool.release, self.spool_dir, payload))


def waiting(tx: Tx, recipient: str | None = None) -> list[Payload]:
    return [
        payload
        for each in DM_FALLBACK.pending(tx)
        if recipient in (None, each.recipient)
        for payload in each.payloads
    ]


def _reroute(tx: Tx, payload: Payload, error: PlatformError) -> None:
    assert payload.message
    label = texts.plain(payload.language, "label.rerouted")
    if payload.about.kind in ("side", "research"):  # Outside its place, it would pass for a main answer.
        label = f"{texts.plain(payload.language, f'label.{payload.about.kind}')} · {label}"
    if isinstance(error, Forbidden):
        label = texts.shorten(f"{label} {error}", _LABEL_CHARACTERS)
    message = replace(payload.message, label=label, reply_to="", interaction="", buttons=())
    payloads = (*waiting(tx, payload.recipient), replace(payload, message=message))
    DM_FALLBACK.schedule(tx, payload.recipient, Rerouted(payload.recipient, payloads))
