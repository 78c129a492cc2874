"""Counts what each person does in a sliding window. Kept in memory: a restart forgives."""

from collections import OrderedDict, deque

_REMEMBERED = 10_000


class Throttle:
    def __init__(self, times: int, seconds: float) -> None:
        self._times = times
        self._seconds = seconds
        self._moments: OrderedDict[str, deque[float]] = OrderedDict()

    def allows(self, who: str, now: float) -> bool:
        """Counts this time, if it is allowed."""
        moments = self._moments.setdefault(who, deque(maxlen=self._times))
        self._moments.move_to_end(who)
        if len(self._moments) > _REMEMBERED:
            self._moments.popitem(last=False)
        if len(moments) == self._times and now - moments[0] < self._seconds:
            return False
        moments.append(now)
        return True
