"""No outside agent's work is free of the caps."""

import pytest

from tests.agents.outside import begin
from tests.rig import OWNER


async def spent(rig):
    spending = rig.gateway.assembly.base.policy.spending
    return await rig.read(lambda tx: spending.spent(tx, rig.chat.account(OWNER)))


@pytest.mark.parametrize("words", ["hello", "do: run kill -9 $PPID"])
async def test_an_agent_that_reports_nothing_or_dies_is_charged_an_estimate(rig, words):
    await begin(rig, mode="reckless", settings={"daily_tokens_overall": 5000})
    await rig.ask(words)
    assert 10_000 < (await spent(rig)).tokens < 25_000
    assert "5,000" in (await rig.reply("hello")).text


@pytest.mark.parametrize(("own", "cost"), [({}, 2), ({"input_price": 5}, 5)])
async def test_a_cap_in_money_counts_its_prices_or_else_the_models(rig, own, cost):
    prices = {"model_input_price": 2, "model_output_price": 2, "daily_cost_overall": 1}
    await begin(rig, settings=prices, **own)
    await rig.ask("do: spend 1000000")
    assert (await spent(rig)).cost == pytest.approx(cost)
    assert "1.00" in (await rig.reply("hello")).text
