"""A round: a fresh gateway and fakes, some lives that each end in a kill, and a calm one to catch up in."""

import math
import random
import re
import signal
import time
from collections import Counter
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import partial

from tests.chaos import commands, costly, links, machine, outside
from tests.chaos.agent import Agent
from tests.chaos.backup import Backup
from tests.chaos.crowd import OWNER, USER, Crowd
from tests.chaos.pods import DeletedPods
from tests.chaos.promises import Promises
from tests.chaos.story import Story
from tests.chaos.workshop import Workshop
from tests.fakes.discord import FakeDiscord
from tests.fakes.model import FakeModel
from tests.fakes.slack import FakeSlack
from tests.fakes.telegram import FakeTelegram
from tests.fakes.web import FakeWeb
from tests.hosts import end_commands
from tests.process import environment

BOUNDARIES = {
    "before accepting": 3,
    "after accepting": 3,
    "before a commit": 25,
    "after a commit": 25,
    "before a send": 5,
    "after a send": 5,
    "before an edit": 1,
    "after an edit": 1,
    "before opening a thread": 1,
    "after opening a thread": 1,
    "before a model request": 4,
    "during a model request": 4,
    "after a model request": 4,
    "before a tool": 2,
    "during a tool": 1,
    "after a tool": 2,
}
"""Where the launcher can kill, each with the most crossings that a life may last."""
AT_RANDOM, SIGTERM = "at random", "SIGTERM"
ENDINGS = [
    *BOUNDARIES,
    *["before a commit", "after a commit", "after a send", AT_RANDOM] * 2,
    AT_RANDOM,
    SIGTERM,
]
HARDSHIPS = {
    "disk": machine.FullDisk,  # This is first, since its mount would hide what the others prepare.
    "clock": machine.ClockStep,
    "backup": Backup,
    "picture": costly.Picture,
    "skills": costly.Skills,
    "greed": costly.Greed,
    "card": costly.HugeCard,
    "forum": costly.Forum,
    "exports": costly.Exports,
    "links": links.CutLinks,
    "workshop": Workshop,
    "pods": DeletedPods,
}

_AT_WORK = {"during an operation": 60, "after an operation": 60, "after a commit": 250, "during a tool": 6}
"""A life in which only a hardship is at work ends at one of these, unless it ends in Restore or `/close`."""
_LIVES_AT_WORK = 60
_STRIKES = 2
"""A hardship strikes in this many of its round's lives."""
_SETTINGS = {"sandbox": "false", "model_timeout": 8, "max_messages_per_minute": 10_000, "language": "en"}
_PATIENCE = 30
_BUSY = """SELECT 'outbox', payload FROM outbox UNION ALL SELECT 'held', event FROM held
    UNION ALL SELECT 'turn', turn FROM conversations WHERE turn IS NOT NULL
    UNION ALL SELECT 'questions', items FROM questions WHERE state = 'open'
    UNION ALL SELECT 'jobs', description FROM jobs WHERE state = 'running'
    UNION ALL SELECT 'work', kind FROM deferred_work WHERE kind IN ('open_side', 'dm_fallback')"""
_HELD_UNTIL = "SELECT max(due) FROM deferred_work WHERE attempts >= 10"


@dataclass
class Tally:
    endings: Counter = field(default_factory=Counter)
    outcomes: Counter = field(default_factory=Counter)
    hardships: Counter = field(default_factory=Counter)
    """The rounds that had each."""
    felt: Counter = field(default_factory=Counter)
    broken: list[str] = field(default_factory=list)

    @property
    def kills(self):
        return self.endings.total() - self.endings[SIGTERM]


def hardship_of(seed, number):
    """The rounds go through all of them, and then again in another order."""
    deal, at = divmod(number, len(HARDSHIPS))
    return random.Random(f"{seed} hardships {deal}").sample(list(HARDSHIPS), len(HARDSHIPS))[at]


async def play(lives, folder, seed, number, tally, *, hardships):
    """Round `number` of a seed. Any two in a row hold every ending. Returns the promises that were broken."""
    endings = random.Random(f"{seed} {number // 2}").sample(ENDINGS, len(ENDINGS))
    chance, story = random.Random(f"{seed} round {number}"), Story(folder)
    async with (
        FakeModel(Agent(story, random.Random(chance.random()))) as model,
        FakeWeb() as web,
        FakeTelegram(private_topics=chance.random() < 0.5) as telegram,
        FakeDiscord() as discord,
        FakeSlack() as slack,
        AsyncExitStack() as stack,
    ):
        crowds = [Crowd(fake, story, chance) for fake in (telegram, discord, slack)]
        variables = environment(folder, model, web, telegram, discord, slack, **_SETTINGS | outside.SETTINGS)
        promises = Promises(story, model, [telegram, discord, slack], lives.accepted, folder)
        stack.callback(end_commands, folder / "data")
        met = {
            name: await stack.enter_async_context(kind(story, crowds, chance, folder, variables))
            for name, kind in HARDSHIPS.items()
            if name in hardships and kind.possible()
        }
        try:
            playing = Round(lives, crowds, promises, variables, chance, tally)
            await playing.play(endings[number % 2 :: 2], list(met.values()))
        finally:
            await lives.end(signal.SIGKILL)
        tally.outcomes += promises.outcomes()
        tally.hardships.update(met.keys())
        tally.felt.update({name: each.felt(model.requests) for name, each in met.items()})
        broken = [
            *playing.broken,
            *promises.broken(),
            *(one for each in met.values() for one in each.broken()),
        ]
        promises.write_down()
    tally.broken += [f"round {number}: {each}" for each in broken]
    return broken


