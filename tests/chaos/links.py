"""A hardship of distance: an owner works on another machine, whose link keeps being cut."""

import asyncio
import json

from tests.chaos.commands import CALM
from tests.chaos.crowd import OWNER
from tests.chaos.hardship import Hardship
from tests.hosts import end_commands
from tests.machines import stand_in


class CutLinks(Hardship):
    async def __aenter__(self):
        self._far, telegram = self.folder / "far", self.crowds[0].fake
        (path := self.folder / "data/workspaces/far").mkdir(parents=True, exist_ok=True)
        self.variables |= {
            "PATH": stand_in.install(self._far),
            "SIDEGATE_MACHINES": json.dumps({"big": stand_in.entry("big")}),
        }
        self.add("SIDEGATE_WORKSPACES", {"far": {"path": str(path.resolve()), "machine": "big"}})
        await telegram.say(
            OWNER, telegram.dm(OWNER), "/workspace far"
        )  # Telegram keeps it for the first life.
        self._cutting = asyncio.create_task(self._keep_cutting())
        return self

    async def __aexit__(self, *_):
        self._cutting.cancel()
        for state in self._far.glob("big/.local/state/sidegate-host/*"):
            end_commands(state)

    async def strike(self):
        with (self._far / "cut").open("a") as cuts:
            cuts.write("x")

    async def end(self):
        used = list((self.folder / "data/workspaces/far").glob("*.tally"))
        return [] if used else ["no command ran on the other machine"]

    def felt(self, requests):
        return felt.stat().st_size if (felt := self._far / "felt").exists() else 0

    async def _keep_cutting(self):
        """Lives are short, so the cuts begin while the first commands run."""
        while True:
            await asyncio.sleep(self.chance.uniform(0.3, 2))
            if list(self.folder.glob("data/workspaces/far/*.tally")) and self.story.life.read_text() != CALM:
                await self.strike()
