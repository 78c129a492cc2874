"""A host that only records what an adapter tells it."""

import asyncio
import contextlib


class RecordingHost:
    def __init__(self, commands=()):
        self.commands = list(commands)
        self.events = []
        """In order, without those whose key was seen before."""
        self.offered = []
        """All that `accept` was called with, from the moment of the call."""
        self.memory = {}
        self.strangers = set()
        self.places = {}
        """What `last_seen` answers."""
        self.is_connected = False
        self.start_link = ""
        self.outages = []
        self.storing = asyncio.Event()
        """Clear it to make `accept` wait, like a slow disk."""
        self.storing.set()
        self._taken = 0
        self._changed = asyncio.Event()

    async def accept(self, events):
        self.offered += events
        self._notify()
        await self.storing.wait()
        keys = {event.key for event in self.events}
        for event in events:
            if event.key not in keys:
                keys.add(event.key)
                self.events.append(event)
        self._notify()

    def connected(self, start_link=""):
        self.is_connected, self.start_link = True, start_link
        self._notify()

    def disconnected(self, cause):
        self.is_connected = False
        self.outages.append(cause)
        self._notify()

    async def allows(self, user, *, with_code=False):
        return user not in self.strangers

    async def last_seen(self):
        return self.places

    async def recall(self, name):
        return self.memory.get(name)

    async def remember(self, name, value):
        self.memory[name] = value

    async def settled(self):
        pass

    async def until(self, check, timeout=60):
        """The first true result of `check`, which is tried again whenever the adapter reports anything."""
        async with asyncio.timeout(timeout):
            while not (result := check()):
                await self._changed.wait()
            return result

    async def next(self):
        """The oldest event that this method hasn't returned yet, once there is one."""
        await self.until(lambda: len(self.events) > self._taken)
        self._taken += 1
        return self.events[self._taken - 1]

    @contextlib.asynccontextmanager
    async def running(self, adapter, *, wait=True):
        """Run the adapter for the length of the block, which starts once it has connected."""
        self.is_connected = False
        task = asyncio.create_task(adapter.run(self))
        task.add_done_callback(lambda _: self._notify())
        try:
            if wait:
                await self.until(lambda: self.is_connected or task.done())
                if task.done():
                    task.result()
            yield adapter
        finally:
            task.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await task

    def _notify(self):
        self._changed.set()
        self._changed = asyncio.Event()