class Round:
    def __init__(self, lives, crowds, promises, variables, chance, tally):
        self.broken, self._hardships = [], []
        self._lives, self._crowds, self._promises = lives, crowds, promises
        self._story, self._folder = promises.story, promises.folder
        self._chance, self._tally = chance, tally
        clock = [self._story.clock.epoch, str(self._story.clock.file)]
        self._life = {"env": variables, "log": str(self._folder / "log"), "clock": clock}

    async def play(self, endings, hardships):
        self._hardships = hardships
        await self._kill_at_work()
        # Discord and Slack can be asked what was missed only in places that the bot knows of.
        await self._calmly(self._skip_to_held_work, self._greet, self._set_repeating, self._choose_agent)
        await self._kill_among_commands()
        self._story.calm = False
        struck = [(each, self._chance.sample(range(len(endings)), _STRIKES)) for each in hardships]
        for number, ending in enumerate(endings):
            self._story.life.write_text(str(number + 2))
            await self._live(ending, [each for each, numbers in struck if number in numbers])
        for each in hardships:
            self.broken += await each.end()
        await self._calmly(self._skip_to_held_work, self._greet)
        if self._story.clock.behind() > 0:  # What was set for a time of day is owed once that has come.
            self._story.clock.set_back(0)
            await self._calmly(None)

    async def _live(self, ending, hardships):
        lives, chance = self._lives, self._chance
        for _ in range(chance.choice([0, 0, 1, 2])):  # while it is down
            await chance.choice(self._crowds).act()
        life = await lives.begin(
            **self._life, boundary=ending, skip=chance.randrange(BOUNDARIES.get(ending, 1))
        )
        if ending in BOUNDARIES or chance.random() < 0.8:
            await lives.until(lambda: life.connected or life.status is not None, 0.5)
        for each in hardships:
            await each.strike()
        for beat in range(40 if ending in BOUNDARIES else chance.randint(1, 6)):
            if life.status is not None:
                break
            crowd = chance.choice(self._crowds)
            crowd.mend()
            await (self._lure(crowd, ending) if beat % 2 else crowd.act())
            if chance.random() < 0.15:
                await crowd.write(chance.choice(["remind", "schedule"]))
            if chance.random() < 0.1:
                await outside.write(crowd.fake, self._story)
            await lives.over(chance.uniform(0, 0.05) * (1 + beat / 4))
        await lives.end(signal.SIGTERM if ending == SIGTERM and life.connected else signal.SIGKILL)
        for crowd in self._crowds:
            crowd.mend()
            if life.tripped == "after a send":
                await crowd.react()
        self._count(life, ending)

    def _count(self, life, ending):
        if life.status not in ((0, -signal.SIGKILL) if ending == SIGTERM else (-signal.SIGKILL,)):
            self.broken.append(f"the gateway ended by itself, with status {life.status}")
        self._tally.endings[life.tripped or (AT_RANDOM if life.status else SIGTERM)] += 1

    async def _kill_at_work(self):
        """Work of many steps would get nowhere in the usual short lives, so it has longer ones to itself.

        It is all on Telegram, and a life costs less without the other platforms.
        """
        lives, chance, env = self._lives, self._chance, self._life["env"]
        if not (working := [each for each in self._hardships if each.has_work]):
            return
        await self._calmly(None)
        self._story.life.write_text("-1")
        alone = {name: value for name, value in env.items() if not re.match("SIDEGATE_(DISCORD|SLACK)", name)}
        for each in working:
            each.begin()
        for _ in range(_LIVES_AT_WORK):
            if not self._owed_to_hardships():
                break
            await self._skip_to_held_work()
            boundary, most = chance.choice(list(_AT_WORK.items()))
            also = {"during Restore or /close": chance.randrange(8)}
            life = await lives.begin(
                **self._life | {"env": alone}, boundary=boundary, skip=chance.randrange(most), also=also
            )
            changed_at, owed = time.monotonic(), None
            while not await lives.over(0.1) and (now := self._owed_to_hardships()):
                changed_at, owed = changed_at if now == owed else time.monotonic(), now
                if time.monotonic() > changed_at + 2 * _PATIENCE:
                    self.broken += owed
                    self._hardships = []
            await lives.end(signal.SIGKILL)
            self._count(life, boundary)

    def _owed_to_hardships(self):
        return [one for each in self._hardships for one in each.owed()]

    async def _kill_among_commands(self):
        """Lives are short, so by chance alone few would end while a job and a command run."""
        lives, story = self._lives, self._story
        story.life.write_text("0")
        life = await lives.begin(**self._life)
        await lives.until(lambda: len(life.connected) == len(self._crowds), _PATIENCE)
        for crowd in self._crowds:
            for deed in ("job", "bash"):
                await crowd.write(
                    deed, crowd.fake.dm(USER if story.sandboxed and crowd.fake.name == "slack" else OWNER)
                )
        deadline = time.monotonic() + _PATIENCE
        while len(commands.begun(self._folder / "data")) < 2 * len(self._crowds):
            for crowd in self._crowds:
                await crowd.approve()
            if await lives.over(0.1) or time.monotonic() > deadline:
                self.broken.append("the commands that were to outlive a kill did not all begin")
                break
        await lives.end(signal.SIGKILL)
        self._tally.endings["among commands"] += 1

    async def _lure(self, crowd, ending):
        """Lead the gateway towards a boundary that it seldom crosses."""
        if "thread" in ending:
            await crowd.side(crowd.fake.group())
        elif ending == "during a tool" or "edit" in ending:
            if not await crowd.approve():
                await crowd.write("bash", crowd.fake.dm(OWNER))
        elif "tool" in ending:
            await crowd.write("edit")
        elif "send" in ending:
            slow, ask = partial(crowd.write, "slow"), partial(crowd.write, "ask and go on")
            await self._chance.choice([crowd.research, crowd.side, slow, ask])()
        else:
            await crowd.act()

    async def _calmly(self, *steps):
        """A life with no new fault, in which all must be settled after each step."""
        self._story.calm = True
        self._story.life.write_text(commands.CALM)
        life = await self._lives.begin(**self._life)
        await self._lives.until(lambda: life.connected or life.status is not None, _PATIENCE)
        for step in steps:
            if step:
                await step()
            if not await self._settle(life):
                break
        await self._lives.end(signal.SIGTERM)
        if life.status:
            self.broken.append(f"an orderly stop ended with status {life.status}")

    async def _skip_to_held_work(self):
        """Deferred work that ten kills in a row cut off rests for an hour, and is owed after that."""
        clock, ((due,),) = self._story.clock, self._promises.stored(_HELD_UNTIL)
        if due:
            clock.set_back(min(clock.behind(), int(clock.steady() - due)))
            self._tally.outcomes["skips of the clock to resting work"] += 1

    async def _greet(self):
        await self._lives.until(lambda: len(self._lives.life.connected) == len(self._crowds), _PATIENCE)
        for crowd in self._crowds:
            for place in crowd.places:
                await crowd.write("say", place)

    async def _set_repeating(self):
        for crowd in self._crowds:
            await crowd.write("repeat", crowd.fake.dm(USER))

    async def _choose_agent(self):
        for crowd in self._crowds:
            await outside.begin(crowd.fake)
            await outside.write(crowd.fake, self._story)

    async def _settle(self, life):
        """Answers every open card, until nothing is owed and the gateway has nothing left to do."""
        pressed, times, deadline, fewest = {}, Counter(), time.monotonic() + _PATIENCE, math.inf
        while True:
            for crowd in self._crowds:
                crowd.mend()
            if len(life.connected) == len(self._crowds):
                for crowd in self._crowds:
                    for card in crowd.cards():
                        if time.monotonic() > pressed.get(card, 0):
                            # A press in a gap is lost on Discord, but more would only slow a busy gateway.
                            pressed[card], times[card] = time.monotonic() + 2 ** times[card], times[card] + 1
                            await crowd.answer_on(card, "red")
            if not (owed := self._busy() or self._owed_to_hardships() or list(self._promises.owed())):
                return True
            # On a busy machine a backlog can outlast the patience, so the wait goes on while it shrinks.
            if time.monotonic() > deadline and (left := len(list(self._promises.owed()))) < fewest:
                deadline, fewest = time.monotonic() + _PATIENCE, left
            if time.monotonic() > deadline or await self._lives.over(0.15):
                self.broken += [*self._busy(), *self._owed_to_hardships(), *self._promises.owed()] or owed
                return False

    def _busy(self):
        return [f"still in {table}: {what[:200]}" for table, what in self._promises.stored(_BUSY)]
