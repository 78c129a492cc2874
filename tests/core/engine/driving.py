"""Ways to drive the rig's agent."""

import asyncio
import os
from contextlib import asynccontextmanager
from itertools import takewhile

import pytest

from tests.fakes.model import Say, call
from tests.hosts import end_commands, sandbox_problem
from tests.rig import OWNER

QUESTION = {"id": "db", "question": "Which database?", "options": [{"label": "Postgres"}]}


def steps(*answers):
    """A script that gives these answers in order, and then echoes."""
    left = list(answers)

    def answer(request):
        given = left.pop(0) if left else f"echo: {request.last}"
        return given(request) if callable(given) else given

    return answer


def calling(name, /, **arguments):
    return Say(calls=[call(name, **arguments)])


def bash(command, **options):
    return calling("bash", command=command, description="a command", **options)


def results(request):
    """Those that the request ends with."""
    last = takewhile(lambda each: each["role"] == "tool", reversed(request.messages))
    return [each["content"] for each in last][::-1]


def is_summary(request):
    return "outgrown its memory" in request.system


def is_subagent(request):
    return "You are a subagent" in request.system


async def use(rig, step, text="go", **who):
    """A turn in which the model makes one call. Returns its result."""
    rig.model.script = steps(step, "done")
    await rig.ask(text, **who)
    (result,) = results(rig.model.requests[-1])
    return result


async def say(rig, text, person=OWNER, place=None):
    """Without waiting for the answer."""
    return await rig.chat.say(person, place or rig.chat.dm(person), text, mention=True)


def screen(rig, place=None):
    return [each.text for each in rig.chat.messages(place or rig.chat.dm(OWNER))]


async def crash(rig, **settings):
    """A restart that leaves the database as a kill would."""
    rig.gateway.assembly.parts.engine.note_clean_stop = lambda tx: None
    await rig.start(**settings)


async def reboot(rig):
    """A crash that takes every command with it, and all that the host knew of them."""
    rig.gateway.assembly.parts.engine.note_clean_stop = lambda tx: None
    await rig.stop()
    end_commands(rig.data)
    await rig.start()


@asynccontextmanager
async def hurried(clock, within=2):
    """Lets short pauses, as between retries, pass at once."""

    async def hurry():
        while True:
            await clock.armed(within)
            clock.advance(within)
            await asyncio.sleep(0)

    task = asyncio.create_task(hurry())
    try:
        yield
    finally:
        task.cancel()


async def need_sandbox():
    if problem := sandbox_problem():
        pytest.skip(problem)


@asynccontextmanager
async def fifo(path):
    """Reads what commands write to the path, and ends once none holds it open."""
    os.mkfifo(path)
    reader = asyncio.StreamReader()
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as file:
        transport, _ = await asyncio.get_running_loop().connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(reader), file
        )
        try:
            yield reader
        finally:
            transport.close()


class Latch:
    """Holds a command at `read < latch` until it is released."""

    def __init__(self, workspace):
        os.mkfifo(path := workspace / "latch")
        self._path = path

    async def release(self):
        await asyncio.to_thread(self._path.write_text, "\n")


def knock(rig):
    """A command that asks the proxy for the rig's own model server. No public network lets it through."""
    return f"curl -s -o /dev/null --noproxy '' {rig.model.url}"


def public_networks(rig):
    """Returns a list that says, of each command from now on, whether its proxy allows public addresses."""
    seen, workspaces = [], rig.gateway.assembly.base.workspaces
    workspaces.on_start.append(lambda _binding, command, _process: seen.append(command.network.public))
    return seen
