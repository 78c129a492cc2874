"""What is sent to a desk at which nobody sits goes to its owner's private chat, and waits at the desk too."""

import logging
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from adapters.contract import Outgoing, Part, Place, PlatformError, RetryAfter, Unavailable
from core.store.database import Store
from core.store.places import ASIDE, About
from core.store.traffic import OutboxRow
from core.store.transaction import Tx
from gateway import texts
from gateway.chat.declare import on_due
from gateway.conversation import hooks
from gateway.delivery import spool
from gateway.delivery.outbox import Outbox
from gateway.delivery.payload import PAYLOAD, Payload
from gateway.delivery.platforms import Platforms
from gateway.people.access import DESK
from gateway.people.members import Members, Memberships
from gateway.people.readers import Readers
from gateway.support import places
from gateway.support.deferred import Finish, WorkKind

log = logging.getLogger(__name__)

KEPT = WorkKind("kept_at_desk", Payload, timed=True)
PASS_ON = WorkKind("pass_on_from_desk", Payload)
_KEPT_SECONDS = 7 * 86_400


@dataclass(frozen=True)
class Absence:
    store: Store
    outbox: Outbox
    platforms: Platforms
    readers: Readers
    members: Members
    spool_dir: Path
    _caught_up: set[str] = field(default_factory=set)
    """The messages with these keys were passed on when they were first missed."""

    @hooks.on_undeliverable
    def missed(self, tx: Tx, row: OutboxRow, payload: Payload, _: PlatformError) -> bool:
        """Keeps a message that no terminal took, and passes it on to the person's chat.

        A card is only forgotten, since its question has a ping and is shown to the next terminal.
        """
        if payload.place.platform != DESK or not (message := payload.message):
            return False
        if payload.card:
            tx.cards.remove(payload.card)
        elif not (message.quiet and row.slot and not payload.recipient):  # That is a sign of progress.
            payload, owner = replace(payload, about=row.about), _conversation(tx, row)
            if message.key not in self._caught_up:
                PASS_ON.schedule(tx, message.key, payload, conversation=owner)
            if file := payload.file:
                note = texts.text(payload.language, "desk.file_passed_on", name=file.name)
                message = replace(message, file=None, body=Part(f"{message.body}\n\n{note}".strip()))
            kept = replace(payload, message=message)
            KEPT.schedule(tx, message.key, kept, delay=_KEPT_SECONDS, conversation=owner)
        return True

    async def unattended(self, place: Place, message: Outgoing) -> None:
        """Passes on the text of a message that a terminal has shown, but probably to nobody."""

        def pass_on(tx: Tx) -> None:
            for row in tx.outbox.in_chat(places.chat_of(place)):
                payload = PAYLOAD.validate_json(row.payload)
                if payload.message and payload.message.key == message.key and not payload.card:
                    copy = replace(payload, message=replace(message, file=None), about=row.about)
                    PASS_ON.schedule(tx, message.key, copy, conversation=_conversation(tx, row))

        if message.body and not (message.quiet or message.key in self._caught_up):
            await self.store.run(pass_on)

    async def catch_up(self, place: Place, since: float) -> None:
        def kept(tx: Tx) -> list[Payload]:
            mine = (each for each in KEPT.pending(tx) if each.place == place and each.posted_at >= since)
            return sorted(mine, key=lambda each: each.posted_at)

        known = await self.members.needed_by(
            lambda tx, known: [self._may_show(tx, each, place, known) for each in kept(tx)]
        )

        def show(tx: Tx) -> None:
            for each in kept(tx):
                if each.message and self._may_show(tx, each, place, known):
                    KEPT.cancel(tx, each.message.key)
                    tx.after(partial(self._caught_up.add, each.message.key))
                    self.outbox.add(tx, replace(each, report=False), about=each.about)

        await self.store.run(show)

    @on_due(KEPT)
    def expire(self, tx: Tx, _: Payload) -> None:
        """Does nothing, since the stored work is removed once it is due, and the kept message with it."""

    @hooks.on_forget
    def forget(self, tx: Tx, account: str) -> None:
        for kind in (KEPT, PASS_ON):
            for each in kind.pending(tx):
                if each.place.chat == account and each.message:
                    kind.cancel(tx, each.message.key)
                    tx.after(partial(spool.release, self.spool_dir, each))

    @on_due(PASS_ON)
    async def pass_on(self, payload: Payload, _: int) -> Finish:
        drop = partial(spool.release, self.spool_dir, payload)
        try:
            place = await self.platforms.private_place(payload.place.chat)
        except (RetryAfter, Unavailable):
            raise
        except PlatformError as error:
            log.warning("%s can't be told of a message at the desk: %s", payload.place.chat, error)
            return lambda tx: tx.after(drop)
        known = await self.members.needed_by(lambda tx, known: self._may_show(tx, payload, place, known))
        known.retry_if_unsure()

        def post(tx: Tx) -> None:
            if not (payload.message and self._may_show(tx, payload, place, known)):
                return tx.after(drop)
            places.remember(tx, place)
            labels = payload.message.label, texts.plain(payload.language, "desk.label")
            self.outbox.post(
                tx,
                Payload(place=place, language=payload.language, conversation=payload.conversation),
                payload.document[1] if payload.document else payload.message.body,
                about=ASIDE,  # A reply must not quote a side chat or research into the conversation there.
                file=self.spool_dir / payload.file if payload.file else None,
                verbatim=True,
                label=" · ".join(filter(None, labels)),
                quiet=payload.message.quiet,
            )

        return post

    def _may_show(self, tx: Tx, payload: Payload, place: Place, known: Memberships) -> bool:
        account = payload.place.chat
        viewer = self.readers.viewer(tx, account, place, known)
        if conversation := tx.conversations.find(payload.conversation or _number(payload.about)):
            return self.readers.may_read(tx, viewer, conversation.id)
        return self.readers.may_see(tx, viewer, payload.place.key, (), account)


def _number(about: About) -> int:
    return about.id if about.kind in ("main", "side", "aside") else 0


def _conversation(tx: Tx, row: OutboxRow) -> int | None:
    """Returns the conversation with which the message is erased. Research is erased as it answers."""
    found = tx.conversations.find(row.conversation)
    return found.id if found and found.kind != "research" else None
