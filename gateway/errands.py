"""Stored work that falls due later, or that has to wait for a platform: it outlives a restart."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from functools import partial

from adapters.contract import RetryAfter, Unavailable
from core.store.traffic import Errand
from core.store.transaction import Tx
from gateway.services import Services

log = logging.getLogger(__name__)

Finish = Callable[[Tx], None]
Handler = Callable[[Services, Errand], Awaitable[Finish]]
"""Does what needs waiting for, and returns the rest, which is stored together with the errand's end."""

_QUICK_ATTEMPTS = 9
_RETRY_SECONDS = 1
_SLOW_RETRY_SECONDS = 3600
"""None is ever dropped: it may hold someone's message, and an upgrade may mend it."""


def at_once(work: Callable[[Services, Errand, Tx], None]) -> Handler:
    async def handler(app: Services, errand: Errand) -> Finish:
        return partial(work, app, errand)

    return handler


class Errands:
    def __init__(self, app: Services, handlers: Mapping[str, Handler]) -> None:
        self._app = app
        self._handlers = handlers
        self._running: set[tuple[str, str]] = set()
        self._changed = asyncio.Event()

    def schedule(self, tx: Tx, kind: str, subject: object, *, delay: float = 0, detail: str = "") -> None:
        """Takes the place of any errand of the same kind and subject."""
        errand = Errand(kind=kind, subject=str(subject), due=tx.now + delay, detail=detail)
        tx.errands.add(errand, replace=True)
        tx.after(self._changed.set)

    async def run(self) -> None:
        while True:
            await self._app.clock.wait(self._changed, await self._app.store.run(self._start_due))

    def _start_due(self, tx: Tx) -> float | None:
        for errand in tx.errands.due(tx.now):
            if (errand.kind, errand.subject) not in self._running:
                # Stored beforehand, so that one which crashes the process is held back like one that raises.
                again = tx.now + _SLOW_RETRY_SECONDS if errand.attempts >= _QUICK_ATTEMPTS else errand.due
                tx.errands.change(errand.id, attempts=errand.attempts + 1, due=again)
                tx.after(partial(self._start, errand))
        following = tx.errands.next_after(tx.now)
        return following.due if following else None

    def _start(self, errand: Errand) -> None:
        self._running.add((errand.kind, errand.subject))
        self._app.tasks.start(self._do(errand))

    async def _do(self, errand: Errand) -> None:
        store = self._app.store
        try:
            finish = await self._handlers[errand.kind](self._app, errand)
            await store.run(partial(self._finish, errand, finish))
        except (RetryAfter, Unavailable) as error:
            wait = error.seconds if isinstance(error, RetryAfter) else _RETRY_SECONDS
            await store.run(
                lambda tx: tx.errands.change(errand.id, due=tx.now + wait, attempts=errand.attempts)
            )
        except Exception:
            log.exception("An errand (%s) failed", errand.kind)
            if errand.attempts < _QUICK_ATTEMPTS:
                await store.run(lambda tx: tx.errands.change(errand.id, due=tx.now + _RETRY_SECONDS))
        finally:
            self._running.discard((errand.kind, errand.subject))
            self._changed.set()

    def _finish(self, errand: Errand, finish: Finish, tx: Tx) -> None:
        if tx.errands.find(errand.id):  # else it was cancelled or replaced meanwhile
            tx.errands.remove(errand.id)
            finish(tx)
