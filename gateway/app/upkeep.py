"""Lets go of what is no longer needed, in memory and on disk."""

import asyncio
import itertools
import logging
from contextlib import suppress
from functools import partial

from adapters.markdown.parse import preload
from core.store.conversations import Conversation
from core.store.transaction import Tx
from core.support.errors import ToolError
from gateway.app.assembly import Assembly
from gateway.conversation.hooks import on_wipe
from gateway.features.files.uploads import Uploads

log = logging.getLogger(__name__)

_EVERY_SECONDS = 300
_HOUR = 3600
_DAY = 24 * _HOUR
_REDELIVERY_SECONDS = 7 * _DAY
_LATE_CHOICE_SECONDS = 30 * _DAY
"""For this long, a choice on a closed question's card is still told that the question is closed."""


async def run(app: Assembly) -> None:
    await asyncio.to_thread(preload)  # The first Markdown answer would otherwise wait for this import.
    with suppress(ToolError):  # It is tried again each day.
        await app.parts.feature(Uploads).sweep()
        await app.base.workspaces.tidy()
    for count in itertools.count(1):
        await app.base.clock.sleep(_EVERY_SECONDS)
        app.parts.engine.histories.release_idle()
        app.parts.outbox.release_idle()
        try:
            for number in (idle := await app.base.store.run(partial(_prune, app))):
                await app.base.store.run(partial(_expire, app, number))
            if idle or count % (_HOUR // _EVERY_SECONDS) == 0:  # A wipe may rewrite the whole search index.
                for wipe in app.parts.hooks[on_wipe]:
                    await wipe()
            if count % (_HOUR // _EVERY_SECONDS) == 1:  # This reads a whole table, so it is done hourly.
                await app.base.store.run(lambda tx: tx.choices.forget_useless(tx.now - _LATE_CHOICE_SECONDS))
            if count % (_DAY // _EVERY_SECONDS) == 0:
                await app.base.workspaces.tidy()
        except Exception:  # One failure must not end retention for good.
            log.exception("Old data could not be erased")


def _prune(app: Assembly, tx: Tx) -> list[int]:
    """Forgets old event keys and codes, and returns the conversations that may have expired.

    Each of those gets its own commit, which stays small.
    """
    tx.accepted.forget_before(tx.now - _REDELIVERY_SECONDS)
    tx.codes.forget_expired(tx.now)
    cutoff = _cutoff(app, tx)
    return [each.id for each in tx.conversations.idle_since(cutoff)] if cutoff else []


def _expire(app: Assembly, number: int, tx: Tx) -> None:
    conversation = tx.conversations.find(number)
    if conversation and not _in_use(app, tx, conversation, _cutoff(app, tx)):
        app.parts.engine.erase(tx, conversation)
        tx.scrub()


def _cutoff(app: Assembly, tx: Tx) -> float:
    days = app.base.settings.retention_days
    return tx.now - days * _DAY if days else 0


def _in_use(app: Assembly, tx: Tx, conversation: Conversation, since: float) -> bool:
    family = [conversation, *tx.conversations.descendants(conversation.id)]
    if any(each.turn or each.active_at >= since or tx.questions.open_in(each.id) for each in family):
        return True
    return any(job.state == "running" for job in app.parts.engine.jobs.seen_from(tx, conversation))
