"""No way round a cap: unanswered requests are charged, and nobody rides on another's turn."""

import pytest

from core.store.people import Spent
from tests.core.engine.driving import calling, hurried, say, screen, steps
from tests.fakes.model import Fail
from tests.rig import OTHER, USER, Gate

WORDS = "word " * 600


async def spent(rig):
    policy = rig.gateway.assembly.base.policy
    return (await rig.read(lambda tx: policy.spending.spent(tx, rig.chat.account(USER)))).tokens


@pytest.mark.parametrize(
    ("command", "ending"), [("", "/stop"), ("/single-turn", "/stop"), ("/side", "/close")]
)
async def test_a_request_that_is_cut_off_is_charged_for_its_input(rig, command, ending):
    rig.model.script = gate = Gate()
    await rig.start(daily_tokens_per_person=1000)
    await say(rig, f"{command} {WORDS}", USER)
    await gate.reached.wait()
    await rig.ask(ending, USER)
    gate.open()
    size = len(rig.model.requests[0].raw)
    assert size / 5 < await spent(rig) < size / 2
    await rig.ask("again", USER)
    assert len(rig.model.requests) == 1


@pytest.mark.parametrize("limits", [{"temp_timeout": 30}, {"temp_timeout": 600, "model_timeout": 20}])
async def test_a_request_that_times_out_is_charged(rig, limits):
    rig.model.script = gate = Gate()
    await rig.start(**limits)
    await say(rig, f"/single-turn {WORDS}", USER)
    await gate.reached.wait()
    async with hurried(rig.clock, 30):
        await rig.settle()
    gate.open()
    assert await spent(rig) > 600


async def test_a_request_that_the_provider_refuses_is_free(rig):
    rig.model.script = steps(Fail(402))
    await rig.start()
    await rig.ask("hello", USER)
    assert await spent(rig) == 0


async def test_a_capped_persons_message_joins_nobodys_turn(rig):
    rig.model.script = steps(gate := Gate(calling("job_list")), "done")
    await rig.start(daily_tokens_per_person=10**6)
    group, policy = rig.chat.group(), rig.gateway.assembly.base.policy
    await rig.read(lambda tx: tx.spending.add(policy.spending.day(tx), rig.chat.account(USER), Spent(10**6)))
    await say(rig, "long job", OTHER, group)
    await gate.reached.wait()
    await say(rig, "and mine", USER, group)
    gate.open()
    await rig.settle()
    assert ["and mine" in each.text for each in rig.model.requests] == [False, False]
    assert "1,000,000 tokens" in screen(rig, group)[-1]
