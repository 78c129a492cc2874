"""Keeps writes within a platform's rates."""

import asyncio
from collections import deque
from collections.abc import Sequence

from adapters.contract import Rate
from core.support.clock import LONG_AGO, Clock, Moment

_MARGIN = 1.05
"""The platform counts a write when it arrives, which is not quite when it was sent."""
_SHARE_BEHIND = 0.8
_LONGEST_YIELD_SECONDS = _MARGIN


class Budget:
    def __init__(self, rates: Sequence[Rate], clock: Clock) -> None:
        self._rates = rates
        self._clock = clock
        self._writes: deque[Moment] = deque(maxlen=max((rate.writes for rate in rates), default=0))
        self._paused_until = LONG_AGO
        self._line, self._line_behind = asyncio.Lock(), asyncio.Lock()

    @property
    def interval(self) -> float:
        """Writes that lie this many seconds apart could be kept up for ever."""
        return max((rate.seconds / rate.writes for rate in self._rates), default=0)

    @property
    def sought(self) -> bool:
        return self._line.locked() or self._line_behind.locked()

    def free_at(self, share: float = 1) -> Moment:
        """Returns when a write would next fit within this share of each rate."""
        moment = self._paused_until
        for rate in self._rates:
            if len(self._writes) >= (allowed := max(1, int(rate.writes * share))):
                moment = max(moment, self._writes[-allowed] + rate.seconds * _MARGIN)
        return moment

    async def wait(self) -> None:
        """Waits until a write fits the rates.

        Callers are served in order. Each must spend before its next `await`.
        """
        async with self._line:
            while (seconds := self.free_at() - self._clock.now()) > 0:
                await self._clock.sleep(seconds)

    async def wait_behind(self) -> None:
        """Works like `wait`, but leaves a part of the rates free, so a flood of notices delays no answer.

        It yields only once, so a flood of answers can't hold it back for ever.
        """
        async with self._line_behind:
            if (seconds := self.free_at(_SHARE_BEHIND) - self._clock.now()) > 0:
                await self._clock.sleep(min(seconds, _LONGEST_YIELD_SECONDS))
            await self.wait()

    def spend(self) -> None:
        self._writes.append(self._clock.now())

    def pause(self, seconds: float) -> None:
        self._paused_until = self._clock.now() + seconds
