"""What schedules cost while none is due."""

import asyncio
from functools import partial

from core.store.database import Store
from core.store.schedules import Schedule
from core.support.clock import STEP_NOTICED_SECONDS, Clock
from gateway.cli.home import GATEWAY_DATABASE
from tests.bench.contenders import OWNER
from tests.bench.report import Row
from tests.bench.rig import rigs
from tests.bench.sizes import sized

_COUNT = sized(10_000, 100)
_SECONDS = sized(STEP_NOTICED_SECONDS + 5, 1)
"""This is long enough for the scheduler's look at the wall clock."""


async def idle(report):
    """Two gateways rest side by side, and only one has schedules."""
    async with rigs(["Sidegate"] * 2) as both:
        for rig, count in zip(both, (0, _COUNT), strict=True):
            await rig.start()
            await rig.stop()
            async with Store.open(rig.home / "data" / GATEWAY_DATABASE, Clock()) as store:
                await store.run(partial(_add, rig.platform, count))
            await rig.start()
        await asyncio.sleep(5)  # What is imported after the start must not count.
        before = [rig.cpu() for rig in both]
        await asyncio.sleep(_SECONDS)
        without, with_them = (rig.cpu() - start for rig, start in zip(both, before, strict=True))
    row = Row(f"CPU that {_COUNT:,} idle schedules add in {_SECONDS} s", "ms", at_most=20)
    report.own(row, max(0, with_them - without) * 1000)


def _add(platform, count, tx):
    own = {"account": platform.account(OWNER), "place": platform.dm(OWNER).key, "private": True}
    for number in range(count):
        tx.schedules.add(
            Schedule(**own, kind="text", text="Tea", cron="0 9 * * *", due=tx.now + 3600 + number)
        )
