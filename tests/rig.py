"""A whole gateway in the test's process: a real database and model client, a clock that stands still."""

import asyncio
import re
from contextlib import AsyncExitStack

from gateway.app import Gateway
from gateway.settings import Settings
from tests import database
from tests.fakes.clock import ManualClock
from tests.fakes.memory import Memory
from tests.fakes.model import FakeModel
from tests.fakes.platform import PEOPLE
from tests.fakes.web import FakeWeb
from tests.hosts import end_commands

OWNER, USER, OTHER, STRANGER = PEOPLE.values()


class Rig:
    """`chat` has drafts, like Telegram; `guild` has menus and idempotent sends, like Discord."""

    def __init__(self, folder):
        self.data = folder / "data"
        self.clock = ManualClock()
        self.model = FakeModel()
        self.web = FakeWeb()
        self.chat = Memory("chat", self.clock, drafts=True)
        self.guild = Memory("guild", self.clock, menus=True, idempotent=True)
        self.claims = []
        self.copies_database = True
        """Without this, the gateway makes its own at the first start."""
        self.gateway = None
        self._settings = {}
        self._running = None
        self._stack = AsyncExitStack()

    async def __aenter__(self):
        await self._stack.enter_async_context(self.model)
        await self._stack.enter_async_context(self.web)
        self._stack.push_async_callback(self.stop)
        return self

    async def __aexit__(self, failure, *_):
        try:
            await self._stack.aclose()
        finally:
            end_commands(self.data)
        if not failure:
            database.check_left_behind(self.data / "sidegate.db")

    async def start(self, **settings):
        """Also restarts. Settings add to those given before."""
        await self.stop()
        self._settings |= settings
        platforms = self.chat, self.guild
        defaults = {
            "data_dir": self.data,
            "model_url": self.model.url,
            "model": self.model.models[0],
            "model_key": self.model.key,
            "searxng_url": self.web.url,
            "timezone": "UTC",
            "owners": [each.account(OWNER) for each in platforms],
            "users": [each.account(person) for each in platforms for person in (USER, OTHER)],
        }
        self.data.mkdir(exist_ok=True)
        if self.copies_database:
            database.provide(self.data / "sidegate.db")
        self.gateway = Gateway(
            Settings(**defaults | self._settings),
            platforms,
            database=self.data / "sidegate.db",
            on_claim=lambda code, _: self.claims.append(code),
            clock=self.clock,
        )
        self._stop = asyncio.Event()
        self._running = asyncio.create_task(self.gateway.run(self._stop))
        self._running.add_done_callback(lambda _: [each.changed() for each in platforms])
        for each in platforms:
            await each.until(lambda each=each: each.host or self._running.done())
        if self._running.done():
            await self.stop()
        return self

    async def stop(self):
        if running := self._running:
            self._running = None
            self._stop.set()
            await running

    async def settle(self):
        """Until all is answered and sent, or waits for a person. Hangs if something waits for the clock."""
        async with asyncio.timeout(20):
            await self.chat.host.settled()

    async def pass_time(self, seconds):
        self.clock.advance(seconds)
        await self.settle()

    async def ask(self, text, person=OWNER, place=None, **options):
        """Say something to the bot, by default in private on `chat`. Returns the new messages anywhere."""
        place = place or self.chat.dm(person)
        platform = self.chat if place.platform == "chat" else self.guild
        before = len(platform.seen)
        await platform.say(person, place, text, **{"mention": True} | options)
        await self.settle()
        return [each for each in platform.seen[before:] if not each.deleted]

    async def reply(self, text, *arguments, **options):
        """As `ask`, for the last new message."""
        return (await self.ask(text, *arguments, **options))[-1]

    async def read(self, work):
        return await self.gateway.assembly.base.store.run(work)

    def workspace(self, person=OWNER, place=None):
        name = f"{place.platform}-chat-{place.chat}" if place else f"chat-{person}"
        (folder := self.data / "workspaces" / name).mkdir(parents=True, exist_ok=True)
        return folder

    def uploads(self, conversation="*"):
        """The files of that conversation, or of all, by name."""
        files = self.data.glob(f"uploads/sidegate/{conversation}/*")
        return {each.name: each.read_bytes() for each in files}


def script(**by_last_words):
    """Answers by the first keyword found in the last message, `_` standing for a space; else echoes."""

    def answer(request):
        for keyword, given in by_last_words.items():
            if keyword.replace("_", " ") in request.last:
                return given(request) if callable(given) else given
        return f"echo: {request.last}"

    return answer


def usable(request):
    """The tools that this turn may call: those that a note names, else all that are offered."""
    for message in reversed(request.messages):
        if message["role"] == "assistant" and not message.get("tool_calls"):
            break
        if note := re.search(r"only these tools work: (.*)\.\]$", str(message["content"])):
            return note[1].split(", ")
    return request.tools


class Gate:
    """A script's answer that waits until the test lets it go."""

    def __init__(self, answer="done"):
        self.reached = asyncio.Event()
        self._open = asyncio.Event()
        self._answer = answer

    def open(self):
        self._open.set()

    async def __call__(self, _):
        self.reached.set()
        await self._open.wait()
        return self._answer
