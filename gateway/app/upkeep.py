"""Lets go of what is no longer needed, in memory and on disk."""

import logging
from functools import partial
from itertools import islice

from core.store.conversations import Conversation
from core.store.transaction import Tx
from gateway.app.assembly import Parts

log = logging.getLogger(__name__)

_EVERY_SECONDS = 300
_DAY = 24 * 3600
_REDELIVERY_SECONDS = 7 * _DAY
_ERASED_AT_ONCE = 50


async def run(parts: Parts) -> None:
    while True:
        await parts.clock.sleep(_EVERY_SECONDS)
        parts.engine.histories.release_idle()
        parts.outbox.release_idle()
        try:
            await parts.store.run(partial(_prune, parts))
        except Exception:  # One failure must not end retention for good.
            log.exception("Old data could not be erased")


def _prune(parts: Parts, tx: Tx) -> None:
    tx.accepted.forget_before(tx.now - _REDELIVERY_SECONDS)
    tx.codes.forget_expired(tx.now)
    if not parts.settings.retention_days:
        return
    cutoff = tx.now - parts.settings.retention_days * _DAY
    unused = (each for each in tx.conversations.idle_since(cutoff) if not _in_use(parts, tx, each, cutoff))
    for conversation in islice(unused, _ERASED_AT_ONCE):
        parts.engine.erase(tx, conversation)
        tx.scrub()


def _in_use(parts: Parts, tx: Tx, conversation: Conversation, since: float) -> bool:
    family = [conversation, *tx.conversations.descendants(conversation.id)]
    if any(each.turn or each.active_at >= since or tx.questions.open_in(each.id) for each in family):
        return True
    return any(job.state == "running" for job in parts.engine.jobs.seen_from(tx, conversation))
