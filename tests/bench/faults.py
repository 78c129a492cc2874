"""How soon, and how completely, Sidegate answers when something is in its way."""

import asyncio
import signal
from contextlib import suppress
from time import perf_counter

from tests.bench.report import Row
from tests.bench.rig import rigs
from tests.bench.sizes import sized

_PLATFORMS = ("Telegram", "Discord")


async def on_both_platforms(report):
    """These mostly wait, so the platforms share their time."""
    for measure in (outage, flood):
        await asyncio.gather(*(measure(report, platform) for platform in _PLATFORMS))
    for platform in _PLATFORMS:
        await kill(report, platform)


async def flood(report, platform):
    async with rigs(["Sidegate"], platform, users=sized(200, 10)) as (rig,):
        await rig.start()
        await asyncio.sleep(1)
        rig.platform.flood_control = rig.platform.rate_limits = True  # each fake's name for its limits
        rig.thinking, started = 1, perf_counter()
        turns = await rig.say_all(rig.users)
        await _tally(report, rig, turns, "200 chats under flood control", platform, started, at_most=10)


async def outage(report, platform):
    async with rigs(["Sidegate"], platform, users=20) as (rig,):
        turns = await _waiting_turns(rig, thinking=1)
        rig.platform.down = True
        await asyncio.sleep(sized(10, 2))
        rig.platform.down = False
        await _tally(report, rig, turns, "After 10 s of 502s, 20 answers due", platform, perf_counter())


async def kill(report, platform):
    for how, title in ((signal.SIGKILL, "`kill -9`"), (signal.SIGTERM, "SIGTERM")):
        async with rigs(["Sidegate"], platform, users=20) as (rig,):
            turns = await _waiting_turns(rig, thinking=600)
            exit_time = await rig.stop(how)
            if how == signal.SIGTERM:
                report.own(Row("SIGTERM, 20 turns waiting: exit", "s", at_most=10).on(platform), exit_time)
            rig.thinking, started = 0, perf_counter()
            await rig.launch()
            await _tally(report, rig, turns, f"Restart after {title}, 20 turns waiting", platform, started)


async def _waiting_turns(rig, thinking):
    await rig.start()
    rig.thinking = thinking
    turns = await rig.say_all(rig.users)
    await rig.watching(rig.model.until(lambda: all(turn.request for turn in turns)))
    return turns


async def _tally(report, rig, turns, title, platform, since, at_most=None):
    with suppress(TimeoutError):
        await rig.answered(*turns, within=45)
    await asyncio.sleep(1)  # for any second copy to arrive
    last = max(turn.shown_at or perf_counter() for turn in turns)
    report.own(Row(f"{title}: last answer", "s", at_most=at_most).on(platform), last - since)
    wrong = sum(turn.copies > 1 or not turn.shown_at for turn in turns)
    report.own(Row(f"{title}: lost or repeated", "", at_most=0).on(platform), wrong)
