import asyncio
import json
import os
import re
import socket
import subprocess
import sys
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

import pytest

from core.model.types import Model
from core.tools.mcp import McpError, McpServer, McpServers, probe
from core.tools.tool import Context, ToolError
from tests.fakes.clock import ManualClock

ARGS = ("-m", "tests.fakes.mcp_server")
ROOT = Path(__file__).parents[2]
STDIO = McpServer("fake", sys.executable, ARGS, {"OWN": "given"}, ROOT)
CHECK = 30


@pytest.fixture
def clock():
    return ManualClock()


@pytest.fixture
def http():
    """An HTTP server's entry, and a function that starts the server again on the same port."""
    children = []
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def start():
            command = [sys.executable, *ARGS, str(listener.fileno())]
            children.append(subprocess.Popen(command, cwd=ROOT, pass_fds=[listener.fileno()]))

        start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        yield McpServer("fake", url=url, headers={"Authorization": "Bearer token-of-the-test-server"}), start
    for child in children:
        child.kill()
        child.wait()


@pytest.fixture(params=["stdio", "http"])
def either(request):
    return (STDIO, lambda: None) if request.param == "stdio" else request.getfixturevalue("http")


@asynccontextmanager
async def running(server, clock):
    """Entered once the first attempt to connect has ended."""
    servers = McpServers([server], clock)
    task = asyncio.create_task(servers.run())
    try:
        await clock.armed(CHECK)
        yield servers
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


def call(servers, name, vision=False, **arguments):
    [tool] = [tool for tool in servers.tools() if tool.name.startswith(f"mcp__fake__{name}")]
    model = Model(name="m", url="", id="", vision=vision)
    return tool.run(arguments, Context(conversation=1, turn=1, call="c", workspace=ROOT, model=model))


async def test_a_servers_tools_are_listed_and_called(either, clock):
    async with running(replace(either[0], read_only=("echo",)), clock) as servers:
        names = [tool.name for tool in servers.tools()]
        assert len(set(names)) == 10 and all(re.fullmatch(r"[\w-]{1,64}", name) for name in names)
        assert [tool.name for tool in servers.tools() if tool.read_only] == ["mcp__fake__echo"]
        assert (await call(servers, "echo", word="你好")).text == 'echo {"word": "你好"}'
        assert (await call(servers, "picture", vision=True)).images[0].media_type == "image/png"
        blind = await call(servers, "picture")
        assert not blind.images and "Left out" in blind.text
        with pytest.raises(ToolError, match="fail"):
            await call(servers, "fail")

        await call(servers, "grow")
        clock.advance(CHECK)
        await clock.armed(CHECK)
        assert (await call(servers, "grown")).text == "grown {}"


async def test_a_server_that_dies_is_reported_and_reconnected(either, clock):
    server, restart = either
    async with running(server, clock) as servers:
        before = [tool.spec for tool in servers.tools()]
        with pytest.raises(ToolError, match="went down"):
            await call(servers, "die")
        await clock.armed(1)
        assert list(servers.problems()) == ["fake"]
        assert [tool.spec for tool in servers.tools()] == before
        with pytest.raises(ToolError, match="is down"):
            await call(servers, "echo")

        restart()
        clock.advance(1)
        await clock.armed(CHECK)
        assert not servers.problems()
        assert (await call(servers, "echo")).text == "echo {}"


async def test_a_child_gets_only_its_own_environment_and_ends_with_the_gateway(clock, monkeypatch):
    monkeypatch.setenv("SIDEGATE_MODEL_KEY", "hunter2")
    async with running(STDIO, clock) as servers:
        seen = json.loads((await call(servers, "environment")).text)
    assert seen["OWN"] == "given" and "hunter2" not in seen.values()
    with pytest.raises(ProcessLookupError):
        os.kill(seen["pid"], 0)


async def test_a_server_that_never_starts_is_logged_once_and_retried_ever_slower(clock, caplog):
    async with running(McpServer("fake", "/no/such/program"), clock) as servers:
        for pause in (1, 2, 4, 8):
            assert clock.next_alarm() == clock.now() + pause
            clock.advance(pause)
            await clock.armed(CHECK)
        assert "/no/such/program" in servers.problems()["fake"]
    assert len([record for record in caplog.records if record.name == "core.tools.mcp"]) == 1


async def test_a_silent_server_is_given_up_on(clock):
    servers = McpServers([McpServer("mute", sys.executable, ("-c", "open(0).read()"))], clock)
    task = asyncio.create_task(servers.run())
    await clock.armed(60)
    clock.advance(60)
    await clock.armed(1)
    assert servers.problems() == {"mute": "no answer within 60 s"}
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


async def test_a_probe_counts_the_tools_or_names_the_refusal(http):
    assert await probe(http[0]) == 10
    with pytest.raises(McpError, match="HTTP 401"):
        await probe(replace(http[0], headers={}))


async def test_a_probe_gives_a_childs_last_words_without_its_secrets():
    server = McpServer("s", "sh", ("-c", 'echo "bad key $KEY" >&2; exit 1'), {"KEY": "hunter2-hunter2"})
    with pytest.raises(McpError, match=r"bad key \[redacted\]"):
        await probe(server)


def test_heavy_libraries_wait_until_they_are_needed():
    script = (
        "import sys, core.tools.mcp, core.tools.files, core.tools.search, core.tools.skill;"
        "print(*{'mcp', 'httpx2', 'PIL', 'pypdf', 'regex', 'yaml'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True) == "\n"
