"""Lets go of what is no longer needed, in memory and on disk."""

from functools import partial

from core.store.transaction import Tx
from gateway.services import Services

_EVERY_SECONDS = 300
_DAY = 24 * 3600
_REDELIVERY_SECONDS = 7 * _DAY
_ERASED_AT_ONCE = 50


async def run(app: Services) -> None:
    while True:
        await app.clock.sleep(_EVERY_SECONDS)
        app.engine.histories.release_idle()
        app.outbox.release_idle()
        await app.store.run(partial(_prune, app))


def _prune(app: Services, tx: Tx) -> None:
    tx.accepted.forget_before(tx.now - _REDELIVERY_SECONDS)
    tx.codes.forget_expired(tx.now)
    if not app.settings.retention_days:
        return
    cutoff, erased = tx.now - app.settings.retention_days * _DAY, 0
    for conversation in tx.conversations.idle_since(cutoff):
        family = [conversation, *tx.conversations.descendants(conversation.id)]
        in_use = any(
            each.turn or each.active_at >= cutoff or tx.questions.open_in(each.id) for each in family
        )
        if not in_use and all(job.state != "running" for job in app.engine.jobs.seen_from(tx, conversation)):
            app.engine.erase(tx, conversation)
            tx.scrub()
            if (erased := erased + 1) == _ERASED_AT_ONCE:
                break
