"""Measures of Sidegate alone, each at a small and a large size, to show what grows faster than its job."""

import asyncio
import os
import subprocess
import threading
from contextlib import asynccontextmanager
from http.client import HTTPConnection
from statistics import median
from time import perf_counter

from tests.bench import samples
from tests.bench.compared import crowd_in, timed_turns
from tests.bench.contenders import OWNER, SIDEGATE, free_port
from tests.bench.report import Row
from tests.bench.rig import rigs
from tests.bench.seeding import seed
from tests.bench.sizes import sized
from tests.fakes.model import Say, call

_WIDE_WINDOW = {"SIDEGATE_MODEL_WINDOW": "1000000"}
"""So that 10,000 messages aren't compacted."""
_CHAT_BUDGET = 3.3
"""Seconds in which Telegram's allowance for one chat fills again, with the margin that Sidegate adds."""


async def help_(report):
    started = perf_counter()
    variables = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    imports = subprocess.run([SIDEGATE, "--help"], env=variables, capture_output=True, check=True).stderr
    report.own(Row("`sidegate --help`", "ms"), (perf_counter() - started) * 1000)
    libraries = {line.split()[-1] for line in imports.decode().splitlines()} & {"aiogram", "discord"}
    report.own(Row("Platform libraries that it imports", "", at_most=0), len(libraries))


async def first_text(report):
    for platform in ("Telegram", "Discord"):
        async with rigs(["Sidegate"], platform, users=9) as (rig,):
            await rig.start()
            for person in rig.users:
                row = Row("First token to first visible text", "ms").on(platform)
                report.own(row, await _first_text(rig, person) * 1000)


async def history(report):
    async with rigs(["Sidegate"] * 2) as pair:
        sizes = dict(zip(pair, (10, 2000), strict=True))
        for rig, size in sizes.items():
            await seed(rig, size)
            await rig.start()
        for rig, turns in (await timed_turns(pair, sized(11, 2))).items():
            row = Row(f"Added latency at {sizes[rig]:,} messages", "ms")
            report.own(row, median(turn.added for turn in turns) * 1000)


async def side(report):
    async with rigs(["Sidegate"] * 2) as pair:
        sizes = dict(zip(pair, (10, 10_000), strict=True))
        for rig, size in sizes.items():
            await seed(rig, size)
            rig.settings = _WIDE_WINDOW
            await rig.start()
        for _ in range(sized(3, 1)):
            await asyncio.sleep(_CHAT_BUDGET)
            for rig, size in sizes.items():
                report.own(
                    Row(f"`/side` on {size:,} messages: its topic opens", "ms"), await _fork(rig) * 1000
                )
            await asyncio.sleep(_CHAT_BUDGET)
            for rig, size in sizes.items():
                turn = await rig.ask(place=rig.platform.threads[-1])
                report.own(Row(f"`/side` on {size:,} messages: first turn", "ms"), turn.added * 1000)


async def million(report):
    async with rigs(["Sidegate"] * 2) as pair:
        sizes = dict(zip(pair, (1, sized(1000, 2)), strict=True))
        for rig, conversations in sizes.items():
            await seed(rig, 1000, conversations=conversations)
            await rig.start()
            await _leave_question(rig)
        for _ in range(sized(3, 1)):
            for rig, conversations in sizes.items():
                events = f"{conversations * 1000:,} events"
                await rig.stop()
                report.own(Row(f"Start to first answer, {events}", "s"), await rig.start())
                report.own(Row(f"`/pending`, {events}", "ms"), await _pending(rig) * 1000)


async def long_answer(report):
    async with rigs(["Sidegate"], users=2) as (rig,):
        await rig.start()
        for person, size in zip(rig.users, (6000, 60_000), strict=True):
            cpu = rig.cpu()
            await _stream(rig, person, size)
            report.own(
                Row(f"CPU for a streamed answer of {size:,} characters", "ms"), (rig.cpu() - cpu) * 1000
            )


async def stall(report):
    async with rigs(["Sidegate"], users=sized(201, 11)) as (rig,):
        await seed(rig, 10_000)
        rig.settings = _WIDE_WINDOW | {"SIDEGATE_HTTP_LISTEN": str(port := free_port())}
        await rig.start()
        async with _stalls(report, port, "`/side` on 10,000 messages"):
            await _fork(rig)
            await rig.ask(place=rig.platform.threads[-1])
        async with _stalls(report, port, "a 60,000-character answer"):
            await _stream(rig, rig.users[0], 60_000)
        rig.reply = lambda turn, request: turn.answer
        async with _stalls(report, port, "200 chats at once"):
            await crowd_in(rig, rig.users[1:])


