"""These tests fail when an upgrade of discord.py changes a private part that `session.py` relies on.

Setting an attribute or overriding a method that the library no longer uses would raise nothing.
"""

import inspect
import re
from pathlib import Path

import discord
import pytest
from discord.gateway import DiscordWebSocket
from discord.http import Route

from adapters.discord import session


@pytest.mark.parametrize(
    ("method", "parameters"),
    [
        ("launch_shard", ["self", "gateway", "shard_id", "initial"]),
        ("dispatch", ["self", "event", "args", "kwargs"]),
    ],
)
def test_the_overridden_methods_exist(method, parameters):
    assert list(inspect.signature(getattr(discord.AutoShardedClient, method)).parameters) == parameters


def test_the_library_reads_what_is_set():
    assert "self.BASE" in inspect.getsource(Route.__init__)
    assert "DEFAULT_GATEWAY" in inspect.getsource(DiscordWebSocket.from_client)
    assert {"warn_nacl", "warn_dave"} <= set(re.findall(r"\w+", inspect.getsource(discord.Client.__init__)))
    parsers = discord.Client(intents=discord.Intents.none())._connection.parsers
    assert {"MESSAGE_CREATE", "MESSAGE_UPDATE", "INTERACTION_CREATE"} <= set(parsers)


async def test_the_replaced_parsers_and_dispatch_are_called(fake, host, adapter):
    thread = await fake.make_thread(101, fake.group())
    await fake.edit(101, fake.dm(101), await fake.say(101, fake.dm(101), "a"), "b")
    await fake.command(101, fake.group(), "pending")
    await fake.delete_thread(thread)
    assert [(await host.next()).kind for _ in range(4)] == ["said", "said", "invoked", "thread_deleted"]


def test_no_other_file_reaches_into_the_library():
    private = re.compile(
        r"(?m)^(?:from|import) discord\.|\bdiscord\.(?:http|gateway|state|webhook|enums)\b|\._connection"
    )
    files = Path(session.__file__).parent.glob("*.py")
    assert [file.name for file in files if private.search(file.read_text())] == ["session.py"]
