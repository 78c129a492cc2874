"""The gateway as one adapter sees it. Each event comes in through `accept`."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from adapters.contract import (
    Act,
    Adapter,
    Inbound,
    MenuCommand,
    Misconfigured,
    Outgoing,
    Place,
    PlatformError,
    Pressed,
    Said,
    ThreadDeleted,
)
from core.engine.questions import Questions
from core.store.database import NotEnoughDiskSpace, Store
from core.store.transaction import Tx
from core.support.clock import Clock
from core.support.tasks import Tasks
from gateway import texts
from gateway.chat.parse import parse
from gateway.delivery.outbox import Outbox
from gateway.delivery.platforms import Platform
from gateway.inbound.router import Router
from gateway.people.access import Access, account_of
from gateway.settings import Settings
from gateway.support import places

log = logging.getLogger(__name__)

_RESTART_SECONDS = 5
_STALL_SECONDS = 2


@dataclass(eq=False)
class AdapterHost:
    commands: Sequence[MenuCommand]
    _platform: Platform
    _router: Router
    _store: Store
    _clock: Clock
    _tasks: Tasks
    _access: Access
    _outbox: Outbox
    _questions: Questions
    _settings: Settings
    _admission: asyncio.Lock = field(default_factory=asyncio.Lock)
    _warned: set[Place] = field(default_factory=set)

    @property
    def _adapter(self) -> Adapter:
        return self._platform.adapter

    async def run(self) -> None:
        """Runs the adapter until it has no more to give, and restarts it after a failure.

        Raises `Misconfigured`.
        """
        while True:
            try:
                return await self._adapter.run(self)
            except Misconfigured as error:
                self._platform.reached.clear()
                self._platform.problem = str(error)
                raise
            except Exception as error:
                log.exception("%s failed, and will be started again", self._adapter.name)
                self._platform.reached.clear()
                self._platform.problem = f"failed with {type(error).__name__}"
                await self._clock.sleep(_RESTART_SECONDS)

    async def accept(self, events: Sequence[Inbound]) -> None:
        confirming = self._confirm_roles(events)
        async with self._admission:
            for each in confirming:
                await each
            for event in events:
                replies = (
                    isinstance(event, Said) and account_of(event) in self._access.admitted and event.quote
                )
                if replies and replies.ours:
                    await self._outbox.recorded(event.place, replies.message)
                elif isinstance(event, Pressed) and not event.button:
                    await self._outbox.recorded(event.place, event.message)
            stored = [
                self._store.run(partial(self._router.accept, self._adapter.capabilities, event))
                for event in events
            ]
        watch = self._tasks.start(self._warn_if_stalled(events))
        try:
            outcomes = await asyncio.gather(*stored, return_exceptions=True)
        finally:
            watch.cancel()
        self._warned.clear()
        self._platform.accepted += len(events)
        for event, outcome in zip(events, outcomes, strict=True):
            if isinstance(outcome, NotEnoughDiskSpace) and not isinstance(event, ThreadDeleted):
                with suppress(NotEnoughDiskSpace):
                    await self._store.run(partial(self._tell_no_room, event))
            elif isinstance(outcome, Exception):  # It would fail again, and hold up all that follows it.
                log.error("An event from %s was set aside", self._adapter.name, exc_info=outcome)

    def connected(self, start_link: str = "") -> None:
        if self._platform.problem:
            log.info("%s is connected", self._adapter.name)
        self._platform.problem, self._platform.start_link = "", start_link
        self._platform.reached.set()

    def disconnected(self, cause: str) -> None:
        if cause != self._platform.problem:
            log.warning("%s is not connected, and is still being tried: %s", self._adapter.name, cause)
        self._platform.problem = cause

    async def allows(self, user: str, *, with_code: bool = False) -> bool:
        def allowed(tx: Tx) -> bool:
            account = self._access.account(tx, f"{self._adapter.name}:{user}")
            return bool(self._access.role(account)) or (with_code and tx.codes.any_open(tx.now))

        return await self._store.run(allowed)

    async def last_seen(self) -> Mapping[Place, str]:
        known = await self._store.run(lambda tx: tx.places.on(self._adapter.name))
        return {places.place_of(each): each.last_message for each in known}

    async def recall(self, name: str) -> str | None:
        return await self._store.run(lambda tx: tx.adapter_state.get(self._adapter.name, name))

    async def remember(self, name: str, value: str) -> None:
        await self._store.run(lambda tx: tx.adapter_state.set(self._adapter.name, name, value))

    async def settled(self) -> None:
        def quiet(tx: Tx) -> bool | None:
            blocked = partial(self._questions.blocked, tx)
            busy = (
                tx.outbox.count()
                or tx.deferred.due(tx.now)
                or not all(map(blocked, tx.conversations.at_work()))
            )
            return None if busy else True

        await self._store.until("*", quiet)

    def _confirm_roles(self, events: Sequence[Inbound]) -> list[asyncio.Task[bool]]:
        """Confirms all the senders' roles at once, so that one person's wait doesn't add to another's."""
        if not self._access.goes_by_roles:
            return []
        acts = (each for each in events if not isinstance(each, ThreadDeleted))
        senders = {(account_of(act), "" if act.place.private else act.sender.server) for act in acts}
        return [asyncio.create_task(self._access.confirm(*each)) for each in senders]

    def _tell_no_room(self, act: Act, tx: Tx) -> None:
        if request := self._router.requests.of(tx, act):
            request.post(request.text("refusal.no_room"), personal=True)

    async def _warn_if_stalled(self, events: Sequence[Inbound]) -> None:
        """Tells the senders if the store is stalled.

        This one message is sent without being stored, since it says that nothing can be.
        """
        await self._clock.sleep(_STALL_SECONDS)
        while not self._store.problem:
            await self._clock.sleep(_STALL_SECONDS)
        for event in events:
            if isinstance(event, ThreadDeleted) or event.place in self._warned:
                continue
            words = event.text if isinstance(event, Said) else ""
            for_us = not isinstance(event, Said) or event.addressed or parse(words)
            if for_us and account_of(event) in self._access.admitted:
                self._warned.add(event.place)
                language = self._settings.language
                chosen = (texts.language_of(words) or "en") if language == "auto" else language
                text = texts.text(chosen, "notice.stalled", cause=self._store.problem)
                with suppress(PlatformError):
                    await self._adapter.send(event.place, Outgoing(body=self._adapter.split(text)[0]))
