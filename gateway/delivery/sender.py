"""Sends one chat's messages, one write at a time: outbox rows in a fair order, and then previews."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

from adapters.contract import Outgoing, Place, PlatformError, Rejected, RetryAfter, Unavailable
from core.store.database import Store
from core.store.traffic import OutboxRow, UnconfirmedSend
from core.store.transaction import Tx
from core.support.clock import LONG_AGO, Clock
from core.support.tasks import Tasks
from gateway import texts
from gateway.delivery import spool, unconfirmed
from gateway.delivery.fairness import FairQueue
from gateway.delivery.pacing import Budget
from gateway.delivery.payload import PAYLOAD, Payload
from gateway.delivery.platforms import Platform
from gateway.delivery.previews import Previews
from gateway.support.places import chat_of

log = logging.getLogger(__name__)

OnRefused = Callable[[Tx, OutboxRow, Payload, PlatformError], bool]
"""Hears of a message that its place will never take, and returns whether it goes on to another place."""

_Write = tuple[OutboxRow, str, UnconfirmedSend | None]
"""These are a row, the message that its slot has already, and a send to that slot which was cut off."""

_FIRST_BACKOFF = 0.25
_LONGEST_BACKOFF = 3
_UPLOAD_PATIENCE = 600
"""A file that fails for so long, though the platform is up, is given up: its conversation waits behind it."""


class ChatSender:
    def __init__(
        self,
        store: Store,
        clock: Clock,
        tasks: Tasks,
        spool_dir: Path,
        platform: Platform,
        place: Place,
        retract: Callable[[Tx, Place, str], bool],
        on_refused: OnRefused,
    ) -> None:
        capabilities = platform.adapter.capabilities
        self.chat = chat_of(place)
        self.slot_in_flight = ""
        self.row_in_flight = 0
        self.writing = asyncio.Lock()
        """The lock is held from the start of a write until its outcome is stored."""
        self.queue = FairQueue()
        self.used_at = clock.now()
        self.task: asyncio.Task[None] | None = None
        self.closing = False
        self._store, self._clock, self._tasks, self._spool = store, clock, tasks, spool_dir
        self._platform = platform
        self._adapter = platform.adapter
        self._retract, self._on_refused = retract, on_refused
        self.budget = Budget(
            capabilities.private_rates if place.private else capabilities.shared_rates, clock
        )
        self.previews = Previews(store, clock, platform, self.budget)
        self._posted = False
        self._scrub_before = 0
        self._backoff = 0.0
        self._platform_down_at = LONG_AGO
        self._news = asyncio.Event()

    def wake(self, *, posted: bool) -> None:
        self._posted |= posted
        self._news.set()
        if not (self.task or self.closing):
            self.task = self._tasks.start(self._run())

    async def _run(self) -> None:
        clock = self._clock
        try:
            while not self.closing and (self._posted or self.previews.waiting):
                if not self._platform.reached.is_set():
                    await self._platform.reached.wait()
                    self._platform_down_at = clock.now()
                elif self._posted:
                    await self._deliver_next()
                else:
                    await self._preview_next()
        finally:
            self.task, self.used_at = None, clock.now()

    async def _preview_next(self) -> None:
        preview = min(self.previews.waiting.values(), key=self.previews.moment)
        if (moment := self.previews.moment(preview)) > self._clock.now():
            return await self._clock.wait(self._news, moment)
        del self.previews.waiting[preview.slot]
        if preview.draft:
            return await self.previews.show_draft(preview)
        self.slot_in_flight = preview.slot
        try:
            async with self.writing:
                await self.previews.show_message(preview)
        finally:
            self.slot_in_flight = ""

    async def _deliver_next(self) -> None:
        self._posted = False
        await self.budget.wait()
        try:
            if not (found := await self._next()):
                return
            row, existing, earlier = found
            payload = PAYLOAD.validate_json(row.payload)
            self.queue.trying(row, self._clock.now())
            if payload.action != "remove" or existing or earlier:
                await self._platform.budget.wait()
                self._platform.budget.spend()
                self.budget.spend()
            async with self.writing:
                await self._attempt(row, payload, existing, earlier)
        finally:
            self.slot_in_flight, self.row_in_flight = "", 0

    async def _next(self) -> _Write | None:
        """A row that goes out of turn is marked first, so that a crash puts it in doubt and no other."""

        def in_turn(tx: Tx) -> _Write | Literal["out of turn"] | None:
            if not (row := self.queue.choose(tx.outbox.ready(self.chat))):
                return None
            return self._take(tx, row) if row == tx.outbox.next_for(self.chat) else "out of turn"

        def out_of_turn(tx: Tx) -> _Write | None:
            if not (row := self.queue.choose(tx.outbox.ready(self.chat))):
                return None
            tx.outbox.make_next(row)
            return self._take(tx, row)

        found = await self._store.read(in_turn)
        return await self._store.run(out_of_turn) if isinstance(found, str) else found

    def _take(self, tx: Tx, row: OutboxRow) -> _Write:
        self.slot_in_flight, self.row_in_flight = row.slot, row.id
        return row, tx.messages.in_slot(row.slot), tx.unconfirmed_sends.find(row.slot)

    async def _attempt(
        self, row: OutboxRow, payload: Payload, existing: str, earlier: UnconfirmedSend | None
    ) -> None:
        store, refused = self._store, partial(self._refused, row, payload, existing)
        try:
            sent = await self._write(row, payload, existing, earlier)
        except RetryAfter as error:
            self.budget.pause(error.seconds)
            self._posted = True
        except Unavailable as error:
            if self._hopeless(row, payload):
                return await store.run(partial(refused, Rejected(error)))
            self._back_off(error)
            if error.uncertain and not (existing or row.maybe_sent):
                await store.run(lambda tx: tx.outbox.change(row.id, maybe_sent=True))
        except PlatformError as error:
            await store.run(partial(refused, error))
        except Exception as error:
            if not self._platform.reached.is_set():  # The adapter ended during the write.
                self._posted = True
                return await store.run(lambda tx: tx.outbox.change(row.id, maybe_sent=True))
            log.exception("A message to %s could not be written", self.chat)
            await store.run(partial(refused, Rejected(type(error).__name__)))
        else:
            await store.run(partial(self._delivered, row, payload, sent))

    def _back_off(self, error: Unavailable) -> None:
        if not self._backoff:
            log.warning("Can't deliver to %s, and will keep trying: %s", self.chat, error)
        self._backoff = min(_LONGEST_BACKOFF, self._backoff * 2 or _FIRST_BACKOFF)
        self.budget.pause(self._backoff)
        self._posted = True

    def _hopeless(self, row: OutboxRow, payload: Payload) -> bool:
        now = self._clock.now()
        if self._platform.problem:
            self._platform_down_at = now
        failing_for = now - max(self.queue.first_tried(row, now), self._platform_down_at)
        return bool(payload.file or payload.document) and failing_for > _UPLOAD_PATIENCE

    async def _write(
        self, row: OutboxRow, payload: Payload, existing: str, earlier: UnconfirmedSend | None
    ) -> str:
        """Returns the id of a new message."""
        place, message = payload.place, payload.message
        if payload.action == "close_thread":
            await self._adapter.close_thread(place)
        elif earlier and not existing and self._findable(earlier.since):
            return await self._take_over(place, earlier.send_key, message)
        elif message is None:
            if existing:
                await self._adapter.delete(place, existing)
        elif existing:
            await self._adapter.edit(place, existing, message)
        else:
            if earlier or (row.maybe_sent and not self._findable(payload.posted_at)):
                mark = texts.plain(payload.language, "label.repeat")
                message = replace(message, label=" · ".join(filter(None, (mark, message.label))))
            async with spool.file_of(self._spool, payload) as file:
                return await self._adapter.send(place, replace(message, file=file))
        return ""

    def _findable(self, sent_at: float) -> bool:
        """Whether sending under the same key again gives the message that was sent then."""
        can = self._adapter.capabilities
        return can.idempotent and 0 <= self._clock.wall() - sent_at < can.idempotent_seconds

    async def _take_over(self, place: Place, key: str, message: Outgoing | None) -> str:
        """Replace or remove whatever went out under the key."""
        stand_in = message or Outgoing(body=self._adapter.split("…")[0], quiet=True)
        found = await self._adapter.send(place, replace(stand_in, key=key))
        self.budget.spend()
        self._platform.budget.spend()
        if message:
            await self._adapter.edit(place, found, message)
            return found
        await self._adapter.delete(place, found)
        return ""

    def _delivered(self, row: OutboxRow, payload: Payload, sent: str, tx: Tx) -> None:
        if sent:
            unconfirmed.confirm(tx, self.chat, sent, row.slot, row.about)
        elif payload.action == "remove":
            tx.messages.change(row.slot, slot=None)  # A reply to the removed message may still arrive.
        self._done(row, payload, tx)
        tx.after(partial(spool.release, self._spool, payload))

    def _refused(self, row: OutboxRow, payload: Payload, existing: str, error: PlatformError, tx: Tx) -> None:
        if existing and payload.recipient:  # An answer whose preview can't be edited is sent anew.
            tx.messages.change(row.slot, slot=(stale := f"stale:{row.id}"))
            self._retract(tx, payload.place, stale)
            self._posted = True
            return
        wanted = tx.outbox.find(row.id)
        self._done(row, payload, tx)
        if wanted and payload.action == "put" and not existing:
            log.warning("%s refused a message: %s", payload.place.key, error)
            if self._on_refused(tx, row, payload, error):
                return
        tx.after(partial(spool.release, self._spool, payload))

    def _done(self, row: OutboxRow, payload: Payload, tx: Tx) -> None:
        tx.outbox.remove(row.id)
        self.queue.done(row)
        self._backoff = 0
        tx.unconfirmed_sends.remove(row.slot)
        self._posted |= bool(tx.outbox.next_for(self.chat))
        if payload.scrub:
            self._scrub_before = max(self._scrub_before, row.id)
        if row.id <= self._scrub_before:  # An erasure's last message may have passed what it erased.
            tx.scrub()
