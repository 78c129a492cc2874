"""Crashes and outages, each with Telegram and Discord in one process."""

import asyncio
import re

import pytest

from tests.fakes.model import Say, call
from tests.stories.stage import dm, group, need_sandbox

CROWD = range(201, 221)
UNTIL_GO = "until [ -e go ]; do sleep 0.05; done"
RESULT = "Result: one two [exit code 0]"


class Slow:
    """A model that echoes, once it is let go."""

    def __init__(self):
        self.let_go = asyncio.Event()

    async def __call__(self, request):
        await self.let_go.wait()
        return f"echo: {request.last}"


def order(chat):
    return f"order {chat.person} on {chat.platform.name}"


@pytest.fixture
async def waiting(start, model, telegram, discord):
    """A gateway, and 20 private chats on each platform whose turns wait on the model."""
    model.script = Slow()
    chats = [dm(platform, person) for platform in (telegram, discord) for person in CROWD]
    users = ",".join(chat.platform.account(chat.person) for chat in chats)
    gateway = await start(telegram, discord, users=users)
    for chat in chats:
        await chat.say(order(chat))
    await model.until(lambda: len(model.requests) == len(chats))
    return gateway, chats


async def answered_once(chats):
    await asyncio.gather(*(chat.shows("echo: ") for chat in chats))
    await asyncio.gather(*(chat.caught_up() for chat in chats))
    assert [chat.texts for chat in chats] == [[f"echo: {order(chat)}"] for chat in chats]


async def test_waiting_turns_outlive_a_kill(waiting, model):
    gateway, chats = waiting
    await gateway.kill()
    model.script.let_go.set()
    await gateway.start()
    await answered_once(chats)


async def test_waiting_turns_outlive_sigterm(waiting, model):
    gateway, chats = waiting
    assert await gateway.terminate() == 0
    model.script.let_go.set()
    await gateway.start()
    await answered_once(chats)


async def test_answers_outlast_an_outage(waiting, model, telegram, discord):
    _, chats = waiting

    def refused(platform, method):
        return sum(call.status == 502 for call in platform.called(method))

    telegram.down = discord.down = True
    model.script.let_go.set()
    await telegram.until(lambda: refused(telegram, "sendMessage") >= 2 * len(CROWD))
    await discord.until(lambda: refused(discord, "send") >= 2 * len(CROWD))
    telegram.down = discord.down = False
    await answered_once(chats)
    assert len(model.requests) == len(chats)


async def test_messages_sent_while_it_is_down_arrive_once_and_in_order(start, model, telegram, discord):
    chats = [dm(telegram), dm(discord), group(telegram), group(discord)]
    gateway = await start(telegram, discord)
    for number, chat in enumerate(chats):
        await chat.mention(f"note {number}.0")
        await chat.shows(f"note {number}.0")
    await gateway.kill()
    for serial in range(1, 6):
        for number, chat in enumerate(chats):
            await chat.mention(f"note {number}.{serial}")
    await gateway.start()
    for number, chat in enumerate(chats):
        await chat.shows(f"note {number}.5")
        latest = [request for request in model.requests if f"note {number}." in request.last][-1]
        heard = " ".join(message["content"] for message in latest.messages if message["role"] == "user")
        assert re.findall(r"note (\d\.\d)", heard) == [f"{number}.{serial}" for serial in range(6)]


async def test_a_command_under_way_outlives_a_kill_and_is_not_run_again(
    tmp_path, fifo, start, model, telegram, discord
):
    await need_sandbox()
    (folder := tmp_path / "shop").mkdir()

    def script(request):
        if request.messages[-1]["role"] == "tool":
            return f"Result: {request.last}"
        name = request.last
        command = f"echo ran >>{name}.log; exec 3>{name}; echo one; echo >&3; sleep 90 & {UNTIL_GO}; echo two"
        return Say(calls=[call("bash", command=command, description="Sleep")])

    model.script = script
    chats = [dm(telegram), dm(discord)]
    gateway = await start(telegram, discord, workspaces__shop__path=folder)
    pipes = [fifo(folder / chat.platform.name) for chat in chats]
    for chat, pipe in zip(chats, pipes, strict=True):
        await chat.command("workspace", "shop")
        await chat.say(chat.platform.name)
        await pipe.line()
    await gateway.kill()
    await gateway.start()
    (folder / "go").touch()
    for pipe in pipes:
        await pipe.abandoned()
    for chat in chats:
        assert " ".join((await chat.shows("Result: ")).text.split()).startswith(RESULT)
        assert (folder / f"{chat.platform.name}.log").read_text() == "ran\n"


@pytest.mark.parametrize("broken", ["telegram", "discord"])
async def test_a_rejected_token_leaves_the_other_platform_running(broken, start, telegram, discord):
    rejecting, working = (telegram, discord) if broken == "telegram" else (discord, telegram)
    settings = {name.removeprefix("SIDEGATE_").lower(): value for name, value in rejecting.env().items()}
    rejecting.token = "another token"
    gateway = await start(working, **settings)
    await gateway.says(f"SIDEGATE_{broken.upper()}_TOKEN")
    await dm(working).say("still there?")
    await dm(working).shows("echo: still there?")
