"""Hardships of the machine: its clock is set back, or its disk fills."""

import asyncio
import contextlib
import shutil
from subprocess import CalledProcessError

from tests import small_disk
from tests.chaos.hardship import Hardship

_ROOMY_MB = 2000


class ClockStep(Hardship):
    """The step is far longer than the test's patience, so that whatever waits it out counts as lost."""

    steps = 0

    async def strike(self):
        self.story.clock.set_back(self.story.clock.behind() + 3600)
        self.steps += 1

    def felt(self, requests):
        return self.steps


class FullDisk(Hardship):
    """The data folder is a real tmpfs. It stays full for a while, whether or not the gateway lives."""

    mountable = False
    """Whoever has put the test in a mount namespace of its own sets this."""

    @classmethod
    def possible(cls):
        return cls.mountable

    async def __aenter__(self):
        self._disk = small_disk.SmallDisk(self.folder / "data").__enter__()
        self._disk.leave(_ROOMY_MB)
        self._mending = []
        self.story.disk_fills = True
        return self

    async def __aexit__(self, *_):
        await self.end()
        # The database would go with the mount, and a broken promise is traced in it.
        for file in self._disk.folder.glob("sidegate.db*"):
            shutil.copy(file, self.folder)
        self._disk.__exit__()

    async def strike(self):
        with contextlib.suppress(CalledProcessError):  # A busy gateway may outrun every try.
            self._disk.leave(0)
        await self.crowd.export(self.chance.choice(list(self.crowd.places)))
        self._mending.append(asyncio.create_task(self._make_room(self.chance.uniform(0.5, 2))))

    async def end(self):
        await asyncio.gather(*self._mending)
        return []

    def felt(self, requests):
        return (self.folder / "log").read_text().count("Nothing can be stored")

    async def _make_room(self, seconds):
        await asyncio.sleep(seconds)
        self._disk.leave(_ROOMY_MB)
