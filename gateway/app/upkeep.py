"""Lets go of what is no longer needed, in memory and on disk."""

import logging
from functools import partial
from itertools import islice

from core.store.conversations import Conversation
from core.store.transaction import Tx
from gateway.services import Services

log = logging.getLogger(__name__)

_EVERY_SECONDS = 300
_DAY = 24 * 3600
_REDELIVERY_SECONDS = 7 * _DAY
_ERASED_AT_ONCE = 50


async def run(app: Services) -> None:
    while True:
        await app.clock.sleep(_EVERY_SECONDS)
        app.engine.histories.release_idle()
        app.outbox.release_idle()
        try:
            await app.store.run(partial(_prune, app))
        except Exception:  # one failure must not end retention for good
            log.exception("Old data could not be erased")


def _prune(app: Services, tx: Tx) -> None:
    tx.accepted.forget_before(tx.now - _REDELIVERY_SECONDS)
    tx.codes.forget_expired(tx.now)
    if not app.settings.retention_days:
        return
    cutoff = tx.now - app.settings.retention_days * _DAY
    unused = (each for each in tx.conversations.idle_since(cutoff) if not _in_use(app, tx, each, cutoff))
    for conversation in islice(unused, _ERASED_AT_ONCE):
        app.engine.erase(tx, conversation)
        tx.scrub()


def _in_use(app: Services, tx: Tx, conversation: Conversation, since: float) -> bool:
    family = [conversation, *tx.conversations.descendants(conversation.id)]
    if any(each.turn or each.active_at >= since or tx.questions.open_in(each.id) for each in family):
        return True
    return any(job.state == "running" for job in app.engine.jobs.seen_from(tx, conversation))
