"""Store, then send. A message is committed with the work that caused it, and removed once it has landed."""

import asyncio
import hashlib
import logging
import secrets
from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from adapters.contract import Menu, Outgoing, Place, PlatformError, Rejected
from core.store.database import Store
from core.store.places import NOTHING, About
from core.store.traffic import OutboxRow, UnconfirmedSend
from core.store.transaction import Tx
from core.support.clock import Clock
from core.support.secrets import Redactor
from core.support.tasks import Tasks
from gateway import texts
from gateway.delivery import overflow, spool, text_only, unconfirmed
from gateway.delivery.payload import PAYLOAD, Payload, Preview, Rows
from gateway.delivery.platforms import Platforms
from gateway.delivery.sender import ChatSender, OnRefused
from gateway.support.places import chat_of

log = logging.getLogger(__name__)

__all__ = ["Outbox", "Rows"]

_GRACE_SECONDS = 3
_RECORD_SECONDS = 0.5
_STUCK_SECONDS = 60


class Outbox:
    def __init__(
        self,
        store: Store,
        clock: Clock,
        platforms: Platforms,
        spool_dir: Path,
        redact: Redactor,
        refusal_handlers: Sequence[OnRefused],
    ) -> None:
        self._store, self._clock, self._platforms = store, clock, platforms
        self._spool, self._redact = spool_dir, redact
        self._tasks = Tasks()
        self._senders: dict[str, ChatSender] = {}
        self._refusal_handlers = refusal_handlers
        self._slow: set[str] = set()
        self._closing = False
        self._reporting = False

    def post(
        self,
        tx: Tx,
        envelope: Payload,
        markdown: str,
        *,
        slot: str = "",
        about: About = NOTHING,
        buttons: Rows = (),
        menu: Menu | None = None,
        file: Path | None = None,
        footer: str = "",
        limit: overflow.Limit = overflow.REPLY,
        verbatim: bool = False,
        **options: Any,
    ) -> None:
        """Send text of any length, or replace what was posted to the same `slot`. `options` are `Outgoing`'s.

        The first part is the one that replies, and the last has the buttons and any file. That file is
        alone in a folder of the spool, which goes with it. Past the limit, text comes as a file.
        A model's text is `verbatim`: no command in it is respelled for the platform.
        """
        place = envelope.place
        if not (platform := self._platforms.get(place.platform)):
            log.warning("A message to %s is dropped, because that platform is no longer set up", place.key)
            return
        text = self._redact(markdown)  # This comes before any cut, which may fall inside a secret.
        can = platform.adapter.capabilities
        text = text if verbatim else text_only.in_markdown(text, can.command_prefix)
        footer = text_only.in_markdown(footer, can.command_prefix)
        if buttons and not can.buttons:
            slot = slot or f"choices:{secrets.token_hex(10)}"
            listed = self.list_choices(tx, place, slot, buttons, envelope.language)
            footer, buttons = "\n\n".join(filter(None, (footer, listed))), ()
        parts, whole = overflow.split(platform.adapter, text, footer, limit, envelope)
        # An answer ends with its buttons. Those of a card stay on its text, which can be redrawn.
        closing = buttons if not whole and envelope.recipient else ()
        for index, part in enumerate(parts):
            message = Outgoing(body=part, key=secrets.token_hex(10), **options)
            if index:
                message = replace(message, reply_to="", mention=None)
            if index == len(parts) - 1:
                spooled = file.relative_to(self._spool) if file else None
                message = replace(message, buttons=() if closing else buttons, menu=menu, file=spooled)
                payload = replace(envelope, message=message, bulk=len(parts) > 1)
            else:
                payload = replace(envelope, message=message, bulk=True, document=None, ping=None)
            self.add(tx, payload, _part(slot, index), about)
        kept = {_part(slot, index) for index in range(len(parts))}
        if not whole:
            shared = {name: options[name] for name in ("label", "interaction", "personal") if name in options}
            caption = platform.adapter.split(footer)[0]
            message = Outgoing(body=caption, key=secrets.token_hex(10), buttons=closing, **shared)
            payload = replace(envelope, message=message, document=(limit.file_name, text), ping=None)
            kept.add(self._add_once(tx, payload, slot and f"{slot}/{_digest(text)}", about))
        if slot:
            self.retract_under(tx, place, f"{slot}/", kept)

    def list_choices(self, tx: Tx, place: Place, slot: str, buttons: Rows, language: str) -> str:
        """Returns the Markdown that stands in for the slot's buttons, if the platform has none."""
        if not (buttons and self._lacks_buttons(place)):
            return ""
        anew = not (self.shows(tx, place, slot) or tx.outbox.in_slot(chat_of(place), slot))
        return text_only.offer(tx, place, slot, buttons, language, anew=anew)

    def _lacks_buttons(self, place: Place) -> bool:
        platform = self._platforms.get(place.platform)
        return bool(platform and not platform.adapter.capabilities.buttons)

    def _add_once(self, tx: Tx, payload: Payload, slot: str, about: About) -> str:
        """Adds a file's message, unless its slot has one already, and returns that slot.

        A sent file can't be changed, so each text has a slot of its own.
        """
        row = tx.outbox.in_slot(chat_of(payload.place), slot) if slot else None
        if not (PAYLOAD.validate_json(row.payload).message if row else tx.messages.find(slot)):
            self.add(tx, payload, slot, about)
        return slot

    def add(self, tx: Tx, payload: Payload, slot: str = "", about: About = NOTHING) -> None:
        chat = chat_of(payload.place)
        if slot and (superseded := tx.outbox.in_slot(chat, slot)):
            tx.outbox.remove(superseded.id)
            earlier = PAYLOAD.validate_json(superseded.payload)
            if payload.message and earlier.ping:  # A card redrawn before it was sent is still a ping.
                payload = replace(payload, ping=earlier.ping)
            if earlier.message and (superseded.maybe_sent or self._in_flight(chat, slot)):
                unconfirmed.note(tx, UnconfirmedSend(slot, earlier.message.key, earlier.posted_at))
        payload = replace(payload, posted_at=tx.now, report=self._reporting)
        stored = PAYLOAD.dump_json(payload, exclude_defaults=True).decode()
        row = OutboxRow(
            chat=chat,
            slot=slot,
            about=about,
            payload=stored,
            thread=payload.place.thread,
            conversation=payload.conversation or _conversation(tx, about),
            # The end of a thread or of an erasure must not pass what its thread has waiting.
            bulk=payload.bulk or payload.scrub or payload.action == "close_thread",
        )
        tx.outbox.add(row)
        tx.after(partial(self._wake, payload.place))

    def shows(self, tx: Tx, place: Place, slot: str) -> bool:
        """Whether the slot has a message on the screen, or may have."""
        stored = tx.messages.find(slot) or tx.unconfirmed_sends.find(slot)
        return bool(stored) or self._in_flight(chat_of(place), slot)

    def retract(self, tx: Tx, place: Place, slot: str) -> bool:
        """Take the slot's message off the screen. Returns False if it has none, nor one on its way."""
        self.drop_preview(place, slot)
        if self._lacks_buttons(place):
            tx.choices.remove(slot)
        if not (self.shows(tx, place, slot) or tx.outbox.in_slot(chat_of(place), slot)):
            return False
        self.add(tx, Payload(place=place, action="remove"), slot)
        return True

    def move_unconfirmed_send(self, tx: Tx, place: Place, slot: str, heir: str) -> None:
        """Moves a slot's unconfirmed send to `heir`, whose message is then marked as a possible repeat.

        A cut-off send that can't be found again stays on the screen.
        """
        platform = self._platforms.get(place.platform)
        if platform and not (
            platform.adapter.capabilities.idempotent or self._in_flight(chat_of(place), slot)
        ):
            tx.unconfirmed_sends.change(slot, slot=heir)

    def retract_parts(self, tx: Tx, place: Place, slot: str) -> None:
        self.retract(tx, place, slot)
        self.retract_under(tx, place, f"{slot}/")

    def retract_under(self, tx: Tx, place: Place, prefix: str, kept: Container[str] = ()) -> None:
        for slot in tx.outbox.slots_under(prefix):
            if slot not in kept:
                self.retract(tx, place, slot)

    def drop(self, tx: Tx, about: About, chosen: Callable[[Payload], bool]) -> int:
        """Give up the chosen messages that still wait, and count them. A write under way is let be."""
        dropped = 0
        for row in tx.outbox.about(about):
            payload, sender = PAYLOAD.validate_json(row.payload), self._senders.get(row.chat)
            if payload.message and chosen(payload) and not (sender and sender.is_writing(row)):
                if row.slot:  # Its preview would otherwise stay, half written.
                    self.retract(tx, payload.place, row.slot)
                tx.outbox.remove(row.id)
                tx.after(partial(spool.release, self._spool, payload))
                dropped += 1
        return dropped

    def waiting(self, tx: Tx) -> list[Payload]:
        return [PAYLOAD.validate_json(row.payload) for row in tx.outbox.everything()]

    def preview(self, preview: Preview) -> None:
        if (sender := self._sender(preview.place)) and sender.previews.waiting.get(
            preview.slot
        ) is not preview:
            sender.previews.waiting[preview.slot] = preview
            sender.wake(posted=False)

    def drop_preview(self, place: Place, slot: str) -> None:
        if sender := self._senders.get(chat_of(place)):
            sender.previews.waiting.pop(slot, None)

    async def spend(self, place: Place) -> None:
        """Wait for room for a write that is not a message, but counts as one."""
        if sender := self._sender(place):
            await sender.budget.wait()
            sender.budget.spend()

    async def recorded(self, place: Place, message: str) -> None:
        """Waits for the chat's write in flight, since a reply can arrive before its message's id is stored.

        The whole platform's intake waits too: so only briefly, and not twice for one slow write.
        """
        chat = chat_of(place)
        if not ((sender := self._senders.get(chat)) and sender.writing.locked()):
            return self._slow.discard(chat)
        known = await self._store.run(lambda tx: tx.messages.about(chat, message))
        if known or chat in self._slow:
            return None
        try:
            async with self._clock.deadline(self._clock.now() + _RECORD_SECONDS), sender.writing:
                pass
        except TimeoutError:
            self._slow.add(chat)

    def recover(self, tx: Tx) -> None:
        """Wakes each chat's sender at the start, and after a crash marks its first row as perhaps sent.

        No other row can have been sent.
        """
        crashed = not tx.outbox.take_clean_stop()
        for row in tx.outbox.heads():
            if crashed:
                tx.outbox.change(row.id, maybe_sent=True)
            tx.after(partial(self._wake, PAYLOAD.validate_json(row.payload).place))

    async def close(self) -> None:
        """Lets the writes in flight finish, so that the next start need mark nothing as a repeat."""
        self._closing = True
        for sender in self._senders.values():
            sender.closing = True
            if sender.task and not sender.writing.locked():
                sender.task.cancel()
        try:
            async with asyncio.timeout(_GRACE_SECONDS):
                if busy := [sender.task for sender in self._senders.values() if sender.task]:
                    await asyncio.wait(busy)
                await self._store.run(lambda tx: tx.outbox.note_clean_stop(tx.now))
        except TimeoutError:
            log.warning(
                "Delivery did not end in time. A message may come again, marked, after the next start"
            )
        await self._tasks.close()

    def stuck(self) -> int:
        """Counts the chats that have had one message on its way for long."""
        since = self._clock.now() - _STUCK_SECONDS
        return sum(sender.queue.trying_since(since) < since for sender in self._senders.values())

    def release_idle(self) -> None:
        since = self._clock.now() - 120  # This is longer than any rate's window.
        self._senders = {
            chat: sender for chat, sender in self._senders.items() if sender.busy or sender.used_at > since
        }

    def _refused(self, tx: Tx, row: OutboxRow, payload: Payload, error: PlatformError) -> bool:
        self._reporting = True
        try:
            if isinstance(error, Rejected) and not (payload.recipient or payload.card or payload.ping):
                self._own_up(tx, payload, error)
            return any(handler(tx, row, payload, error) for handler in self._refusal_handlers)
        finally:
            self._reporting = False

    def _own_up(self, tx: Tx, payload: Payload, error: Rejected) -> None:
        """Tells the chat of a rejected message, such as a command's reply.

        Handlers tell of answers and cards.
        """
        if (lost := payload.message) and not (lost.quiet or payload.report):
            self.post(
                tx,
                Payload(place=payload.place, language=payload.language),
                texts.text(payload.language, "delivery.lost", cause=error),
                interaction=lost.interaction,
                personal=lost.personal,
            )

    def _in_flight(self, chat: str, slot: str) -> bool:
        return chat in self._senders and self._senders[chat].slot_in_flight == slot

    def _wake(self, place: Place) -> None:
        if sender := self._sender(place):
            sender.wake(posted=True)

    def _sender(self, place: Place) -> ChatSender | None:
        if self._closing or not (platform := self._platforms.get(place.platform)):
            return None
        if (chat := chat_of(place)) not in self._senders:
            self._senders[chat] = ChatSender(
                self._store,
                self._clock,
                self._tasks,
                self._spool,
                platform,
                place,
                self.retract,
                self._refused,
            )
        return self._senders[chat]


def _part(slot: str, index: int) -> str:
    return f"{slot}/{index}" if slot and index else slot


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _conversation(tx: Tx, about: About) -> int:
    if about.kind != "question":
        return about.id
    question = tx.questions.find(about.id)
    return question.conversation if question else 0
