"""Shows how far long work has come."""

import sys
from time import monotonic


class Progress:
    """A terminal gets one redrawn line, and a log gets a line every few seconds. Quick work shows none."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._redraws = sys.stderr.isatty()
        self._pause = 0.2 if self._redraws else 5
        self._shown_at = monotonic()

    def __call__(self, done: int, total: int) -> None:
        if monotonic() - self._shown_at >= self._pause:
            self._shown_at = monotonic()
            line = f"{self._label}: {min(done / max(total, 1), 1):.0%}"
            print(line, end="\x1b[K\r" if self._redraws else "\n", file=sys.stderr, flush=True)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._redraws:
            print("\x1b[K", end="", file=sys.stderr, flush=True)
