"""Sends one chat's messages, one write at a time: outbox rows in a fair order, and then previews."""

import asyncio
import logging
import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

from adapters.contract import Outgoing, Place, PlatformError, Rejected, RetryAfter, Searching, Unavailable
from core.store.database import Store
from core.store.places import NOTHING
from core.store.traffic import OutboxRow, UnconfirmedSend
from core.store.transaction import Tx
from core.support.clock import LONG_AGO, Clock, Moment
from core.support.tasks import Tasks
from gateway import texts
from gateway.delivery import spool, unconfirmed
from gateway.delivery.fairness import FairQueue
from gateway.delivery.pacing import Budget
from gateway.delivery.payload import PAYLOAD, Payload
from gateway.delivery.platforms import Platform
from gateway.delivery.previews import Previews
from gateway.delivery.stalls import Stalls
from gateway.support.places import chat_of

log = logging.getLogger(__name__)

OnRefused = Callable[[Tx, OutboxRow, Payload, PlatformError], bool]
"""Hears of a message that its place will never take, and returns whether it goes on to another place."""

_Write = tuple[OutboxRow, str, UnconfirmedSend | None]
"""These are a row, the message that its slot has already, and a send to that slot which was cut off."""

_FIRST_BACKOFF = 0.25
_LONGEST_BACKOFF = 3
_PATIENCE = 600
"""A file that fails for so long while the platform is up is given up, and so is a text that others pass."""
_UPLOAD_SECONDS = 30
_UPLOAD_BYTES_A_SECOND = 50_000
"""An upload that is slower is cut off. Each further try gets longer."""
_UPLOAD_WAIT = 15
"""A chat waits so long for an upload. Then its other messages pass, while the upload goes on."""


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
        self._stalls = Stalls()
        self._probe_in: Place | None = None
        self._probe_key = ""
        self._posted = False
        self._scrub_before = 0
        self._backoff = 0.0
        self._platform_down_at = LONG_AGO
        self._news = asyncio.Event()

    @property
    def busy(self) -> bool:
        return bool(self.task or self._stalls.uploads)

    def is_writing(self, row: OutboxRow) -> bool:
        return row.id == self.row_in_flight or row.id in self._stalls.uploads

    def wake(self, *, posted: bool) -> None:
        self._posted |= posted
        self._news.set()
        if not (self.task or self.closing):
            self.task = self._tasks.start(self._run())

    async def _run(self) -> None:
        clock, stalls = self._clock, self._stalls
        try:
            while not self.closing and (self._posted or self.previews.waiting or stalls.retry_at is not None):
                if not self._platform.reached.is_set():
                    await self._platform.reached.wait()
                    self._platform_down_at = clock.now()
                elif self._probe_in:
                    await self._probe(self._probe_in)
                elif self._posted or (stalls.retry_at is not None and stalls.retry_at <= clock.now()):
                    await self._deliver_next()
                elif self.previews.waiting:
                    await self._preview_next()
                elif stalls.retry_at is not None:
                    await clock.wait(self._news, stalls.retry_at)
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
        self._posted, self._stalls.retry_at = False, None
        await self.budget.wait()
        try:
            if not (found := await self._next()):
                return
            row, existing, earlier = found
            payload = PAYLOAD.validate_json(row.payload)
            self.queue.trying(row, self._clock.now())
            if payload.action != "remove" or existing or earlier:
                overall = self._platform.budget
                await (overall.wait() if payload.answer or payload.card else overall.wait_behind())
                overall.spend()
                self.budget.spend()
            async with self.writing:
                attempt = self._attempt(row, payload, existing, earlier)
                await (self._wait_briefly(row, self._tasks.start(attempt)) if _has_file(payload) else attempt)
        finally:
            self.slot_in_flight, self.row_in_flight = "", 0

    async def _wait_briefly(self, row: OutboxRow, upload: asyncio.Task[None]) -> None:
        """Waits a little for an upload, and then lets it go on in the background.

        It is marked first as perhaps sent, since a crash would put it in doubt too.
        """
        began, stalls = self._clock.now(), self._stalls
        if stalls.at_fault_since(row) is None:
            with suppress(TimeoutError):
                async with self._clock.deadline(began + _UPLOAD_WAIT):
                    await asyncio.wait([upload])
        if not upload.done():
            await self._store.run(lambda tx: tx.outbox.change(row.id, maybe_sent=True))
        if upload.done():
            return

        def ended(_: object) -> None:
            del stalls.uploads[row.id]
            self.wake(posted=True)

        stalls.uploading(row, began)
        upload.add_done_callback(ended)
        self._posted = True

    async def _probe(self, place: Place) -> None:
        """Learns whether the chat takes messages, by one that is removed again."""
        self._probe_in = None
        rows = await self._store.read(lambda tx: tx.outbox.in_chat(self.chat))
        if sum(self._stalls.at_fault_since(row) is None for row in rows) < 2:
            return None  # Nothing waits behind it.
        for budget in (self.budget, self._platform.budget):
            await budget.wait()
            budget.spend()
        key = self._probe_key = self._probe_key or secrets.token_hex(10)

        def remove(sent: str, tx: Tx) -> None:
            unconfirmed.confirm(tx, self.chat, sent, f"probe:{key}", NOTHING)
            self._retract(tx, place, f"probe:{key}")

        async with self.writing:
            try:
                sent = await self._adapter.send(place, self._stand_in(key))
            except RetryAfter as error:
                return self.budget.pause(error.seconds)
            except Exception as error:  # The next real write meets the same trouble, and deals with it.
                return log.debug("%s takes no stand-in either: %r", self.chat, error)
            self._probe_key = ""
            self._stalls.arrived()
            await self._store.run(partial(remove, sent))

    def _stand_in(self, key: str) -> Outgoing:
        return Outgoing(body=self._adapter.split("…")[0], key=key, quiet=True)

    async def _next(self) -> _Write | None:
        """Takes the next row to write.

        A row that goes out of turn is marked first, so that a crash puts it in doubt and no other.
        """

        def in_turn(tx: Tx) -> _Write | Literal["out of turn"] | None:
            if not (row := self._choose(tx)):
                return None
            return self._take(tx, row) if row == tx.outbox.next_for(self.chat) else "out of turn"

        def out_of_turn(tx: Tx) -> _Write | None:
            if not (row := self._choose(tx)):
                return None
            tx.outbox.make_next(row)
            return self._take(tx, row)

        found = await self._store.read(in_turn)
        return await self._store.run(out_of_turn) if isinstance(found, str) else found

    def _choose(self, tx: Tx) -> OutboxRow | None:
        if not self._stalls.in_play:
            return self.queue.choose(tx.outbox.ready(self.chat))
        self._stalls.keep_only(rows := tx.outbox.in_chat(self.chat))
        return self.queue.choose(self._stalls.ready(rows, self._clock.now()))

    def _take(self, tx: Tx, row: OutboxRow) -> _Write:
        self.slot_in_flight, self.row_in_flight = row.slot, row.id
        return row, tx.messages.in_slot(row.slot), tx.unconfirmed_sends.find(row.slot)

    async def _attempt(
        self, row: OutboxRow, payload: Payload, existing: str, earlier: UnconfirmedSend | None
    ) -> None:
        store, refused = self._store, partial(self._refused, row, payload, existing)
        began = self._clock.now()
        try:
            sent = await self._write(row, payload, existing, earlier)
        except RetryAfter as error:
            self.budget.pause(error.seconds)
            self._posted = True
        except Unavailable as error:
            if self._hopeless(row, payload):
                return await store.run(partial(refused, Rejected(error)))
            self._back_off(row, payload, began, error)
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
            if payload.message:
                self._stalls.arrived()
            await store.run(partial(self._delivered, row, payload, sent))

    def _back_off(self, row: OutboxRow, payload: Payload, began: Moment, error: Unavailable) -> None:
        if not self._backoff:
            log.warning("Can't deliver to %s, and will keep trying: %s", self.chat, error)
        self._backoff = min(_LONGEST_BACKOFF, self._backoff * 2 or _FIRST_BACKOFF)
        self._posted = True
        if self._platform.problem:
            self._stalls.clear()
        elif self._stalls.failed(row, began, self._clock.now()):
            return
        elif self._stalls.take_probe(self._clock.now()):
            self._probe_in = payload.place
        self.budget.pause(self._backoff)

    def _hopeless(self, row: OutboxRow, payload: Payload) -> bool:
        now = self._clock.now()
        if self._platform.problem:
            self._platform_down_at = now
        if (since := self._stalls.at_fault_since(row)) is None:
            since = self.queue.first_tried(row, now) if _has_file(payload) else now
        return now - max(since, self._platform_down_at) > _PATIENCE

    async def _write(
        self, row: OutboxRow, payload: Payload, existing: str, earlier: UnconfirmedSend | None
    ) -> str:
        """Sends, edits or deletes as the row says, and returns the message's id if it is a new one."""
        place, message = payload.place, payload.message
        if payload.action == "close_thread":
            await self._adapter.close_thread(place)
        elif earlier and not existing and self._findable(earlier.since):
            return await self._take_over(place, earlier.send_key, message)
        elif not existing and (found := await self._search(row, payload, earlier)):
            return await self._replace(place, found, message)
        elif message is None:
            if existing:
                await self._adapter.delete(place, existing)
        elif existing:
            await self._adapter.edit(place, existing, replace(message, or_anew=bool(payload.recipient)))
        else:
            if earlier or (row.maybe_sent and not self._findable(payload.posted_at)):
                mark = texts.plain(payload.language, "label.repeat")
                message = replace(message, label=" · ".join(filter(None, (mark, message.label))))
            if earlier and isinstance(self._adapter, Searching) and not _has_file(payload):
                # Only one key is stored for a slot, so every copy must be found by that.
                return await self._take_over(place, earlier.send_key, message)
            async with spool.file_of(self._spool, payload) as file:
                if file:
                    return await self._upload(row, place, replace(message, file=file), file)
                return await self._adapter.send(place, message)
        return ""

    async def _upload(self, row: OutboxRow, place: Place, message: Outgoing, file: Path) -> str:
        seconds = _UPLOAD_SECONDS * (1 + self._stalls.failures(row)) + _size(file) / _UPLOAD_BYTES_A_SECOND
        try:
            async with self._clock.deadline(self._clock.now() + seconds):
                return await self._adapter.send(place, message)
        except TimeoutError:
            raise Unavailable("the upload took too long", uncertain=True) from None

    def _findable(self, sent_at: float) -> bool:
        """Whether sending under the same key again gives the message that was sent then."""
        can = self._adapter.capabilities
        return can.idempotent and 0 <= self._clock.wall() - sent_at < can.idempotent_seconds

    async def _search(self, row: OutboxRow, payload: Payload, earlier: UnconfirmedSend | None) -> str:
        """Looks for a cut-off send whose key the platform may have forgotten, lest its buttons stay."""
        message, key = payload.message, earlier.send_key if earlier else ""
        if not key and row.maybe_sent and message and message.buttons:
            key = "" if self._findable(payload.posted_at) else message.key
        if key and isinstance(self._adapter, Searching):
            return await self._adapter.find(payload.place, key)
        return ""

    async def _take_over(self, place: Place, key: str, message: Outgoing | None) -> str:
        """Replace or remove whatever went out under the key."""
        found = await self._adapter.send(place, replace(message, key=key) if message else self._stand_in(key))
        self.budget.spend()
        self._platform.budget.spend()
        return await self._replace(place, found, message)

    async def _replace(self, place: Place, found: str, message: Outgoing | None) -> str:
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
        self._stalls.done(row)
        self._backoff = 0
        tx.unconfirmed_sends.remove(row.slot)
        self._posted |= bool(tx.outbox.next_for(self.chat))
        if payload.scrub:
            self._scrub_before = max(self._scrub_before, row.id)
        if row.id <= self._scrub_before:  # An erasure's last message may have passed what it erased.
            tx.scrub()


def _has_file(payload: Payload) -> bool:
    return bool(payload.file or payload.document)


def _size(file: Path) -> int:
    """Returns a file's size, or 0 if it is missing, which is for the adapter to refuse."""
    try:
        return file.stat().st_size
    except OSError:
        return 0
