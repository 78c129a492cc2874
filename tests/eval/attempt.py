"""Gives one task to a fresh gateway, as a person in a private chat would, and judges the outcome."""

import asyncio
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from core.web.search import Hit
from tests.eval.checks import Outcome
from tests.eval.scratch import OWNER, SetClock, model_requests, reading, scratch_gateway
from tests.fakes.memory import Memory

LIMITS = {"max_steps": 8, "goal_rounds": 1, "daily_tokens_overall": 100_000}
"""No task needs more than half as much, and a model that goes in circles costs money."""
_JOB_SECONDS = 5


@dataclass
class Result:
    fault: str | None
    """Why the task failed. None if it passed."""
    steps: int
    tokens: int
    seconds: float
    answer: str
    transcript: str


async def attempt(task, settings, web, *, model=None, timeout=300):
    """`settings` are those of `model_settings`, `web` is a `FakeWeb`, `model` names one of `models`."""
    clock = SetClock()
    chat = Memory("chat", clock)
    settings = {**LIMITS, "temp_timeout": timeout, **settings, **task.settings}
    with tempfile.TemporaryDirectory(prefix="sidegate-eval-") as folder, model_requests() as requests:
        workspace = Path(folder, "workspaces", f"chat-{OWNER}")
        _fill(workspace, task.files)
        async with scratch_gateway(Path(folder), chat, web, clock, **settings) as gateway:
            _publish(web, task.pages)
            person = _Person(chat, gateway, task.choice)
            if model:
                await person.say(f"/model {model}")
            began = time.monotonic()
            try:
                async with asyncio.timeout(timeout):
                    outcome = await person.work_through(text.replace("{web}", web.url) for text in task.say)
                outcome.files = _contents(workspace)
                fault = next(filter(None, (check(outcome) for check in task.checks)), None)
            except TimeoutError:
                outcome, fault = Outcome(), f"not done within {timeout:g} s"
                await person.say("/stop")
            seconds = time.monotonic() - began
            tokens = await reading(gateway, "sidegate_tokens_today")
            return Result(fault, len(requests), tokens, seconds, outcome.answer, await person.export())


class _Person:
    def __init__(self, chat, gateway, choice):
        self._chat = chat
        self._gateway = gateway
        self._choice = choice
        self._place = chat.dm(OWNER)
        self._questions = []

    async def work_through(self, texts):
        for text in texts:
            before = len(self._chat.seen)
            await self.say(text)
        await self._wait_for_jobs()
        shown = [each for each in self._chat.seen[before:] if not each.deleted]
        return Outcome(
            answer=shown[-1].text if shown else "",
            sent=dict(each.file for each in shown if each.file),
            questions=self._questions,
            jobs=(await self.say("/jobs")).text,
        )

    async def say(self, text):
        """Returns the bot's last message, once it has nothing left to do."""
        await self._chat.say(OWNER, self._place, text)
        await self._settle()
        return self._chat.seen[-1]

    async def export(self):
        await self._chat.say(OWNER, self._place, "/export")
        await self._chat.host.settled()
        document = self._chat.seen[-1].file
        return document[1].decode() if document else ""

    async def _settle(self):
        """Every approval is denied, so no command leaves the sandbox."""
        await self._chat.host.settled()
        while card := next((each for each in self._chat.seen if {"Skip", "Deny"} & set(each.buttons)), None):
            if "Deny" in card.buttons:
                await self._chat.press(OWNER, card, "Deny")
            elif self._choice:
                self._questions.append(card.text)
                await self._chat.say(OWNER, self._place, self._choice, reply_to=card)
            else:
                await self._chat.press(OWNER, card, "Skip")
            await self._chat.host.settled()

    async def _wait_for_jobs(self):
        """A job's end wakes the agent, which may have more to say."""
        deadline = time.monotonic() + _JOB_SECONDS
        while await reading(self._gateway, "sidegate_jobs_running") and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
        await self._settle()


def _fill(workspace, files):
    workspace.mkdir(parents=True)
    for name, text in files.items():
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).write_text(text, "utf-8")


def _contents(workspace):
    return {
        str(path.relative_to(workspace)): path.read_text("utf-8", "replace")
        for path in workspace.rglob("*")
        if path.is_file() and not path.is_symlink()
    }


def _publish(web, pages):
    """Every search finds all of the task's pages."""
    web.results, web.pages = [], {}
    for page in pages:
        html = f"<html><title>{page.title}</title><body><p>{page.snippet} {page.rest}</p></body></html>"
        url = web.page(page.path, ("text/html; charset=utf-8", html.encode()))
        web.results.append(Hit(page.title, url, page.snippet))
