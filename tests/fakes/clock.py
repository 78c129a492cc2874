import asyncio
from dataclasses import dataclass

from core.support.clock import Clock


@dataclass(eq=False)
class _Alarm:
    moment: float
    callback: object
    cancelled: bool = False

    def cancel(self):
        self.cancelled = True

    def ring(self):
        if not self.cancelled:
            self.cancelled = True
            self.callback()


class ManualClock(Clock):
    """Stands still until a test moves it."""

    def __init__(self, now=1_800_000_000.0):
        self._now = now
        self._stepped = 0
        self._alarms = []
        self._armed = asyncio.Event()

    def now(self):
        return self._now

    def wall(self):
        return self._now + self._stepped

    def step(self, seconds):
        """Sets the wall clock forward or back, while no time passes."""
        self._stepped += seconds

    def call_at(self, moment, callback):
        alarm = _Alarm(moment, callback)
        if moment <= self._now:
            asyncio.get_running_loop().call_soon(alarm.ring)
        else:
            self._alarms.append(alarm)
            self._armed.set()
        return alarm

    def next_alarm(self):
        self._alarms = [alarm for alarm in self._alarms if not alarm.cancelled]
        return min((alarm.moment for alarm in self._alarms), default=None)

    async def armed(self, within):
        """Wait until something is waiting for a moment at most `within` seconds away."""
        while (moment := self.next_alarm()) is None or moment > self._now + within:
            self._armed.clear()
            await self._armed.wait()

    def advance(self, seconds):
        self._now += seconds
        for alarm in sorted(self._alarms, key=lambda alarm: alarm.moment):
            if alarm.moment <= self._now:
                alarm.ring()
