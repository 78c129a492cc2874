"""Opens the thread of a side chat or a task."""

from dataclasses import dataclass, replace

from adapters.contract import Place, PlatformError, RetryAfter, Unavailable, Unsupported
from core.store.conversations import Input
from core.support.clock import Clock
from gateway import texts
from gateway.delivery.outbox import Outbox
from gateway.delivery.platforms import Platforms

_PATIENCE_SECONDS = 15
_TRIES = 3


@dataclass(frozen=True)
class ThreadOpener:
    clock: Clock
    outbox: Outbox
    platforms: Platforms

    async def open(
        self, place: Place, title: str, key: str, message: str, *, attempts: int
    ) -> Place | PlatformError:
        """Opens a thread and returns it, or why there is none.

        `attempts` counts the runs that a crash cut short.
        """
        adapter = self.platforms.connected(place.platform)
        if attempts and not adapter.capabilities.idempotent:  # Another try might make a second thread.
            return Unavailable("Sidegate was restarted meanwhile")
        try:
            return await self._insist(place, title, key, message)
        except TimeoutError:
            return Unavailable("timed out")
        except PlatformError as error:
            return error

    def link(self, label: str, thread: Place) -> texts.Markdown:
        return texts.link(label, self.platforms[thread.platform].adapter.link(thread))

    async def _insist(self, place: Place, title: str, key: str, message: str) -> Place:
        """Waits out a short throttle, and repeats a failed request where that can't make a second thread."""
        adapter, deadline = self.platforms.connected(place.platform), self.clock.now() + _PATIENCE_SECONDS

        async def attempt() -> Place:
            await self.outbox.spend(place)
            return await adapter.open_thread(place, title, key, message)

        async with self.clock.deadline(deadline):
            for _ in range(_TRIES - 1):
                try:
                    return await attempt()
                except RetryAfter as throttle:
                    if self.clock.now() + throttle.seconds >= deadline:
                        raise
                    await self.clock.sleep(throttle.seconds)
                except Unavailable:
                    if not adapter.capabilities.idempotent:
                        raise
            return await attempt()


def moved_to(conversation: int, given: Input) -> Input:
    """Readdresses an input to a thread's conversation, where the answer can't reply to what lies outside."""
    return replace(given, conversation=conversation, origin=replace(given.origin, message="", interaction=""))


def why_none(language: str, cause: PlatformError) -> str:
    if isinstance(cause, Unsupported):  # Nobody expects a thread in such a place.
        return ""
    key = "side.throttled" if isinstance(cause, RetryAfter) else "side.no_thread"
    return texts.text(language, key, cause=cause)
