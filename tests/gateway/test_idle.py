import asyncio

import pytest


@pytest.mark.parametrize("step", [400, 86_400, -3600])
async def test_an_idle_gateway_stays_idle_after_the_wall_clock_is_set(rig, step):
    await rig.start()
    await rig.ask("hello")
    store = rig.gateway.assembly.base.store
    rig.clock.step(step)
    await rig.pass_time(301)

    asked, run = [], store.run
    store.run = lambda work: asked.append(work) or run(work)
    for _ in range(100):  # Each of these waits for the store's queue, which a busy loop would be refilling.
        await run(lambda tx: None)
        await asyncio.sleep(0)

    assert len(asked) < 10
