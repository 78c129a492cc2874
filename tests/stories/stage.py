"""The installed process among its fakes, and people who chat with it."""

import asyncio
import os
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from adapters.contract import Place
from tests import database
from tests.fakes.platform import PEOPLE, FakePlatform
from tests.hosts import sandbox_problem
from tests.process import Sidegate

OWNER, USER = PEOPLE["owner"], PEOPLE["user"]


class Gateway(Sidegate):
    """Its `start` returns once every platform is connected. Only if `paced` does it keep to their rates."""

    def __init__(self, folder, model, web, platforms, *, paced=False, **settings):
        super().__init__(folder, model, web, *platforms, **settings)
        self.platforms = platforms
        if paced:
            for platform in platforms:
                platform.flood_control = platform.rate_limits = True  # These are each fake's name for it.
        else:
            self.command = [sys.executable, "-P", Path(__file__).with_name("unpaced.py")]

    async def __aexit__(self, failure, *_):
        await super().__aexit__()
        if not failure:
            database.check_left_behind(self.data / "sidegate.db")

    async def start(self):
        await super().start()
        for platform in self.platforms:
            await self.says(f"{platform.name} is connected")


@dataclass(frozen=True)
class Chat:
    """One person in one place."""

    platform: FakePlatform
    place: Place
    person: int = OWNER

    @property
    def messages(self):
        """The bot's."""
        return self.platform.messages(self.place)

    @property
    def texts(self):
        return [message.text for message in self.messages]

    async def say(self, text, **options):
        return await self.platform.say(self.person, self.place, text, **options)

    async def mention(self, text):
        return await self.say(text, mention=True)

    async def command(self, name, argument=""):
        return await self.platform.command(self.person, self.place, name, argument)

    async def press(self, message, label):
        await self.platform.press(self.person, message, label)

    async def shows(self, text):
        return await self.platform.shown(self.place, text)

    async def offers(self, label):
        """The newest message with such a button, once there is one."""

        def found():
            return [each for each in self.messages if any(label in button for button in each.buttons)]

        return (await self.platform.until(found))[-1]

    async def opens_side_chat(self, question):
        before = len(self.platform.threads)
        await self.command("side", question)
        (thread,) = await self.platform.until(lambda: self.platform.threads[before:])
        return replace(self, place=thread)

    async def caught_up(self):
        """A chat's messages go out in order, so after this reply all before it are sent, and known to be."""
        await self.say("/jobs")
        reply = await self.shows("has no jobs")
        await self.platform.delete_message(self.place, reply.id)


def dm(platform, person=OWNER):
    return Chat(platform, platform.dm(person), person)


def group(platform, number=1, person=OWNER):
    return Chat(platform, platform.group(number), person)


async def need_sandbox():
    if problem := sandbox_problem():
        pytest.skip(problem)


class Fifo:
    """A named pipe, by which a test and a command wait for each other. A context manager."""

    def __init__(self, path):
        os.mkfifo(path)
        self._reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        self._writer = open(path, "wb", buffering=0)  # noqa: SIM115 - without a writer, a read finds the end

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._writer.close()
        os.close(self._reader)

    def write_line(self):
        self._writer.write(b"\n")

    async def line(self):
        assert await self._read() == b"\n"

    async def abandoned(self):
        """Returns when no process holds it open for writing any more."""
        self._writer.close()
        assert await self._read() == b""

    async def _read(self):
        loop, readable = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(self._reader, readable.set)
        try:
            await asyncio.wait_for(readable.wait(), 60)
        finally:
            loop.remove_reader(self._reader)
        return os.read(self._reader, 1)
