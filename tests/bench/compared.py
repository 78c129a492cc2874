"""Measures that every contender takes. They take turns, so that the machine's noise falls on all alike."""

import asyncio
from statistics import median
from time import perf_counter

from tests.bench import samples
from tests.bench.contenders import PEERS
from tests.bench.report import Row
from tests.bench.rig import rigs
from tests.bench.seeding import seed
from tests.bench.sizes import sized

START = Row("Start to first answer", "s", times_floor=0.45)
IDLE = Row("Idle memory", "MB", times_floor=0.5)
REQUEST = Row('Model request for "hi"', "bytes", at_most=10_000)
LATENCY = Row("Added latency", "ms", times_floor=1.4)
LATENCY_200 = Row("Added latency at turn 200", "ms", times_floor=1.4)
DISCORD_LATENCY = Row("Discord: Added latency", "ms", times_floor=1.8)
MARKDOWN = Row("Added latency: 1.7 KB of Markdown, with `AGENTS.md` and 20 skills", "ms")
MARKDOWN_RATIO = Row("The same ÷ a plain line in an empty workspace", "×", at_most=1.5)
BURST_CPU = Row("CPU a turn, 200 chats at once", "ms", times_floor=1)
DISCORD_CPU = Row("Discord: CPU a turn, 200 chats at once", "ms")
BURST_END = Row("200 chats at once: last answer", "s")
CHARTED = [LATENCY, LATENCY_200, BURST_CPU, START, IDLE, REQUEST]

_STARTS = sized(3, 1)
_TIMED_TURNS = sized(25, 2)
_BURSTS = sized(3, 1)
_AGE = sized(200, 5)
_ROUND = 1.4
"""A chat's turns are so many seconds apart, so that keeping to a platform's rate isn't counted as latency."""


async def start(report):
    for _ in range(_STARTS):
        for name in report.names:
            async with rigs([name]) as (rig,):
                report.add(START, name, await rig.start())
                report.add(REQUEST, name, len(rig.turns[0].request.raw))
                await asyncio.sleep(1)
                report.add(IDLE, name, rig.memory())


async def latency(report):
    async with (
        rigs(report.names) as fresh,
        rigs(report.names) as old,
        rigs(_own(report), "Discord") as on_discord,
        rigs(["Sidegate"]) as (furnished,),
    ):
        samples.furnish(furnished.workspace())
        furnished.reply = lambda turn, request: samples.markdown(1700) + turn.answer
        await asyncio.gather(
            *(rig.start() for rig in (*fresh, *on_discord, furnished)),
            *(_age(rig, _AGE) for rig in old),
        )
        rows = dict.fromkeys(fresh, LATENCY) | dict.fromkeys(old, LATENCY_200)
        rows |= dict.fromkeys(on_discord, DISCORD_LATENCY) | {furnished: MARKDOWN}
        for rig, turns in (await timed_turns(rows)).items():
            report.add(rows[rig], rig.name, median(turn.added for turn in turns) * 1000)
    report.own(MARKDOWN_RATIO, report.figures(MARKDOWN)["Sidegate"] / report.figures(LATENCY)["Sidegate"])


async def burst(report):
    await _burst(report, report.names, "Telegram", BURST_CPU, BURST_END)


async def discord_burst(report):
    await _burst(report, _own(report), "Discord", DISCORD_CPU, BURST_END.on("Discord"))


async def timed_turns(contenders, count=_TIMED_TURNS):
    turns = {rig: [] for rig in contenders}
    for _ in range(count):
        for rig in turns:
            await asyncio.sleep(_ROUND / len(turns) - rig.thinking)  # A long pause slows whoever follows it.
            turns[rig].append(await rig.ask())
    return turns


async def crowd_in(rig, people):
    """They all write at once, to a 1 s model. Returns CPU ms a turn, and the seconds to the last answer."""
    rig.thinking = 1
    cpu, started = rig.cpu(), perf_counter()
    turns = await rig.say_all(people)
    await rig.answered(*turns)
    await asyncio.sleep(0.5)
    return (rig.cpu() - cpu) / len(turns) * 1000, max(turn.shown_at for turn in turns) - started


async def _burst(report, names, platform, cpu_row, end_row):
    async with rigs(names, platform, users=sized(200, 10) * _BURSTS) as contenders:
        for rig in contenders:
            await rig.start()
        for index in range(_BURSTS):
            for rig in contenders:
                cpu, end = await crowd_in(rig, rig.users[index::_BURSTS])
                report.add(cpu_row, rig.name, cpu)
                report.add(end_row, rig.name, end)


def _own(report):
    """The peers are set up only for Telegram."""
    return [name for name in report.names if name not in PEERS]


async def _age(rig, turns):
    if rig.name == "Sidegate":  # it keeps to one message a second
        await seed(rig, 2 * turns)
        await rig.start()
        return
    await rig.start()
    rig.thinking, usual = 0, rig.thinking
    for _ in range(turns):
        await rig.ask()
    rig.thinking = usual
