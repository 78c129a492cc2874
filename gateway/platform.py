"""One adapter with its state: the gateway as that adapter sees it."""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from adapters.contract import (
    Adapter,
    Forbidden,
    Inbound,
    MenuCommand,
    Misconfigured,
    Outgoing,
    Place,
    PlatformError,
    Pressed,
    Rate,
    Said,
    ThreadDeleted,
    Unavailable,
)
from core.store.transaction import Tx
from gateway import places, texts
from gateway.access import account_of
from gateway.commands.parse import parse
from gateway.delivery.pacing import Budget
from gateway.services import Services

log = logging.getLogger(__name__)

_RESTART_SECONDS = 5
_STALL_SECONDS = 2
_DRAFT_RATE = Rate(10, 1)
"""For all chats together. No platform publishes such a rate. Drafts past it are dropped."""


class Platform:
    def __init__(
        self,
        app: Services,
        adapter: Adapter,
        commands: Sequence[MenuCommand],
        route: Callable[[Inbound, Tx], None],
    ) -> None:
        self.adapter = adapter
        self.commands = commands
        self.budget = Budget(adapter.capabilities.overall_rates, app.clock)
        self.drafts = Budget([_DRAFT_RATE], app.clock)
        self.reached = asyncio.Event()
        """The adapter is running, and has connected since it was started."""
        self.problem = "not connected yet"
        self.start_link = ""
        self.accepted = 0
        self._app = app
        self._route = route
        self._admission = asyncio.Lock()
        self._warned: set[Place] = set()

    async def run(self) -> None:
        """Returns when the adapter has no more to give. Raises `Misconfigured`."""
        while True:
            try:
                return await self.adapter.run(self)
            except Misconfigured as error:
                self.reached.clear()
                self.problem = str(error)
                raise
            except Exception as error:
                log.exception("%s failed, and will be started again", self.adapter.name)
                self.reached.clear()
                self.problem = f"failed with {type(error).__name__}"
                await self._app.clock.sleep(_RESTART_SECONDS)

    async def accept(self, events: Sequence[Inbound]) -> None:
        app = self._app
        async with self._admission:
            for event in events:
                replies = isinstance(event, Said) and account_of(event) in app.access.admitted and event.quote
                if replies and replies.ours:
                    await app.outbox.recorded(event.place, replies.message)
            stored = [app.store.run(partial(self._route, event)) for event in events]
        watch = app.tasks.start(self._warn_if_stalled(events))
        try:
            outcomes = await asyncio.gather(*stored, return_exceptions=True)
        finally:
            watch.cancel()
        self._warned.clear()
        self.accepted += len(events)
        for outcome in outcomes:
            if isinstance(outcome, Exception):  # it would fail again, and hold up all that follows it
                log.error("An event from %s was set aside", self.adapter.name, exc_info=outcome)

    def connected(self, start_link: str = "") -> None:
        if self.problem:
            log.info("%s is connected", self.adapter.name)
        self.problem, self.start_link = "", start_link
        self.reached.set()

    def disconnected(self, cause: str) -> None:
        if cause != self.problem:
            log.warning("%s is not connected, and is still being tried: %s", self.adapter.name, cause)
        self.problem = cause

    async def last_seen(self) -> Mapping[Place, str]:
        known = await self._app.store.run(lambda tx: tx.places.on(self.adapter.name))
        return {places.place_of(each): each.last_message for each in known}

    async def recall(self, name: str) -> str | None:
        return await self._app.store.run(lambda tx: tx.facts.get(f"adapter:{self.adapter.name}:{name}"))

    async def remember(self, name: str, value: str) -> None:
        await self._app.store.run(lambda tx: tx.facts.set(f"adapter:{self.adapter.name}:{name}", value))

    async def settled(self) -> None:
        def quiet(tx: Tx) -> bool | None:
            blocked = partial(self._app.engine.questions.blocked, tx)
            busy = (
                tx.outbox.count()
                or tx.errands.due(tx.now)
                or not all(map(blocked, tx.conversations.at_work()))
            )
            return None if busy else True

        await self._app.store.until("*", quiet)

    async def toast(self, press: Pressed, text: str) -> None:
        with suppress(PlatformError):  # the press has had its effect, and the card shows it
            await self.adapter.toast(press, text)

    async def _warn_if_stalled(self, events: Sequence[Inbound]) -> None:
        """The one message that is sent without being stored, since it says that nothing can be."""
        app = self._app
        await app.clock.sleep(_STALL_SECONDS)
        while not app.store.problem:
            await app.clock.sleep(_STALL_SECONDS)
        for event in events:
            if isinstance(event, ThreadDeleted) or event.place in self._warned:
                continue
            words = event.text if isinstance(event, Said) else ""
            for_us = not isinstance(event, Said) or event.addressed or parse(words)
            if for_us and account_of(event) in app.access.admitted:
                self._warned.add(event.place)
                language = app.settings.language
                chosen = (texts.language_of(words) or "en") if language == "auto" else language
                text = texts.text(chosen, "notice.stalled", cause=app.store.problem)
                with suppress(PlatformError):
                    await self.adapter.send(event.place, Outgoing(body=self.adapter.split(text)[0]))


def adapter_for(app: Services, platform: str) -> Adapter:
    if platform not in app.platforms:
        raise Forbidden(f"{platform} is not set up")
    if not app.platforms[platform].reached.is_set():
        raise Unavailable(f"{platform} is not connected yet")
    return app.platforms[platform].adapter


async def private_place(app: Services, account: str) -> Place:
    platform, _, user = account.partition(":")
    return await adapter_for(app, platform).open_dm(user)
