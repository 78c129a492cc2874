"""What other people's turns lose while one user does something costly.

Each case checks that the costly thing did happen, since a refused call would disturb nobody.
"""

import asyncio
import os
import subprocess
from subprocess import PIPE, STDOUT

from tests.adapters.markdown.shapes import SHAPES
from tests.bench import samples
from tests.bench.contenders import OWNER, sidegate
from tests.bench.report import Row
from tests.bench.rig import rigs
from tests.bench.sizes import sized
from tests.fakes.model import Say, call

BYSTANDERS = 60
"""They take turns, so that no chat's own rate holds an answer back."""
_WATCHED_SECONDS = 3
_GROUP_SEND_SECONDS = 3.3
"""A group takes one message in this time, with the margin that Sidegate adds."""


def row(title):
    return Row(f"A bystander's worst added latency: {title}", "ms", at_most=250)


async def worst_latency(rig, fault):
    """Returns the most seconds added to any of the turns that bystanders take until the fault is over."""
    running, added = asyncio.ensure_future(fault), []
    while not (added and running.done()):
        added.append((await rig.ask(rig.users[len(rig.turns) % BYSTANDERS])).added)
        await asyncio.sleep(0.05)
    await running
    return max(added)


async def costly_users(report):
    async with rigs(["Sidegate"], users=BYSTANDERS + len(_CASES)) as (rig,):
        people = dict(zip(_CASES, rig.users[BYSTANDERS:], strict=True))
        for title, (prepare, _) in _CASES.items():
            prepare(rig.workspace(people[title]))
        os.sync()  # The gateway's own syncs would wait for these files.
        rig.settings, rig.thinking = samples.SMALL_LIMITS | {"SIDEGATE_MODEL_VISION": "true"}, 0
        try:
            await rig.start()
            for title, (_, fault) in _CASES.items():
                report.own(row(title), await worst_latency(rig, fault(rig, people[title])) * 1000)
        finally:
            subprocess.run(["rm", "-rf", rig.home / "data/workspaces"], check=True)  # Too deep for Python.
        report.own(Row("The gateway's peak memory through all of those", "MB"), rig.memory("VmHWM"))
        await _forum(report, rig)


async def _forum(report, rig):
    telegram = rig.platform
    *busy, quiet = (telegram.topic(telegram.group(), f"Topic {number}") for number in range(6))
    long = [await rig.say(place=topic, preface=samples.markdown(11_000)) for topic in busy]
    await rig.watching(
        rig.model.until(lambda: all(turn.request and turn.request.finished_at for turn in long))
    )
    await asyncio.sleep(0.5)
    short = await rig.ask(OWNER, quiet)
    assert not all(turn.shown_at for turn in long)
    title = "A short answer behind long ones in five topics of its forum"
    report.own(Row(title, "s", at_most=_GROUP_SEND_SECONDS), short.added)


def _until_stopped(*calls):
    async def fault(rig, person):
        turn = await rig.say(person=person, steps=[Say(calls=list(calls))])
        await asyncio.sleep(_WATCHED_SECONDS)
        assert len(turn.requests) == 1 or "No matches" in turn.requests[1].last, turn.requests[1].last
        await rig.platform.say(person, rig.platform.dm(person), "/stop")
        await asyncio.sleep(0.3)

    return fault


def _until_result(expected, tool, **arguments):
    async def fault(rig, person):
        turn = await rig.ask(person, steps=[Say(calls=[call(tool, **arguments)])])
        assert expected in turn.requests[1].text, turn.requests[1].text[-500:]

    return fault


def _table(rows):
    async def fault(rig, person):
        await rig.say(person=person, preface=SHAPES["long header"](rows))
        await rig.platform.until(lambda: rig.platform.messages(rig.platform.dm(person)))
        await asyncio.sleep(0.5)

    return fault


async def _presses(rig, person):
    options = [{"label": f"L{number}", "description": "@aa " * 250} for number in range(20)]
    question = {"id": "q", "question": "@aa " * 900, "options": options, "multi_select": True}
    await rig.say(person=person, steps=[Say(calls=[call("ask_user_question", questions=[question])])])
    telegram = rig.platform
    (card,) = await telegram.until(
        lambda: [each for each in telegram.messages(telegram.dm(person)) if "Done" in each.buttons]
    )
    for number in range(10):
        await telegram.press(person, card, f"L{number}")
    await asyncio.sleep(1)


async def _backup(rig, person):
    command, variables = sidegate(rig)
    process = await asyncio.create_subprocess_exec(
        *command, "backup", env=variables | {"HOME": str(rig.home)}, cwd=rig.home, stdout=PIPE, stderr=STDOUT
    )
    output, _ = await process.communicate()
    assert process.returncode == 0 and b"was left out" in output, output[-500:]


def _many_files(workspace):
    (first := workspace / "0").mkdir()
    for number in range(100):
        (first / f"{number}.txt").write_text("A line of text\n" * 100)
    for number in range(1, sized(1000, 5)):
        (folder := workspace / str(number)).mkdir()
        for file in first.iterdir():
            os.link(file, folder / file.name)


def _one_line(workspace):
    (workspace / "line.txt").write_text("a" * 61 + "b\n")


def _nothing(workspace):
    pass


_CASES = {
    "`sidegate backup` of 1,100 nested folders and a sparse 1 TB file": (samples.add_odd_files, _backup),
    "12 greps over 100,000 files": (
        _many_files,
        _until_stopped(*(call("grep", pattern=f"absent{number}") for number in range(12))),
    ),
    "32 greps that backtrack without end": (
        _one_line,
        _until_stopped(*(call("grep", pattern="^(a|aa)+$") for _ in range(32))),
    ),
    "a grep whose pattern unfolds to 3 million letters": (
        _one_line,
        _until_result("No matches", "grep", pattern="(?x)(?:a{1000})#a\n{3000}"),
    ),
    "a picture of 49 megapixels": (
        samples.add_huge_picture,
        _until_result("The image wide.png", "read_image", file_path="wide.png"),
    ),
    "a table of 600 rows under a long header": (_nothing, _table(600)),
    "a table of 6,300 rows under a long header": (_nothing, _table(6300)),
    "ten presses on a card of 24 KB of mentions": (_nothing, _presses),
    "200 skills with dense headers": (
        samples.add_dense_skills,
        _until_result("skills/chore-0", "skill", name="chore-0"),
    ),
    "a command past its memory limit": (
        _nothing,
        _until_result(
            "sandbox_memory_mb",
            "bash",
            command="head -c 600M /dev/zero | tail; sleep 1",
            description="Memory",
        ),
    ),
    "a command past its limit of processes": (
        _nothing,
        _until_result(
            "sandbox_processes",
            "bash",
            command="for _ in {1..300}; do sleep 2 & done; wait",
            description="Fork",
        ),
    ),
}
