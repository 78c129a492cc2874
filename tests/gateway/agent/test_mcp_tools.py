"""A real MCP server's tools, as each kind of agent gets them."""

import logging
import sys
from asyncio import Event
from pathlib import Path

import pytest

from tests.core.engine.driving import calling, use
from tests.fakes.model import Say, call
from tests.rig import USER, script

SERVER = {
    "command": sys.executable,
    "args": ["-m", "tests.fakes.mcp_server"],
    "cwd": Path(__file__).parents[3],
}


async def start(rig, caplog, server):
    """Until the log says how the server fared."""
    heard, logger = Event(), logging.getLogger("core.tools.mcp.supervisor")
    caplog.set_level(logging.INFO, logger.name)
    logger.addFilter(listener := lambda _: heard.set() or True)
    try:
        await rig.start(mcp_servers={"fake": server})
        await heard.wait()
    finally:
        logger.removeFilter(listener)


async def test_only_the_operators_word_gives_a_side_chat_a_tool(rig, caplog):
    await start(rig, caplog, SERVER | {"read_only": ["echo"], "env": {"TOKEN": "a-secret-of-the-server"}})
    assert '"TOKEN": "[redacted]"' in await use(rig, calling("mcp__fake__environment"))
    assert await use(rig, calling("mcp__fake__echo", word="你好"), "/side go") == 'echo {"word": "你好"}'
    assert [each for each in rig.model.requests[-1].tools if "mcp" in each] == ["mcp__fake__echo"]
    assert "read-only" in await use(rig, calling("mcp__fake__environment"), "/side go")
    assert "refused" in await use(rig, calling("mcp__fake__echo"), "/single-turn go")
    await rig.ask("/pure-chat")
    assert "pure chat" in await use(rig, calling("mcp__fake__echo"))


async def test_a_dead_server_holds_nothing_up_and_is_shown_to_owners(rig, caplog):
    await start(rig, caplog, {"command": "no-such-program"})
    assert (await rig.reply("hi")).text == "echo: hi"
    assert "MCP server fake is down" in (await rig.reply("/status")).text
    assert "MCP" not in (await rig.reply("/status", USER)).text


@pytest.mark.parametrize("vision", [True, False])
async def test_a_result_that_is_not_text_is_kept_where_it_can_be_read_and_sent(rig, caplog, vision):
    await rig.start(model_vision=vision)
    await start(rig, caplog, SERVER)
    rig.model.script = script(show_it=Say(calls=[call("mcp__fake__picture")]))
    await rig.ask("show it")
    assert "is now uploads/result.png" in rig.model.requests[-1].text
    assert (b'"data:image/png' in rig.model.requests[-1].raw) == vision
    assert rig.uploads()["result.png"].startswith(b"\x89PNG")
    assert "on its way" in await use(rig, calling("send_file", file_path="uploads/result.png"))


async def test_a_side_chat_keeps_a_picture_to_itself(rig, caplog):
    await start(rig, caplog, SERVER | {"read_only": ["picture"]})
    await rig.ask("hi")
    assert "is now uploads/result.png" in await use(rig, calling("mcp__fake__picture"), "/side go")
    assert "does not exist" in await use(rig, calling("read", file_path="uploads/result.png"))
