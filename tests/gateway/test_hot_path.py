"""What a plain turn costs, in counts that no machine's speed changes."""

import asyncio
import os
from contextlib import asynccontextmanager

import pytest

from tests.hosts import children_of
from tests.rig import OWNER, USER


@asynccontextmanager
async def statements(rig):
    db, run = await rig.read(lambda tx: tx._db), []
    db.set_trace_callback(run.append)
    try:
        yield run
    finally:
        await rig.read(lambda tx: db.set_trace_callback(None))


async def turn(rig, person):
    """`Rig.ask` would add its own queries, as it waits for the gateway to settle."""
    rig.clock.advance(5)
    before = len(rig.chat.seen)
    await rig.chat.say(person, rig.chat.dm(person), "And what is the weather like today?")
    await rig.chat.until(lambda: len(rig.chat.seen) > before)
    for sender in rig.gateway.assembly.parts.outbox._senders.values():
        if sender.task:
            await sender.task


@pytest.mark.parametrize("person", [OWNER, USER], ids=["owner", "user"])
async def test_a_warm_turn_takes_few_statements_and_three_transactions(rig, person):
    await rig.start()
    for _ in range(2):
        await turn(rig, person)

    async with statements(rig) as run:
        await turn(rig, person)

    assert len(run) <= 45, "\n".join(run)
    assert sum(each.startswith("BEGIN") for each in run) == run.count("COMMIT") == 3


async def test_an_idle_gateway_runs_no_statement_between_its_sweeps(rig):
    await rig.start()
    await turn(rig, OWNER)
    await rig.gateway._watchdog.look()

    async with statements(rig) as run:
        for _ in range(18):  # Old rows are swept every five minutes.
            rig.clock.advance(15)
            await rig.gateway._watchdog.look()
            await asyncio.sleep(0)

    assert run == []


async def test_a_plain_turn_starts_no_process(rig):
    before = set(children_of(os.getpid()))
    await rig.start()

    await rig.ask("hello")
    await rig.ask("hello", USER)

    assert set(children_of(os.getpid())) <= before
