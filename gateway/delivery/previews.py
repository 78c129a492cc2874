"""One chat's previews. They take only what answers leave of its rates, and one that fails is not retried."""

import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

from adapters.contract import Gone, Outgoing, PlatformError, RetryAfter, Unavailable
from core.store.database import Store
from core.store.traffic import UnconfirmedSend
from core.store.transaction import Tx
from core.support.clock import LONG_AGO, Clock, Moment
from gateway.delivery import unconfirmed
from gateway.delivery.pacing import Budget
from gateway.delivery.payload import Preview
from gateway.delivery.platforms import Platform
from gateway.support.places import chat_of

log = logging.getLogger(__name__)

_SHARE = 0.67
"""The rest of each rate is kept for answers and cards."""
_DRAFT_SECONDS = 0.4
_DRAFT_PATIENCE = 3


class Previews:
    def __init__(self, store: Store, clock: Clock, platform: Platform, budget: Budget) -> None:
        self.waiting: dict[str, Preview] = {}
        """The keys are slots, and the preview that has waited longest comes first."""
        self._store = store
        self._clock = clock
        self._platform = platform
        self._adapter = platform.adapter
        self._budget = budget
        self._drafts = Budget(self._adapter.capabilities.preview_rates, clock)
        self._next_draft = self._next_edit = LONG_AGO

    def moment(self, preview: Preview) -> Moment:
        if preview.draft:
            return max(self._next_draft, self._drafts.free_at())
        return max(self._next_edit, self._budget.free_at(_SHARE), self._platform.budget.free_at(_SHARE))

    async def show_draft(self, preview: Preview) -> None:
        drafts, clock = self._platform.drafts, self._clock
        self._next_draft = clock.now() + max(_DRAFT_SECONDS, self._drafts.interval * 1.1)
        if self._platform.budget.sought or drafts.free_at() > clock.now():
            return
        drafts.spend()
        self._drafts.spend()
        with self._forgiving(preview), suppress(TimeoutError):
            if not (body := preview.render()):
                self._next_draft = LONG_AGO  # A mere sign of life must not hold up the first words.
            async with clock.deadline(clock.now() + _DRAFT_PATIENCE):
                await self._adapter.preview(preview.place, preview.draft, body)

    async def show_message(self, preview: Preview) -> None:
        self._next_edit = self._clock.now() + self._budget.interval * 1.5
        with self._forgiving(preview):
            if not (body := preview.render()):
                return
            self._budget.spend()
            self._platform.budget.spend()
            message = Outgoing(
                body=body,
                label=preview.label,
                reply_to=preview.reply_to,
                quiet=preview.quiet,
                buttons=preview.buttons,
            )
            existing, key = await self._store.run(partial(_aim, preview.slot))
            if existing:
                with suppress(Gone):
                    await self._adapter.edit(preview.place, existing, message)
            elif key:
                await self._send(preview, replace(message, key=key))

    async def _send(self, preview: Preview, message: Outgoing) -> None:
        store, chat = self._store, chat_of(preview.place)
        try:
            sent = await self._adapter.send(preview.place, message)
        except PlatformError as error:
            if not (isinstance(error, Unavailable) and error.uncertain):
                await store.run(lambda tx: tx.unconfirmed_sends.remove(preview.slot))
            raise
        await store.run(lambda tx: unconfirmed.confirm(tx, chat, sent, preview.slot, preview.about))

    @contextmanager
    def _forgiving(self, preview: Preview) -> Iterator[None]:
        try:
            yield
        except RetryAfter as error:
            if preview.draft:  # Drafts have a limit of their own, which needn't hold up an answer.
                self._next_draft = self._clock.now() + error.seconds
            else:
                self._budget.pause(error.seconds)
        except PlatformError as error:
            log.debug("A preview was not shown: %s", error)
        except Exception:
            log.exception("A preview failed")


def _aim(slot: str, tx: Tx) -> tuple[str, str]:
    """Returns the message to edit, or else a key to send under; or neither, after an unconfirmed send."""
    if (existing := tx.messages.in_slot(slot)) or tx.unconfirmed_sends.find(slot):
        return existing, ""
    unconfirmed.note(tx, send := UnconfirmedSend(slot, secrets.token_hex(10), tx.now))
    return "", send.send_key
