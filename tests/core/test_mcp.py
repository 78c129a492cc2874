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

import httpx
import pytest
from mcp import types

from core.model.types import Model
from core.tools.mcp import McpError, McpServer, McpServers, probe
from core.tools.mcp.catalogue import catalogue
from core.tools.tool import Context, ToolError
from core.workers.pool import Workers
from tests.fakes.clock import ManualClock
from tests.fakes.socks import socks_proxy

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
    servers = McpServers([server], clock, workers := Workers())
    task = asyncio.create_task(servers.run())
    try:
        await clock.armed(CHECK)
        yield servers
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
        await workers.close()


def call(servers, name, vision=False, workspace=None, **arguments):
    [tool] = [tool for tool in servers.tools() if tool.name.startswith(f"mcp__fake__{name}")]
    model = Model(name="m", url="", id="", vision=vision)
    return tool.run(arguments, Context(conversation=1, turn=1, call="c", workspace=workspace, model=model))


async def test_a_servers_tools_are_listed_and_called(either, clock):
    async with running(replace(either[0], read_only=("echo",)), clock) as servers:
        names = [tool.name for tool in servers.tools()]
        assert len(set(names)) == 10 and all(re.fullmatch(r"[\w-]{1,64}", name) for name in names)
        assert [tool.name for tool in servers.tools() if tool.read_only] == ["mcp__fake__echo"]
        assert (await call(servers, "echo", word="你好")).text == 'echo {"word": "你好"}'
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
    assert len([record for record in caplog.records if record.name.startswith("core.tools.mcp")]) == 1


async def test_a_silent_server_is_given_up_on(clock):
    servers = McpServers([McpServer("mute", sys.executable, ("-c", "open(0).read()"))], clock, Workers())
    task = asyncio.create_task(servers.run())
    await clock.armed(60)
    clock.advance(60)
    await clock.armed(1)
    assert servers.problems() == {"mute": "no answer within 60 s"}
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


async def test_a_probe_counts_the_tools_or_names_the_refusal(http):
    assert len((await probe(http[0])).specs) == 10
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


def listed(name, description="", **schema):
    return types.Tool(name=name, description=description, input_schema={"type": "object", **schema})


@pytest.mark.parametrize(
    ("chosen", "excluded", "offered"),
    [
        (None, (), ["get_issue", "get_user", "Delete"]),
        ((), (), []),
        (("GET_*",), (), ["get_issue", "get_user"]),
        (("get_*", "delete"), ("*user",), ["get_issue", "Delete"]),
        (None, ("mcp__fake__delete",), ["get_issue", "get_user"]),
        (None, ("*e*", "*fake*"), []),
    ],
)
def test_the_filter_chooses_tools(chosen, excluded, offered):
    server = replace(STDIO, tools=chosen, exclude_tools=excluded)
    assert (
        list(catalogue(server, [listed("get_issue"), listed("get_user"), listed("Delete")]).specs) == offered
    )


def test_a_pattern_that_matches_nothing_is_pointed_out():
    found = catalogue(replace(STDIO, tools=("echo", "ecko"), exclude_tools=("*fake*",)), [listed("echo")])
    assert list(found.specs) == ["echo"]
    assert found.notes == ["ecko in tools matches no tool", "*fake* in exclude_tools matches no tool"]


@pytest.mark.parametrize(("count", "description", "kept"), [(600, "", 500), (100, "x" * 9000, 49)])
def test_a_huge_list_is_cut_short_and_the_filter_reaches_past_the_cut(count, description, kept):
    tools = [listed(f"tool{number:03}", description) for number in range(count)]
    found = catalogue(STDIO, tools)
    assert len(found.specs) == kept
    assert f"mcp__fake__tool{kept:03}" in found.notes[0] and f"and {count - kept - 5} more" in found.notes[0]
    assert list(catalogue(replace(STDIO, tools=(tools[-1].name,)), tools).specs) == [tools[-1].name]


def test_a_huge_schema_and_a_clashing_name_cost_only_their_own_tools():
    clash = catalogue(STDIO, [listed("a.b")]).specs["a.b"].name.removeprefix("mcp__fake__")
    found = catalogue(STDIO, [listed("a.b"), listed(clash), listed("huge", title="x" * 50_000), listed("ok")])
    assert list(found.specs) == ["a.b", "ok"]
    assert "the same name" in found.notes[0] and "mcp__fake__huge: the schema is over" in found.notes[1]


def test_no_two_servers_offer_one_name():
    pairs = [
        ("a", "b__c"),
        ("a__b", "c"),
        ("a_", "_c"),
        ("a", "__c"),
        ("a.b", "c"),
        ("a_b", "c"),
        ("文", "档"),
    ]
    names = [catalogue(McpServer(server), [listed(tool)]).specs[tool].name for server, tool in pairs]
    assert len(set(names)) == len(pairs) and all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names)


async def test_a_list_that_never_ends_is_read_once_and_what_is_left_out_is_logged_once(
    clock, tmp_path, caplog
):
    tools = [listed("twice"), listed("twice"), listed("hidden"), listed("huge", title="x" * 50_000)]
    answer = types.ListToolsResult(tools=tools, next_cursor="again")
    (tmp_path / "tools.json").write_text(answer.model_dump_json(by_alias=True, exclude_none=True))
    server = replace(STDIO, env={"TOOLS": str(tmp_path / "tools.json")}, exclude_tools=("hidden",))
    async with running(server, clock) as servers:
        clock.advance(CHECK)
        await clock.armed(CHECK)
        assert [tool.name for tool in servers.tools()] == ["mcp__fake__twice"]
    assert caplog.text.count("left out mcp__fake__huge") == 1


@pytest.mark.parametrize(("scheme", "in_settings"), [("socks", False), ("socks4", False), ("socks5h", True)])
async def test_a_server_is_reached_through_a_socks_proxy(http, monkeypatch, scheme, in_settings):
    url = httpx.URL(http[0].url)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    async with socks_proxy(url.port) as (port, asked):
        proxy = f"{scheme}://127.0.0.1:{port}"
        monkeypatch.setenv("ALL_PROXY", "gopher://proxy.test" if in_settings else proxy)
        # Only the proxy leads from this address to the server, which insists on its own name as the host.
        headers = {**http[0].headers, "Host": url.netloc.decode()}
        server = replace(http[0], url=str(url.copy_with(host="127.0.0.2")), headers=headers)
        assert (await probe(replace(server, proxy=proxy if in_settings else None))).listed == 10
    assert {host for _, host in asked} == {"127.0.0.2"}


async def test_a_proxy_that_fails_is_named_as_the_cause(closed_port):
    server = McpServer("far", url="http://tools.test/mcp", proxy=f"socks5://127.0.0.1:{closed_port}")
    with pytest.raises(McpError, match="the proxy can't be reached"):
        await probe(server)
    with pytest.raises(McpError, match="the proxy setting can't be used"):
        await probe(replace(server, proxy="gopher://proxy.test"))
