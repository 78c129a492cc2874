"""Hardships that one person causes by asking for something costly."""

import asyncio
import shutil
import subprocess

from tests.bench import samples
from tests.chaos import outside
from tests.chaos.crowd import OWNER, USER
from tests.chaos.hardship import Hardship


class Picture(Hardship):
    async def __aenter__(self):
        self.variables["SIDEGATE_MODEL_VISION"] = "true"
        await asyncio.to_thread(samples.add_huge_picture, self.workspace(USER))
        return self

    async def strike(self):
        await self.crowd.write("look", self.crowd.fake.dm(USER))

    def felt(self, requests):
        return _results(requests, "The image wide.png")


class Skills(Hardship):
    async def __aenter__(self):
        samples.add_dense_skills(self.workspace(USER))
        return self

    async def strike(self):
        await self.crowd.write("load a skill", self.crowd.fake.dm(USER))

    def felt(self, requests):
        return _results(requests, "skills/chore-0")


class Sandboxed(Hardship):
    """This round has a sandbox, so its other commands and its outside agent run in one too."""

    @staticmethod
    def possible():
        trial = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"]
        return bool(shutil.which("bwrap")) and subprocess.run(trial, capture_output=True).returncode == 0

    async def __aenter__(self):
        self.variables |= {"SIDEGATE_SANDBOX": "true", "SIDEGATE_SANDBOX_PATHS": str(self.story.life.parent)}
        self.add("SIDEGATE_AGENTS", outside.SANDBOXED)
        self.story.sandboxed = True
        return self


class Greed(Sandboxed):
    async def __aenter__(self):
        self.variables |= samples.SMALL_LIMITS
        return await super().__aenter__()

    async def strike(self):
        await self.crowd.write("take memory", self.crowd.fake.dm(USER))
        await self.crowd.write("take processes", self.crowd.fake.dm(OWNER))

    async def end(self):
        """A kill mostly comes before the limit does, so the calm life gets these commands too."""
        await self.strike()
        return []

    def felt(self, requests):
        return _results(requests, "sandbox_memory_mb") + _results(requests, "sandbox_processes")


class _OnTelegram(Hardship):
    def __post_init__(self):
        (self.crowd,) = (each for each in self.crowds if each.fake.name == "telegram")


class HugeCard(_OnTelegram):
    """Telegram's options are buttons, and it keeps every press for a bot that is away."""

    async def strike(self):
        await self.crowd.write("ask at length")

    def felt(self, requests):
        questions = self.story.questions.values()
        return sum(bool(each.huge and each.given and each.heard) for each in questions)


class Forum(_OnTelegram):
    async def strike(self):
        fake = self.crowd.fake
        for number, deed in enumerate([*["long"] * 5, "say"]):
            await self.crowd.write(deed, fake.topic(fake.group(), f"Topic {number}"))

    def felt(self, requests):
        answered = (to for each in self.story.answers.values() if each.kind == "main" for to in each.to)
        return len({each for each in answered if each.deed == "long" and each.place.thread})


class Exports(Hardship):
    async def strike(self):
        place = self.chance.choice(list(self.crowd.places))
        for _ in range(10):
            await self.crowd.export(place)

    def felt(self, requests):
        return sum(bool(each.file and "conversation-" in each.file[0]) for each in self.crowd.fake.seen)


def _results(requests, words):
    results = (each for request in requests for each in request.messages if each["role"] == "tool")
    return len({each["tool_call_id"] for each in results if words in str(each["content"])})
