"""A hardship of real work in the sandbox: commands, jobs, uploads, commits, tasks, Restore and `/close`.

An owner and a user each have a bench with the built-in agent, and one with an outside agent.
"""

import asyncio
from itertools import product

from tests.agents.outside import entry
from tests.chaos.benches import Bench
from tests.chaos.costly import Sandboxed
from tests.chaos.crowd import OWNER, USER


class Workshop(Sandboxed):
    has_work = True
    _is_over = False

    async def __aenter__(self):
        await super().__aenter__()
        telegram = self.crowds[0].fake  # It keeps every message and press for a bot that is away.
        self._benches = [
            Bench(telegram, telegram.group(number), person, agent, self.story, self.folder / f"shop{number}")
            for number, (person, agent) in enumerate(product((OWNER, USER), ("", "builder")), 3)
        ]
        shops = {each.shop.name: {"path": str(each.shop), "allow": ["users"]} for each in self._benches}
        self.add("SIDEGATE_WORKSPACES", shops)
        self.add("SIDEGATE_AGENTS", {"builder": entry(always_ask=False, allow=["users"])})
        self._work = []
        return self

    async def __aexit__(self, *_):
        for each in self._work:
            each.cancel()
        await asyncio.gather(*self._work, return_exceptions=True)

    def begin(self):
        self._work = [asyncio.create_task(each.work()) for each in self._benches]

    async def strike(self):
        for deed in ("job", "bash"):
            await self.crowd.write(deed, self.crowd.fake.dm(USER))

    async def end(self):
        self._is_over = True
        return []

    def owed(self):
        waiting = (bench for bench, work in zip(self._benches, self._work, strict=False) if not work.done())
        return [
            f"stuck: {each} waits for {each.awaited}"
            for each in waiting
            if self._is_over or not each.is_parked
        ]

    def broken(self):
        for bench, work in zip(self._benches, self._work, strict=False):
            if work.done() and (error := work.exception()):
                yield f"{bench}: {error!r}"
            yield from (f"{bench}: {each}" for each in bench.broken())

    def felt(self, requests):
        return sum(each.done() and not each.exception() for each in self._work)
