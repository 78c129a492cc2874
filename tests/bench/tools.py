"""The agent's tools, beside the programs that do the same with no gateway around them."""

import asyncio
import os
import subprocess
from itertools import pairwise
from statistics import median
from time import perf_counter

from core.workspace.routes import own_ripgrep
from tests.bench import samples
from tests.bench.report import Row
from tests.bench.rig import rigs
from tests.bench.sizes import sized
from tests.fakes.model import Say, call

_BARE_SANDBOX = "bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp bash -c true"
_PATTERN = samples.RARE_WORD.replace("_", r"\w", 1)
_CHAT_GAP = 1.1
"""Answers in one chat must be so many seconds apart, or they wait for its rate."""


async def sandbox(report):
    async with rigs(["Sidegate"]) as (rig,):
        await rig.start()
        true = call("bash", command="true", description="Nothing")
        steps, bare = await _in_turns(rig, sized(20, 1), true, "[exit code 0]", _BARE_SANDBOX.split())
    _compare(report, "A step that runs `true` in the sandbox", steps, "bare bubblewrap", bare, 2.5)


async def repository(report):
    """Searches a tree of 20,000 files, and then changes it."""
    async with rigs(["Sidegate"]) as (rig,):
        samples.source_tree(rig.workspace())
        os.sync()  # The gateway's own syncs would wait for these files.
        ripgrep = [own_ripgrep() or "rg", "--line-number", _PATTERN, "."]
        await rig.start()
        steps, bare = await _in_turns(
            rig, sized(5, 1), call("grep", pattern=_PATTERN), samples.RARE_WORD, ripgrep
        )
        _compare(report, "`grep` over 20,000 files, 84 MB", steps, "ripgrep", bare, 1.3)
        await _checkpoints(report, rig)


async def _checkpoints(report, rig):
    """A turn that writes a file is compared with one that reads it.

    It is timed until its count of changes is shown, which the streamed answer may come before.
    """

    async def turn(tool, ending="", **arguments):
        await asyncio.sleep(_CHAT_GAP)
        done = await rig.ask(steps=[Say(calls=[call(tool, file_path="0/0.py", **arguments)])])
        await rig.platform.until(lambda: any(done.answer + ending in each.text for each in rig.platform.seen))
        return (perf_counter() - done.said_at) * 1000

    await turn("read")
    title, count = "Checkpoints in a repository of 20,000 files", "\n\n1 file, +1 −"
    first = await turn("write", count, content="first\n")
    report.own(Row(f"{title}: the first changing turn", "s"), first / 1000)
    for number in range(sized(5, 1)):
        reading, writing = await turn("read"), await turn("write", f"{count}1", content=f"{number}\n")
        report.own(Row(f"{title}: added to each later one", "ms", at_most=150), writing - reading)


async def _in_turns(rig, rounds, tool_call, expected, command):
    """Times four steps and then four runs of the command, again and again, so that noise falls on both."""
    steps, bare = [], []
    for _ in range(rounds):
        steps += await _steps(rig, tool_call, 4, expected)
        for _ in range(4):
            await asyncio.sleep(rig.thinking)  # A step follows such a pause too.
            bare.append(_timed(command, rig.workspace()))
    return steps, bare


async def _steps(rig, tool_call, count, expected):
    """Returns the seconds from each of the model's calls to the request that brings its result."""
    turn = await rig.ask(steps=[Say(calls=[dict(tool_call)]) for _ in range(count)])
    for request in turn.requests[1:]:
        assert expected in request.last, request.last
    return [after.at - before.finished_at for before, after in pairwise(turn.requests)]


def _timed(command, folder):
    started = perf_counter()
    subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    return perf_counter() - started


def _compare(report, title, own, rival, theirs, at_most):
    report.own(Row(title, "ms"), median(own) * 1000)
    report.own(Row(f"{title} ÷ {rival}", "×", at_most=at_most), median(own) / median(theirs))
