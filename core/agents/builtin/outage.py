"""Decides how long a turn waits for models that are limited or down, and when each is tried again."""

import random
from collections import Counter
from dataclasses import dataclass, field

from core.model.types import ModelError
from core.support.clock import NEVER, Clock, Moment

_PATIENCE = 15 * 60
"""A turn waits this many seconds for one reply."""
_BEFORE_FALLBACK = 20
"""A wait that the server names is kept if it ends this soon, since a fallback model has nothing cached."""
_PAUSES = (5, 10, 20, 40, 60)


@dataclass
class Outage:
    clock: Clock
    failed: dict[str, tuple[Moment, ModelError]] = field(default_factory=dict)
    """These models are passed over. Each has the earliest moment for another try, and its last error."""
    _since: Moment | None = None
    _failures: Counter[str] = field(default_factory=Counter)

    def note(self, error: ModelError) -> None:
        name, now = error.model.name, self.clock.now()
        self._since = now if self._since is None else self._since
        pause = _PAUSES[min(self._failures[name], len(_PAUSES) - 1)]
        self._failures[name] += 1
        # Jitter keeps conversations that failed together from returning together.
        seconds = error.wait + random.uniform(0, 1) if error.wait else pause * random.uniform(0.8, 1)
        self.failed[name] = (now + seconds if error.passing else NEVER), error

    def end(self) -> None:
        """Forgets the failures once a reply has come, so that the next has the whole patience again."""
        self._since = None
        self._failures.clear()

    def worth_waiting(self, names: list[str], limit: Moment, *, briefly: bool) -> ModelError | None:
        """Returns the error of the first of these failed models to be due, if that is soon enough."""
        assert self._since is not None
        due, error = min((self.failed[name] for name in names), key=lambda each: each[0])
        patience = _BEFORE_FALLBACK if briefly else _PATIENCE
        return error if due < min(limit, self._since + patience) else None

    async def wait(self, error: ModelError) -> None:
        due, _ = self.failed.pop(error.model.name)
        await self.clock.sleep(max(0, due - self.clock.now()))
