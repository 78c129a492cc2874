"""Notices leave a part of a bot's overall rate to answers."""

import asyncio

from adapters.contract import Rate
from gateway.delivery.pacing import Budget
from tests.fakes.clock import ManualClock


async def test_an_answer_passes_a_flood_of_notices_which_then_goes_on():
    async def write(wait, name):
        await wait()
        budget.spend()
        written.append(name)

    budget, written = Budget([Rate(10, 1)], clock := ManualClock()), []
    flood = asyncio.gather(*(write(budget.wait_behind, number) for number in range(12)))
    await clock.armed(2)
    await write(budget.wait, "answer")
    assert written == [*range(8), "answer"]
    clock.advance(1.1)
    await flood
    assert written[9:] == [8, 9, 10, 11]
