"""What the tests of outside agents share."""

import asyncio
import sys
from contextlib import suppress
from pathlib import Path

from tests.rig import OWNER

SCRIPT = Path(__file__).parents[1] / "fakes" / "acp_agent.py"
KEY = "made-up-agent-key"


def entry(*traits, **settings):
    """The settings for the fake agent. It has its real key, so that masking is put to the test."""
    return {
        "command": sys.executable,
        "args": ["-I", "-S", str(SCRIPT), *traits],
        "read": [sys.base_prefix, str(SCRIPT)],
        "env": {"KEY": KEY},
        "reveal": [] if "env" in settings else ["KEY"],
        "mode": "careful",
        "always_ask": True,
        "workspace_config": None if "preset" in settings else [],
    } | settings


def variant(folder, methods):
    """The fields that give the fake agent these further methods, which are indented as in a class."""
    (script := folder / "variant.py").write_text(
        f"import runpy\nglobals().update(runpy.run_path({str(SCRIPT)!r}))\n"
        f"class Variant(Agent):{methods}\nmain(Variant())\n"
    )
    return {"args": ["-I", "-S", str(script)], "read": [sys.base_prefix, str(SCRIPT), str(script)]}


async def begin(rig, *traits, place=None, settings=None, **fields):
    await rig.start(agents={"coder": entry(*traits, **fields)}, **settings or {})
    assert "coder" in (await rig.reply("/agent coder", OWNER, place)).text


async def shown(rig, words, seconds=20):
    """Waits for a message with these words."""
    async with asyncio.timeout(seconds):
        while not (found := [each for each in rig.chat.seen if words in each.text and not each.deleted]):
            await asyncio.sleep(0.01)
    return found[-1]


async def decide(rig, card, label, person=OWNER):
    """Returns the last message after the press."""
    await rig.chat.press(person, card, label)
    await rig.settle()
    return [each for each in rig.chat.seen if not each.deleted][-1]


async def until(test, seconds=20):
    """Processes and files have no events to wait on."""
    async with asyncio.timeout(seconds):
        while not test():
            await asyncio.sleep(0.01)


def processes(folder):
    """The ids of the processes that work in this folder or below it."""
    found = []
    for each in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (each / "cwd").readlink().is_relative_to(folder):
                found.append(int(each.name))
    return found
