"""The gateway's time, which runs fast and goes on from one life to the next."""

import time
from pathlib import Path

SPEED = 10
"""How much faster than life the gateway's clock runs."""


class GatewayClock:
    """The test and the gateway each have one. They share a file, so that a step reaches a running life."""

    def __init__(self, epoch, file):
        self.epoch, self.file = epoch, Path(file)

    def steady(self):
        return self.epoch + (time.time() - self.epoch) * SPEED

    def wall(self):
        return self.steady() - self.behind()

    def behind(self):
        return int(self.file.read_text()) if self.file.exists() else 0

    def set_back(self, seconds):
        """From now on the wall clock is this far behind the true time, or ahead if that is negative."""
        (draft := self.file.with_suffix(".new")).write_text(str(seconds))
        draft.replace(self.file)
