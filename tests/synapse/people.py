"""People who use matrix-js-sdk, each in a Node process of their own."""

import asyncio
import itertools
import json
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from subprocess import PIPE

from tests.synapse.server import PASSWORD, TOOLS


@dataclass
class Message:
    """A message as the person's client shows it, with its edits applied."""

    id: str
    room: str
    sender: str
    thread: str
    content: dict
    trusted: bool
    """It was encrypted, and the client shows no warning beside it."""

    @property
    def text(self):
        return self.content.get("body", "")


class Person:
    """An async context manager."""

    def __init__(self, synapse, name):
        self._synapse, self._name = synapse, name
        self.messages = {}
        self._numbers = itertools.count(1)
        self._results = {}
        self._changed = asyncio.Event()

    async def __aenter__(self):
        self.id, first_token = await self._synapse.register(self._name)
        await self._synapse.call("POST", "logout", first_token, json={})
        script = Path(__file__).with_name("person.mjs")
        self._process = await asyncio.create_subprocess_exec(
            *(shutil.which("node"), script, TOOLS / "client"),
            *(self._synapse.url, self._name, PASSWORD),
            stdin=PIPE,
            stdout=PIPE,
            limit=2**24,
        )
        self._reading = asyncio.create_task(self._read())
        self.token = await self._result(0)
        return self

    async def __aexit__(self, *_):
        self._process.kill()
        await self._process.wait()
        await self._reading

    async def call(self, method, *args):
        """Calls one of the functions in person.mjs."""
        number = next(self._numbers)
        self._process.stdin.write(
            json.dumps({"call": number, "method": method, "args": args}).encode() + b"\n"
        )
        return await self._result(number)

    async def until(self, check, timeout=60):
        try:
            async with asyncio.timeout(timeout):
                while not (result := check()):
                    await self._changed.wait()
                return result
        except TimeoutError:
            screen = "\n".join(f"{each.sender}: {each.text!r}" for each in list(self.messages.values())[-20:])
            raise AssertionError(f"never happened; the screen ends with:\n{screen}") from None

    async def _result(self, number):
        answer = await self.until(lambda: self._results.get(number))
        assert "error" not in answer, answer["error"]
        return answer["result"]

    async def _read(self):
        async for line in self._process.stdout:
            if "call" in (news := json.loads(line)):
                self._results[news["call"]] = news
            elif news["type"] == "m.room.message":
                self._show(news)
            self._changed.set()
            self._changed = asyncio.Event()

    def _show(self, event):
        kind, target = event["relation"].get("rel_type"), event["relation"].get("event_id")
        if kind == "m.replace":
            if target in self.messages:
                self.messages[target].content = event["content"]["m.new_content"]
            return
        thread, trusted = target if kind == "m.thread" else "", event["encrypted"] and event["shield"] == 0
        shown = Message(event["id"], event["room"], event["sender"], thread, event["content"], trusted)
        self.messages.setdefault(shown.id, shown)


@dataclass(frozen=True)
class Chat:
    """One person in one room, or in one of its threads."""

    person: Person
    bot: str
    room: str
    thread: str = ""

    @property
    def messages(self):
        """The bot's."""
        here = (self.bot, self.room, self.thread)
        return [
            each for each in self.person.messages.values() if (each.sender, each.room, each.thread) == here
        ]

    def in_thread(self, root):
        return replace(self, thread=root)

    async def say(self, text, *, reply_to=None, **fields):
        relation = {"m.in_reply_to": {"event_id": reply_to.id}} if reply_to else {}
        if self.thread:
            latest = {"m.in_reply_to": {"event_id": self.messages[-1].id if self.messages else self.thread}}
            relation = latest | relation | {"rel_type": "m.thread", "event_id": self.thread}
            relation["is_falling_back"] = not reply_to
        content = {"msgtype": "m.text", "body": text} | ({"m.relates_to": relation} if relation else {})
        return await self.person.call("send", self.room, "m.room.message", content | fields)

    async def mention(self, text):
        pill = f'<a href="https://matrix.to/#/{self.bot}">The Bot</a>: {text}'
        fields = {"format": "org.matrix.custom.html", "m.mentions": {"user_ids": [self.bot]}}
        return await self.say(f"The Bot: {text}", formatted_body=pill, **fields)

    async def react(self, message, key):
        relation = {"rel_type": "m.annotation", "event_id": message.id, "key": key}
        await self.person.call("send", self.room, "m.reaction", {"m.relates_to": relation})

    async def shows(self, text):
        return (await self.person.until(lambda: [each for each in self.messages if text in each.text]))[-1]
