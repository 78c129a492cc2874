"""Store, then send. A message is committed with the work that caused it, and removed once it has landed."""

import asyncio
import logging
import secrets
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from adapters.contract import Button, Menu, Outgoing, Place
from core.store.traffic import Posting
from core.store.transaction import Tx
from core.support.tasks import Tasks
from gateway.delivery import doubts
from gateway.delivery.lane import Lane, Undelivered
from gateway.delivery.parcel import PARCEL, Parcel, Preview
from gateway.places import chat_of
from gateway.services import Services

log = logging.getLogger(__name__)

Rows = tuple[tuple[Button, ...], ...]

_CLEAN_STOP = "outbox:stopped"
_GRACE_SECONDS = 3
_RECORD_SECONDS = 0.5
_STUCK_SECONDS = 60


class Outbox:
    def __init__(self, app: Services, undelivered: Undelivered) -> None:
        self.tasks = Tasks()
        self._app = app
        self._undelivered = undelivered
        self._lanes: dict[str, Lane] = {}
        self._slow: set[str] = set()
        self._closing = False

    def post(
        self,
        tx: Tx,
        envelope: Parcel,
        markdown: str,
        *,
        slot: str = "",
        about: str = "",
        buttons: Rows = (),
        menu: Menu | None = None,
        file: Path | None = None,
        **options: Any,
    ) -> None:
        """Send text of any length, or replace what was posted to the same `slot`. `options` are `Outgoing`'s.

        The first part is the one that replies, and the last has the buttons and any file. That file is
        alone in a folder of the spool, which goes with it.
        """
        place = envelope.place
        if not (platform := self._app.platforms.get(place.platform)):
            log.warning("A message to %s is dropped, because that platform is no longer set up", place.key)
            return
        parts = platform.adapter.split(self._app.redact(markdown))
        for index, part in enumerate(parts):
            message = Outgoing(body=part, key=secrets.token_hex(10), **options)
            if index:
                message = replace(message, reply_to="", mention=None)
            if index == len(parts) - 1:
                spooled = file.relative_to(self._app.spool) if file else None
                parcel = replace(envelope, message=replace(message, buttons=buttons, menu=menu, file=spooled))
            else:
                parcel = replace(envelope, message=message, document=None, ping=None)
            self.add(tx, parcel, _part(slot, index), about)
        if slot:
            self.retract_parts(tx, place, slot, start=len(parts))

    def add(self, tx: Tx, parcel: Parcel, slot: str = "", about: str = "") -> None:
        chat = chat_of(parcel.place)
        if slot and (superseded := tx.outbox.in_slot(chat, slot)):
            tx.outbox.remove(superseded.id)
            earlier = PARCEL.validate_json(superseded.parcel)
            if parcel.message and earlier.ping:  # a card redrawn before it was sent is still a ping
                parcel = replace(parcel, ping=earlier.ping)
            if earlier.message and (superseded.doubtful or self._in_flight(chat, slot)):
                doubts.note(tx, slot, doubts.Doubt(earlier.message.key, earlier.posted_at))
        stored = PARCEL.dump_json(replace(parcel, posted_at=tx.now), exclude_defaults=True).decode()
        tx.outbox.add(Posting(chat=chat, slot=slot, about=about, parcel=stored))
        tx.after(partial(self._wake, parcel.place))

    def retract(self, tx: Tx, place: Place, slot: str) -> bool:
        """Take the slot's message off the screen. False if it has none, nor one on its way."""
        self.drop_preview(place, slot)
        shown = tx.messages.find(slot) or doubts.of(tx, slot) or self._in_flight(chat_of(place), slot)
        if not (shown or tx.outbox.in_slot(chat_of(place), slot)):
            return False
        self.add(tx, Parcel(place=place, action="remove"), slot)
        return True

    def retract_parts(self, tx: Tx, place: Place, slot: str, start: int = 0) -> None:
        while self.retract(tx, place, _part(slot, start)):
            start += 1

    def waiting(self, tx: Tx) -> list[Parcel]:
        return [PARCEL.validate_json(posting.parcel) for posting in tx.outbox.everything()]

    def preview(self, preview: Preview) -> None:
        if (lane := self._lane(preview.place)) and lane.previews.waiting.get(preview.slot) is not preview:
            lane.previews.waiting[preview.slot] = preview
            lane.wake(posted=False)

    def drop_preview(self, place: Place, slot: str) -> None:
        if lane := self._lanes.get(chat_of(place)):
            lane.previews.waiting.pop(slot, None)

    async def spend(self, place: Place) -> None:
        """For a write that is not a message, but counts as one."""
        if lane := self._lane(place):
            await lane.budget.wait()
            lane.budget.spend()

    async def recorded(self, place: Place, message: str) -> None:
        """A reply can arrive before the id of the message that it answers is stored. This waits for that.

        The whole platform's intake waits too: so only briefly, and not twice for one slow write.
        """
        chat = chat_of(place)
        if not ((lane := self._lanes.get(chat)) and lane.writing.locked()):
            return self._slow.discard(chat)
        known = await self._app.store.run(lambda tx: tx.messages.about(chat, message))
        if known or chat in self._slow:
            return None
        try:
            async with self._app.clock.deadline(self._app.clock.now() + _RECORD_SECONDS), lane.writing:
                pass
        except TimeoutError:
            self._slow.add(chat)

    def recover(self, tx: Tx) -> None:
        """After a crash, each chat's first posting may have been sent already. No other can have been."""
        crashed = not tx.facts.pop(_CLEAN_STOP)
        for posting in tx.outbox.heads():
            if crashed:
                tx.outbox.change(posting.id, doubtful=True)
            tx.after(partial(self._wake, PARCEL.validate_json(posting.parcel).place))

    async def close(self) -> None:
        """Lets the writes in flight finish, so that the next start has nothing to doubt."""
        self._closing = True
        for lane in self._lanes.values():
            lane.closing = True
            if lane.task and not lane.writing.locked():
                lane.task.cancel()
        try:
            async with asyncio.timeout(_GRACE_SECONDS):
                if busy := [lane.task for lane in self._lanes.values() if lane.task]:
                    await asyncio.wait(busy)
                await self._app.store.run(lambda tx: tx.facts.set(_CLEAN_STOP, "yes"))
        except TimeoutError:
            log.warning(
                "Delivery did not end in time. A message may come again, marked, after the next start"
            )
        await self.tasks.close()

    def stuck(self) -> int:
        """How many chats have had one message on its way for long."""
        since = self._app.clock.now() - _STUCK_SECONDS
        return sum((lane.trying_since or since) < since for lane in self._lanes.values())

    def release_idle(self) -> None:
        since = self._app.clock.now() - 120  # longer than any rate's window
        self._lanes = {chat: lane for chat, lane in self._lanes.items() if lane.task or lane.used_at > since}

    def _in_flight(self, chat: str, slot: str) -> bool:
        return chat in self._lanes and self._lanes[chat].slot_in_flight == slot

    def _wake(self, place: Place) -> None:
        if lane := self._lane(place):
            lane.wake(posted=True)

    def _lane(self, place: Place) -> Lane | None:
        if self._closing or not (platform := self._app.platforms.get(place.platform)):
            return None
        if (chat := chat_of(place)) not in self._lanes:
            self._lanes[chat] = Lane(self._app, platform, place, self._undelivered)
        return self._lanes[chat]


def _part(slot: str, index: int) -> str:
    return f"{slot}/{index}" if slot and index else slot
