"""One process between a fake platform and a fake model of its own, watched from outside.

Questions are numbered, and the model repeats the number. So a turn's moments can be read off the two
servers, which share this process's clock, whatever the program in between does.
"""

import asyncio
import os
import re
import signal
import tempfile
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter

from tests.bench.contenders import LAUNCHERS, OWNER, PEERS
from tests.fakes.discord import FakeDiscord
from tests.fakes.model import Asked, FakeModel
from tests.fakes.telegram import FakeTelegram

_QUESTION = re.compile(rb"Question (\d+) please")
_ANSWER = re.compile(r"Answer (\d+) is complete")
_LASTING = ("sendMessage", "editMessageText", "send", "edit")
"""The calls whose text stays on the screen. Searching uploads too would stall the fakes."""
_PATIENCE = 90


@dataclass(eq=False)
class Turn:
    number: int
    steps: list = field(default_factory=list)
    """What the model has yet to say before its answer."""
    preface: str = ""
    """The answer begins with this."""
    said_at: float = field(default_factory=perf_counter)
    requests: list[Asked] = field(default_factory=list)
    shown_at: float | None = None
    copies: int = 0
    """New messages that held its answer."""
    shown: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def answer(self):
        return f"{self.preface}Answer {self.number} is complete"

    @property
    def request(self):
        return self.requests[0] if self.requests else None

    @property
    def added(self):
        """Seconds from the message to the model's request, plus from its last byte to the final text."""
        return self.request.at - self.said_at + self.shown_at - self.request.finished_at


class _Telegram(FakeTelegram):
    def api_setMessageReaction(self, **_):
        """The peers react to each message, and shouldn't be timed handling a refusal."""
        return True


class _LenientModel(FakeModel):
    def _problems(self, body):
        """The peers aren't held to the narrow dialect that Sidegate keeps to."""
        yield from ()


class Rig:
    def __init__(self, name, platform, model, home, users):
        self.name, self.platform, self.model, self.home, self.users = name, platform, model, home, users
        self.settings = {}
        """Variables for Sidegate's next start."""
        self.thinking = 0.1
        """Seconds that the model takes."""
        self.reply = lambda turn, request: turn.answer
        """What the model then says, in any form that a `FakeModel` script may give."""
        self.turns: list[Turn] = []
        self.process = None
        model.script, platform.after = self._think, self._watch

    async def start(self):
        """Returns the seconds from the start of the process to its answer to "hi"."""
        started = perf_counter()
        await self.launch()
        if self.platform.name == "discord":  # which keeps no messages for a bot that is away
            await self.watching(self.platform.until(lambda: self.platform.online))
        turn = await self.say("hi")
        await self.answered(turn)
        return turn.shown_at - started

    async def launch(self):
        command, variables = LAUNCHERS[self.name](self)
        with (self.home / "log").open("ab") as log:
            self.process = await asyncio.create_subprocess_exec(
                *command,
                env={"PATH": os.environ["PATH"], "HOME": str(self.home), "LANG": "C.UTF-8"} | variables,
                cwd=self.home,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    async def stop(self, how=signal.SIGTERM):
        """Returns the seconds until it had exited."""
        started = perf_counter()
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, how)
            await self.process.wait()
            self.process = None
        return perf_counter() - started

    async def say(self, text=None, person=OWNER, place=None, *, steps=(), preface=""):
        self.turns.append(turn := Turn(len(self.turns), list(steps), preface))
        text = text or f"Question {turn.number} please"
        place = place or self.platform.dm(person)
        await self.platform.say(person, place, text, mention=not place.private)
        return turn

    async def ask(self, person=OWNER, place=None, **script):
        turn = await self.say(None, person, place, **script)
        await self.answered(turn)
        return turn

    async def say_all(self, people):
        return [await self.say(person=person) for person in people]

    async def answered(self, *turns, within=_PATIENCE):
        async def all_shown():
            for turn in turns:
                await turn.shown.wait()

        await self.watching(all_shown(), within)

    async def watching(self, work, within=_PATIENCE):
        """Waits for `work`, unless the process dies first."""
        doing, dying = asyncio.create_task(work), asyncio.create_task(self.process.wait())
        done, pending = await asyncio.wait([doing, dying], timeout=within, return_when="FIRST_COMPLETED")
        for task in pending:
            task.cancel()
        if doing in done:
            return doing.result()
        log = (self.home / "log").read_text(errors="replace")[-3000:]
        if done:
            raise ChildProcessError(f"{self.name} exited. Its log ends:\n{log}")
        raise TimeoutError(f"{self.name} did not answer within {within} s. Its log ends:\n{log}")

    def workspace(self, person=OWNER):
        folder = self.home / "data/workspaces" / f"{self.platform.name}-{person}"
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def cpu(self):
        """Seconds so far: user and system, all threads."""
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def memory(self, field="VmRSS"):
        """Resident megabytes, or with `VmHWM` the most that there have been."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{field}:\s+(\d+)", status)[1]) / 1024

    async def _think(self, request):
        # Some peers put a message of their own last, so the question is the newest one anywhere.
        numbers = [int(number) for number in _QUESTION.findall(request.raw)]
        turn = self.turns[max(numbers, default=-1)]
        if turn.shown_at:  # then it is "hi", which has no number
            turn = self.turns[-1]
        turn.requests.append(request)
        await asyncio.sleep(self.thinking)
        return turn.steps.pop(0) if turn.steps else self.reply(turn, request)

    def _watch(self, call):
        if call.method not in _LASTING or call.status != 200:
            return
        for number in set(_ANSWER.findall(str(call.params))):
            turn = self.turns[int(number)]
            turn.shown_at = turn.shown_at or call.at
            turn.copies += call.method.startswith("send")
            turn.shown.set()


@asynccontextmanager
async def rigs(names, platform="Telegram", users=0):
    """A rig for each name, not yet started. It admits the owner, and as many other people as `users`."""
    async with AsyncExitStack() as stack:
        made = []
        for name in names:
            home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bench-", dir="/var/tmp")))
            fake = _Telegram(private_topics=True) if platform == "Telegram" else FakeDiscord()
            model = _LenientModel() if name in PEERS else FakeModel()
            servers = [await stack.enter_async_context(each) for each in (fake, model)]
            made.append(rig := Rig(name, *servers, home, range(1000, 1000 + users)))
            stack.push_async_callback(rig.stop, signal.SIGKILL)
        yield made
        for rig in made:
            if rig.name not in PEERS and (broken := rig.platform.violations + rig.model.violations):
                raise AssertionError(f"{rig.name} broke a server's rules: {broken[:5]}")
