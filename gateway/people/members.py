"""Asks the platforms who is in a place, for work that can't wait for an answer inside its transaction.

Such work runs once to learn what it must know, and again with the answers. No answer outlives the work that
it was asked for, so leaving a chat takes effect at once.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from adapters.contract import Adapter, Place, PlatformError, RetryAfter, Unavailable
from core.store.database import Store
from core.store.transaction import Tx
from core.support.clock import Clock
from gateway.people.access import split_account

_PATIENCE_SECONDS = 10
_RETRY_SECONDS = 10
_AT_ONCE = 5


@dataclass(eq=False)
class Memberships:
    """What the platforms have said, for one piece of work."""

    answers: dict[tuple[Place, str], bool] = field(default_factory=dict)
    unasked: set[tuple[Place, str]] = field(default_factory=set)
    failures: list[PlatformError] = field(default_factory=list)

    def has(self, place: Place, account: str) -> bool:
        """Whether the account is in the place. What is not known counts as no, and is noted for asking."""
        if (place, account) not in self.answers:
            self.unasked.add((place, account))
        return self.answers.get((place, account), False)

    def retry_if_unsure(self) -> None:
        """Raises what makes deferred work run again, if a platform may be able to answer later."""
        for error in self.failures:
            if isinstance(error, RetryAfter | Unavailable):
                raise error if isinstance(error, RetryAfter) else RetryAfter(_RETRY_SECONDS)


@dataclass(frozen=True)
class Members:
    store: Store
    clock: Clock
    adapter_of: Callable[[str], Adapter]

    async def needed_by(self, look: Callable[[Tx, Memberships], object]) -> Memberships:
        """Returns the answers to all that `look` asks. It must change nothing."""
        known = Memberships()
        while True:
            await self.store.run(lambda tx: look(tx, known))
            if not known.unasked:
                return known
            await self._ask(known)

    async def _ask(self, known: Memberships) -> None:
        room, deadline = asyncio.Semaphore(_AT_ONCE), self.clock.now() + _PATIENCE_SECONDS

        async def ask(place: Place, account: str) -> None:
            known.answers[place, account] = False
            try:
                async with self.clock.deadline(deadline), room:
                    adapter = self.adapter_of(place.platform)
                    known.answers[place, account] = await adapter.is_member(place, split_account(account)[1])
            except TimeoutError:
                known.failures.append(Unavailable(f"{place.platform} did not answer"))
            except PlatformError as error:
                known.failures.append(error)

        await asyncio.gather(*(ask(*each) for each in known.unasked))
        known.unasked.clear()
