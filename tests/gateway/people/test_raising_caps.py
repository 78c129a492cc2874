"""Users' default cap, and an owner's press that raises it."""

import pytest

from core.model.types import Usage
from tests.fakes.model import Say
from tests.gateway.inbox.asking import press
from tests.rig import OTHER, OWNER, USER


@pytest.fixture(autouse=True)
def every_request_costs_six_million_tokens(rig):
    rig.model.script = lambda _: Say("ok", usage=Usage(100, 0, 5_999_900))


async def answered(rig, person):
    await rig.ask("/new", person)
    return "ok" in [each.text for each in await rig.ask("hello", person)]


def to_owner(rig):
    return rig.chat.messages(rig.chat.dm(OWNER))


async def test_by_default_a_user_is_stopped_and_the_owner_hears_once_and_raises_it(rig):
    await rig.start(owners=["chat:101"])
    assert [await answered(rig, USER) for _ in range(4)] == [True, True, False, False]
    (told,) = to_owner(rig)
    assert "user (chat:102) has reached the daily cap (12,000,000 of 10,000,000 tokens)" in told.text
    assert await answered(rig, OTHER)
    await press(rig, OWNER, told, "Raise")
    assert "22,000,000" in rig.chat.messages(rig.chat.dm(USER))[-1].text
    assert "not at their cap" in await press(rig, OWNER, told, "Raise")
    await rig.start()
    assert [await answered(rig, USER) for _ in range(3)] == [True, True, False]
    assert "24,000,000 of 22,000,000" in to_owner(rig)[-1].text
    await rig.pass_time(24 * 3600)
    assert "Your cap: 0 of 10,000,000" in (await rig.reply("/usage", USER)).text


@pytest.mark.parametrize(
    ("settings", "person"),
    [({}, OWNER), ({"daily_tokens_per_user": 0}, USER), ({"daily_tokens_per_person": 50_000_000}, USER)],
)
async def test_the_default_binds_no_owner_and_yields_to_the_settings(rig, settings, person):
    await rig.start(**settings)
    assert [await answered(rig, person) for _ in range(3)] == [True] * 3


async def test_usage_offers_to_raise_a_cap_in_money_too(rig):
    await rig.start(daily_cost_per_person=1, model_input_price=1, model_output_price=1)
    assert [await answered(rig, USER) for _ in range(2)] == [True, False]
    await press(rig, OWNER, await rig.reply("/usage"), "Raise")
    assert await answered(rig, USER)


async def test_the_owner_hears_once_that_the_overall_cap_is_reached(rig):
    await rig.start(owners=["chat:101"], daily_tokens_overall=8_000_000)
    assert [await answered(rig, each) for each in (USER, OTHER, USER)] == [True, True, False]
    (told,) = to_owner(rig)
    assert "everyone together is reached (12,000,000 of 8,000,000 tokens)" in told.text
    assert "daily_tokens_overall" in told.text
