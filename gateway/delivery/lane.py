"""One chat's traffic, one write at a time: stored postings in order, and previews when there is room."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from adapters.contract import Outgoing, Place, PlatformError, Rejected, RetryAfter, Unavailable
from core.store.traffic import Posting
from core.store.transaction import Tx
from gateway import texts
from gateway.delivery import doubts, spool
from gateway.delivery.doubts import Doubt
from gateway.delivery.pacing import Budget
from gateway.delivery.parcel import PARCEL, Parcel
from gateway.delivery.previews import Previews
from gateway.places import chat_of
from gateway.platform import Platform
from gateway.services import Services

log = logging.getLogger(__name__)

Undelivered = Callable[[Tx, Posting, Parcel, PlatformError], bool]
"""True if the parcel goes on to another place."""

_FIRST_BACKOFF = 0.25
_LONGEST_BACKOFF = 3
_NONCE_SECONDS = 120
_UPLOAD_PATIENCE = 600
"""A file that fails for so long, though the platform is up, is given up: its whole chat waits behind it."""


class Lane:
    def __init__(self, app: Services, platform: Platform, place: Place, undelivered: Undelivered) -> None:
        capabilities = platform.adapter.capabilities
        self.chat = chat_of(place)
        self.slot_in_flight = ""
        self.writing = asyncio.Lock()
        """Held from the start of a write until its outcome is stored."""
        self.trying_since: float | None = None
        """When the posting that is now first was first tried."""
        self.used_at = app.clock.now()
        self.task: asyncio.Task[None] | None = None
        self.closing = False
        self._app = app
        self._platform = platform
        self._adapter = platform.adapter
        self._undelivered = undelivered
        self.budget = Budget(
            capabilities.private_rates if place.private else capabilities.shared_rates, app.clock
        )
        self.previews = Previews(app, platform, self.budget)
        self._posted = False
        self._backoff = self._platform_down_at = 0.0
        self._news = asyncio.Event()

    def wake(self, *, posted: bool) -> None:
        self._posted |= posted
        self._news.set()
        if not (self.task or self.closing):
            self.task = self._app.outbox.tasks.start(self._run())

    async def _run(self) -> None:
        clock = self._app.clock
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
        if (moment := self.previews.moment(preview)) > self._app.clock.now():
            return await self._app.clock.wait(self._news, moment)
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
        if not (found := await self._app.store.read(self._head)):
            return
        posting, existing, doubt = found
        parcel = PARCEL.validate_json(posting.parcel)
        try:
            if parcel.action != "remove" or existing or doubt:
                await self._platform.budget.wait()
                self._platform.budget.spend()
                self.budget.spend()
            async with self.writing:
                self.slot_in_flight = posting.slot
                await self._attempt(posting, parcel, existing, doubt)
        finally:
            self.slot_in_flight = ""

    def _head(self, tx: Tx) -> tuple[Posting, str, Doubt | None] | None:
        if not (posting := tx.outbox.next_for(self.chat)):
            self.trying_since = None
            return None
        self.slot_in_flight = posting.slot
        self.trying_since = self.trying_since or tx.now
        return posting, tx.messages.in_slot(posting.slot), doubts.of(tx, posting.slot)

    async def _attempt(self, posting: Posting, parcel: Parcel, existing: str, doubt: Doubt | None) -> None:
        store, refused = self._app.store, partial(self._refused, posting, parcel, existing)
        try:
            sent = await self._write(posting, parcel, existing, doubt)
        except RetryAfter as error:
            self.budget.pause(error.seconds)
            self._posted = True
        except Unavailable as error:
            if self._hopeless(parcel):
                return await store.run(partial(refused, Rejected(error)))
            self._back_off(error)
            if error.uncertain and not (existing or posting.doubtful):
                await store.run(lambda tx: tx.outbox.change(posting.id, doubtful=True))
        except PlatformError as error:
            await store.run(partial(refused, error))
        except Exception as error:
            if not self._platform.reached.is_set():  # the adapter ended under it
                self._posted = True
                return await store.run(lambda tx: tx.outbox.change(posting.id, doubtful=True))
            log.exception("A message to %s could not be written", self.chat)
            await store.run(partial(refused, Rejected(type(error).__name__)))
        else:
            await store.run(partial(self._delivered, posting, parcel, sent))

    def _back_off(self, error: Unavailable) -> None:
        if not self._backoff:
            log.warning("Can't deliver to %s, and will keep trying: %s", self.chat, error)
        self._backoff = min(_LONGEST_BACKOFF, self._backoff * 2 or _FIRST_BACKOFF)
        self.budget.pause(self._backoff)
        self._posted = True

    def _hopeless(self, parcel: Parcel) -> bool:
        now = self._app.clock.now()
        if self._platform.problem:
            self._platform_down_at = now
        failing_for = now - max(self.trying_since or now, self._platform_down_at)
        return bool(parcel.file or parcel.document) and failing_for > _UPLOAD_PATIENCE

    async def _write(self, posting: Posting, parcel: Parcel, existing: str, doubt: Doubt | None) -> str:
        """Returns the id of a new message."""
        place, message = parcel.place, parcel.message
        if parcel.action == "close_thread":
            await self._adapter.close_thread(place)
        elif doubt and not existing and self._findable(doubt.since):
            return await self._take_over(place, doubt.key, message)
        elif message is None:
            if existing:
                await self._adapter.delete(place, existing)
        elif existing:
            await self._adapter.edit(place, existing, message)
        else:
            if doubt or (posting.doubtful and not self._findable(parcel.posted_at)):
                mark = texts.plain(parcel.language, "label.repeat")
                message = replace(message, label=" · ".join(filter(None, (mark, message.label))))
            async with spool.file_of(self._app.spool, parcel) as file:
                return await self._adapter.send(place, replace(message, file=file))
        return ""

    def _findable(self, sent_at: float) -> bool:
        """Whether sending under the same key again gives the message that was sent then."""
        return self._adapter.capabilities.idempotent and self._app.clock.now() - sent_at < _NONCE_SECONDS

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

    def _delivered(self, posting: Posting, parcel: Parcel, sent: str, tx: Tx) -> None:
        if sent:
            doubts.record(tx, self.chat, sent, posting.slot, posting.about)
        elif parcel.action == "remove":
            tx.messages.remove(posting.slot)
        self._done(posting, parcel, tx)
        tx.after(partial(spool.release, self._app.spool, parcel))

    def _refused(self, posting: Posting, parcel: Parcel, existing: str, error: PlatformError, tx: Tx) -> None:
        if existing and parcel.recipient:  # an answer whose preview can't be edited is sent anew
            tx.messages.change(posting.slot, slot=(stale := f"stale:{posting.id}"))
            self._app.outbox.retract(tx, parcel.place, stale)
            self._posted = True
            return
        wanted = tx.outbox.find(posting.id)
        self._done(posting, parcel, tx)
        if wanted and parcel.action == "put" and not existing:
            log.warning("%s refused a message: %s", parcel.place.key, error)
            if self._undelivered(tx, posting, parcel, error):
                return
        tx.after(partial(spool.release, self._app.spool, parcel))

    def _done(self, posting: Posting, parcel: Parcel, tx: Tx) -> None:
        tx.outbox.remove(posting.id)
        self.trying_since, self._backoff = None, 0
        doubts.settle(tx, posting.slot)
        self._posted |= bool(tx.outbox.next_for(self.chat))
        if parcel.scrub:
            tx.scrub()
