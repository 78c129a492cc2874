"""Counts what each person does in a sliding window. It is kept in memory, so a restart forgives."""

from collections import OrderedDict

_REMEMBERED = 10_000


class Throttle:
    def __init__(self, times: int, seconds: float) -> None:
        self.times = times
        self._seconds = seconds
        self._moments: OrderedDict[str, OrderedDict[object, float]] = OrderedDict()

    def allows(self, who: str, now: float, event: str = "") -> bool:
        """Counts this time, if it is allowed.

        A named `event` counts once however often it is asked about, as in a transaction that is run again.
        """
        moments = self._moments.setdefault(who, OrderedDict())
        self._moments.move_to_end(who)
        if len(self._moments) > _REMEMBERED:
            self._moments.popitem(last=False)
        if event in moments:
            return True
        while len(moments) >= self.times:
            if abs(now - next(iter(moments.values()))) < self._seconds:  # The clock may be set back.
                return False
            moments.popitem(last=False)
        moments[event or object()] = now
        return True