async def crowd(report):
    async with rigs(["Sidegate"], users=sized(2000, 20)) as (rig,):
        await rig.start()
        cpu, end = await crowd_in(rig, rig.users)
        report.own(Row("2,000 chats at once: CPU a turn", "ms"), cpu)
        report.own(Row("2,000 chats at once: last answer", "s"), end)
        report.own(Row("2,000 chats at once: memory afterwards", "MB"), rig.memory())


async def endurance(report):
    """Half an hour: Telegram takes 30 answers a second, and idle chats are let go within 20 minutes."""
    async with rigs(["Sidegate"], users=sized(200, 5)) as (rig,):
        await rig.start()
        for turns in range(200, sized(10_001, 201), 200):
            await crowd_in(rig, rig.users)
            if turns in (200, 5000, 10_000):
                report.own(Row(f"Memory after {turns:,} turns in 200 chats", "MB"), rig.memory())
        await asyncio.sleep(sized(21 * 60, 1))
        report.own(Row("Memory once they are idle and let go", "MB"), rig.memory())


async def _first_text(rig, person):
    """Seconds from the first token to the call that shows it, while the model holds back the rest."""
    seen, waits = len(rig.platform.calls), []

    async def pieces(turn, _):
        started = perf_counter()
        yield "Firstly "
        calls = rig.platform.calls
        shown = await rig.platform.until(
            lambda: [each for each in calls[seen:] if "Firstly" in str(each.params)]
        )
        waits.append(shown[0].at - started)
        yield turn.answer

    rig.reply, rig.thinking = pieces, 0.5
    await rig.ask(person)
    return waits[0]


async def _fork(rig):
    """Seconds from `/side` to the first message in its topic."""
    telegram, started = rig.platform, perf_counter()
    earlier = len(telegram.threads)
    await telegram.command(OWNER, telegram.dm(OWNER), "side")
    await rig.watching(telegram.until(lambda: any(map(telegram.messages, telegram.threads[earlier:]))))
    return perf_counter() - started


async def _leave_question(rig):
    question = {"id": "colour", "question": "Which colour?", "options": [{"label": "Red"}]}
    asking = [Say(calls=[call("ask_user_question", questions=[question], timeout=0.1)])]
    rig.reply = lambda turn, request: asking.pop() if asking else turn.answer
    await rig.ask()


async def _pending(rig):
    """Seconds from `/pending` to the question's card."""
    await asyncio.sleep(_CHAT_BUDGET)
    telegram, started = rig.platform, perf_counter()
    earlier = len(telegram.seen)
    await telegram.command(OWNER, telegram.dm(OWNER), "pending")
    await rig.watching(
        telegram.until(lambda: any("Which colour?" in each.text for each in telegram.seen[earlier:]))
    )
    return perf_counter() - started


async def _stream(rig, person, size):
    """Markdown in tokens of four characters, 2,000 a second. Returns once all of it is delivered."""

    async def pieces(turn, _):
        text = samples.markdown(size) + "The end"
        for start in range(0, len(text), 4):
            yield text[start : start + 4]
            if start % 40 == 0:
                await asyncio.sleep(0.005)

    def delivered():
        messages = rig.platform.messages(rig.platform.dm(person))
        return any("The end" in each.text or (each.file and b"The end" in each.file[1]) for each in messages)

    rig.reply = pieces
    await rig.say(person=person)
    await rig.watching(rig.platform.until(delivered))


@asynccontextmanager
async def _stalls(report, port, during):
    """Reports the slowest answer of `/healthz`, which the event loop gives at once unless it is held up."""
    done = threading.Event()

    def probe():
        connection, longest = HTTPConnection("127.0.0.1", port), 0
        while not done.wait(0.002):
            started = perf_counter()
            connection.request("GET", "/healthz")
            connection.getresponse().read()
            longest = max(longest, perf_counter() - started)
        connection.close()
        return longest

    probing = asyncio.get_running_loop().run_in_executor(None, probe)
    try:
        yield
    finally:
        done.set()
    report.own(Row(f"Longest stall of the event loop: {during}", "ms"), await probing * 1000)
