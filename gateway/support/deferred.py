"""Stored work that falls due later, or that is too slow for a transaction. It outlives a restart."""

import inspect
import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property, partial
from types import UnionType
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter

from adapters.contract import RetryAfter, Unavailable
from core.store.database import Store
from core.store.traffic import DeferredWork
from core.store.transaction import Tx
from core.support.clock import STEP_NOTICED_SECONDS
from core.support.tasks import Tasks

log = logging.getLogger(__name__)

D = TypeVar("D")

Finish = Callable[[Tx], None] | None
"""An async handler returns the rest of its work, which is stored together with that work's end."""

_TOPIC = "deferred work"
_QUICK_ATTEMPTS = 9
_RETRY_SECONDS = 1
SLOW_RETRY_SECONDS = 3600
"""Failing work is never dropped: it may hold someone's message, and an upgrade may mend it."""


class WorkKind(Generic[D]):
    """The name is stored, and so is the detail, as JSON. Both must keep their meaning."""

    def __init__(self, name: str, detail: type[D] | UnionType, *, timed: bool = False) -> None:
        self.name = name
        self.timed = timed
        """Timed work waits for a moment of its own. All other work runs as soon as it can."""
        self._detail = detail

    @cached_property
    def codec(self) -> TypeAdapter[D]:
        return TypeAdapter(self._detail)

    def schedule(
        self, tx: Tx, subject: object, detail: D, *, delay: float = 0, conversation: int | None = None
    ) -> None:
        """Stores work for later, in place of any of this kind on the same subject."""
        stored = self.codec.dump_json(detail).decode()
        work = DeferredWork(kind=self.name, subject=str(subject), due=tx.now + delay, detail=stored)
        tx.deferred.add(replace(work, conversation=conversation), replace=True)
        tx.signal(_TOPIC)

    def cancel(self, tx: Tx, subject: object) -> None:
        tx.deferred.cancel(self.name, str(subject))

    def restart(self, tx: Tx, subject: object) -> None:
        """Drop the outcome of a run that is under way, and run the work again."""
        if work := tx.deferred.of(self.name, str(subject)):
            tx.deferred.add(replace(work, id=0), replace=True)

    def pending(self, tx: Tx) -> list[D]:
        return [self.codec.validate_json(each.detail) for each in tx.deferred.of_kind(self.name)]


class DeferredRunner:
    """A handler is either `def(tx, detail)`, or `async def(detail, earlier_attempts) -> Finish`."""

    def __init__(
        self, store: Store, tasks: Tasks, handlers: Iterable[tuple[WorkKind[Any], Callable[..., Any]]]
    ) -> None:
        self.handlers = {kind.name: (kind, handler) for kind, handler in handlers}
        self._store = store
        self._tasks = tasks
        self._running: set[tuple[str, str]] = set()
        self._clock_offset = store.clock.offset(store.clock.wall())

    async def run(self) -> None:
        await self._store.run(self._catch_up)
        await self._store.repeat(_TOPIC, self._start_due)

    def _catch_up(self, tx: Tx) -> None:
        """Brings forward work that is due too far ahead.

        The wall clock may have been set back while nothing ran to follow it.
        """
        for kind, _ in self.handlers.values():
            for work in () if kind.timed else tx.deferred.of_kind(kind.name):
                latest = tx.now + (SLOW_RETRY_SECONDS if work.attempts > _QUICK_ATTEMPTS else _RETRY_SECONDS)
                if work.due > latest:
                    tx.deferred.change(work.id, due=latest)

    def _start_due(self, tx: Tx) -> float | None:
        self._follow_clock(tx)
        for work in tx.deferred.due(tx.now):
            if (work.kind, work.subject) not in self._running:
                # The attempt is stored first, so that work which crashes the process is held back too.
                again = tx.now + SLOW_RETRY_SECONDS if work.attempts >= _QUICK_ATTEMPTS else work.due
                tx.deferred.change(work.id, attempts=work.attempts + 1, due=again)
                tx.after(partial(self._start, work))
        following = tx.deferred.next_after(tx.now)
        return following.due if following else None

    def _follow_clock(self, tx: Tx) -> None:
        """Moves the work that was about to run if the wall clock was set back, so that it still is."""
        offset = self._store.clock.offset(tx.now)
        if (step := offset - self._clock_offset) < -1:
            before = tx.now - step
            tx.deferred.move(before - STEP_NOTICED_SECONDS, before + STEP_NOTICED_SECONDS, step)
        tx.after(partial(setattr, self, "_clock_offset", offset))

    def _start(self, work: DeferredWork) -> None:
        self._running.add((work.kind, work.subject))
        self._tasks.start(self._do(work))

    async def _do(self, work: DeferredWork) -> None:
        store = self._store
        try:
            kind, handler = self.handlers[work.kind]
            detail = kind.codec.validate_json(work.detail)
            is_async = inspect.iscoroutinefunction(handler)
            finish = await handler(detail, work.attempts) if is_async else lambda tx: handler(tx, detail)
            await store.run(partial(_finish, work, finish))
        except (RetryAfter, Unavailable) as error:
            wait = error.seconds if isinstance(error, RetryAfter) else _RETRY_SECONDS
            await store.run(lambda tx: tx.deferred.change(work.id, due=tx.now + wait, attempts=work.attempts))
        except Exception:
            log.exception("Deferred work (%s) failed", work.kind)
            if work.attempts < _QUICK_ATTEMPTS:
                await store.run(lambda tx: tx.deferred.change(work.id, due=tx.now + _RETRY_SECONDS))
        finally:
            self._running.discard((work.kind, work.subject))
            store.wake(_TOPIC)


def _finish(work: DeferredWork, finish: Finish, tx: Tx) -> None:
    if tx.deferred.find(work.id):  # Otherwise it was cancelled or replaced meanwhile.
        tx.deferred.remove(work.id)
        if finish:
            finish(tx)
