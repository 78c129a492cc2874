"""One chat's traffic, one write at a time: stored postings in order, and previews when there is room."""

import asyncio
import logging
import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from adapters.contract import Gone, Outgoing, Place, PlatformError, Rejected, RetryAfter, Unavailable
from core.store.places import KnownMessage
from core.store.traffic import Posting
from core.store.transaction import Tx
from gateway import texts
from gateway.delivery import doubts, spool
from gateway.delivery.doubts import Doubt
from gateway.delivery.pacing import Budget
from gateway.delivery.parcel import PARCEL, Parcel, Preview
from gateway.places import chat_of
from gateway.platform import Platform
from gateway.services import Services

log = logging.getLogger(__name__)

Undelivered = Callable[[Tx, Posting, Parcel, PlatformError], bool]
"""True if the parcel goes on to another place."""

_PREVIEW_SHARE = 0.67
"""The rest of each rate is kept for answers and cards."""
_DRAFT_SECONDS = 0.4
_DRAFT_PATIENCE = 3
_FIRST_BACKOFF = 0.25
_LONGEST_BACKOFF = 3
_NONCE_SECONDS = 120
_UPLOAD_PATIENCE = 600
"""A file that fails for so long, though the platform is up, is given up: its whole chat waits behind it."""


class Lane:
    def __init__(self, app: Services, platform: Platform, place: Place, undelivered: Undelivered) -> None:
        capabilities = platform.adapter.capabilities
        self.chat = chat_of(place)
        self.previews: dict[str, Preview] = {}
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
        self._posted = False
        self._backoff = self._platform_down_at = 0.0
        self._news = asyncio.Event()
        self._next_draft = self._next_edit = 0.0

    def wake(self, *, posted: bool) -> None:
        self._posted |= posted
        self._news.set()
        if not (self.task or self.closing):
            self.task = self._app.outbox.tasks.start(self._run())

    async def _run(self) -> None:
        clock = self._app.clock
        try:
            while not self.closing and (self._posted or self.previews):
                if not self._platform.reached.is_set():
                    await self._platform.reached.wait()
                    self._platform_down_at = clock.now()
                    continue
                if self._posted:
                    await self._deliver_next()
                    continue
                preview = min(self.previews.values(), key=self._moment)
                if (moment := self._moment(preview)) > clock.now():
                    await clock.wait(self._news, moment)
                else:
                    await self._show(self.previews.pop(preview.slot))
        finally:
            self.task, self.used_at = None, clock.now()

    async def _deliver_next(self) -> None:
        self._posted = False
        await self.budget.wait()
        if not (found := await self._app.store.run(self._head)):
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
        return posting, self._message_in(posting.slot, tx), doubts.of(tx, posting.slot)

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
            self._record(sent, posting.slot, posting.about, tx)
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

    def _moment(self, preview: Preview) -> float:
        if preview.draft:
            return self._next_draft
        return max(
            self._next_edit,
            self.budget.free_at(_PREVIEW_SHARE),
            self._platform.budget.free_at(_PREVIEW_SHARE),
        )

    async def _show(self, preview: Preview) -> None:
        now = self._app.clock.now()
        try:
            if preview.draft:
                self._next_draft = now + _DRAFT_SECONDS
                await self._show_draft(preview)
            else:
                self._next_edit = now + self.budget.interval * 1.5
                self.slot_in_flight = preview.slot
                async with self.writing:
                    await self._show_message(preview)
        except RetryAfter as error:
            if preview.draft:  # drafts have a limit of their own, which needn't hold up an answer
                self._next_draft = now + error.seconds
            else:
                self.budget.pause(error.seconds)
        except PlatformError as error:
            log.debug("A preview was not shown: %s", error)
        except Exception:
            log.exception("A preview failed")
        finally:
            self.slot_in_flight = ""

    async def _show_draft(self, preview: Preview) -> None:
        drafts, clock = self._platform.drafts, self._app.clock
        if self._platform.budget.sought or drafts.free_at() > clock.now():
            return
        drafts.spend()
        with suppress(TimeoutError):
            async with clock.deadline(clock.now() + _DRAFT_PATIENCE):
                await self._adapter.preview(preview.place, preview.draft, preview.render())

    async def _show_message(self, preview: Preview) -> None:
        if not (body := preview.render()):
            return
        self.budget.spend()
        self._platform.budget.spend()
        message = Outgoing(body=body, label=preview.label, reply_to=preview.reply_to, quiet=preview.quiet)
        store = self._app.store
        existing, key = await store.run(partial(self._aim, preview.slot))
        if existing:
            with suppress(Gone):
                await self._adapter.edit(preview.place, existing, message)
        elif key:
            try:
                sent = await self._adapter.send(preview.place, replace(message, key=key))
            except PlatformError as error:
                if not (isinstance(error, Unavailable) and error.uncertain):
                    await store.run(lambda tx: doubts.settle(tx, preview.slot))
                raise
            await store.run(partial(self._record, sent, preview.slot, preview.about))

    def _aim(self, slot: str, tx: Tx) -> tuple[str, str]:
        """The message that a preview edits, or else the key to send it under. Neither, if in doubt."""
        if (existing := self._message_in(slot, tx)) or doubts.of(tx, slot):
            return existing, ""
        doubts.note(tx, slot, doubt := Doubt(secrets.token_hex(10), tx.now))
        return "", doubt.key

    def _message_in(self, slot: str, tx: Tx) -> str:
        known = tx.messages.find(slot) if slot else None
        return known.message if known else ""

    def _record(self, message: str, slot: str, about: str, tx: Tx) -> None:
        doubts.settle(tx, slot)
        if slot or about:
            tx.messages.add(KnownMessage(self.chat, message, slot or None, about), replace=True)
