"""Daily caps and `/usage`."""

import pytest

from core.model.types import Usage
from tests.fakes.model import Say, call
from tests.gateway.people.accounts import link
from tests.rig import OTHER, OWNER, USER

HOUR = 3600  # the clock starts at 08:00 UTC
HUNDRED = Usage(90, 0, 10)


@pytest.fixture(autouse=True)
def every_request_costs_a_hundred_tokens(rig):
    def answer(request):
        calls = {
            "delegate": [call("subagent", description="d", prompt="look")],
            "loop": [call("list_agents")],
            "No subagents.": [call("list_agents")],
        }.get(request.last, [])
        return Say("" if calls else "ok", calls, usage=HUNDRED)

    rig.model.script = answer


def used(amount):
    return f"Today you have used {amount}.\nThis week: {amount}.\nThis month: {amount}."


async def texts(rig, *arguments, **options):
    return [each.text for each in await rig.ask(*arguments, **options)]


async def test_a_person_is_warned_once_at_four_fifths_and_stopped_at_the_cap(rig):
    await rig.start(daily_tokens_per_person=1000)
    shown = [await texts(rig, "hello", USER) for _ in range(11)]
    assert shown[7] == ["ok", "Your spending today is at 800 of 1,000 tokens."]
    assert shown[:7] + shown[8:9] == [["ok"]] * 8
    assert shown[9][0] == "ok" and "user (chat:102) has reached the daily cap" in shown[9][1]
    assert shown[10][0].startswith("Stopped: your cap for today is reached (1,000 of 1,000 tokens).")
    assert len(rig.model.requests) == 10
    assert await texts(rig, "hello", OTHER) == ["ok"]


async def test_a_cap_stops_a_turn_between_steps(rig):
    await rig.start(daily_tokens_per_person=300)
    assert "cap for today is reached" in (await rig.reply("loop")).text
    assert len(rig.model.requests) == 3


async def test_the_overall_cap_stops_everyone(rig):
    await rig.start(daily_tokens_overall=200)
    await rig.ask("hello", USER)
    assert any("overall spending is at 200" in each.text for each in await rig.ask("hello", OTHER))
    assert "overall cap is reached" in (await rig.reply("hello", OWNER)).text


async def test_a_cap_outlasts_a_restart_and_ends_at_local_midnight(rig):
    await rig.start(daily_tokens_per_person=100, timezone="Asia/Shanghai")
    await rig.ask("hello")
    await rig.start()
    await rig.pass_time(8 * HOUR - 1)
    assert "Stopped" in (await rig.reply("hello")).text
    await rig.pass_time(1)
    assert "ok" in await texts(rig, "hello")


@pytest.mark.parametrize(
    ("text", "requests"),
    [("/side what now?", 1), ("/single-turn what is QUIC?", 1), ("delegate", 3), ("/compact", 1)],
)
async def test_every_kind_of_request_counts_and_is_capped(rig, text, requests):
    await rig.start(daily_tokens_per_user=0)
    for _ in range(3):
        await rig.ask("word " * 500, USER)
    await rig.ask(text, USER)
    spent = 100 * (3 + requests)
    assert (await rig.reply("/usage", USER)).text == used(f"{spent} tokens")
    await rig.start(daily_tokens_per_person=spent)
    await rig.ask(text, USER)
    assert len(rig.model.requests) == 3 + requests


async def test_money_follows_the_prices_with_cached_tokens_at_their_own(rig):
    rig.model.script = lambda _: Say("ok", usage=Usage(3000, 2000, 500))
    prices = {"model_input_price": 1, "model_cached_price": 0.1, "model_output_price": 4}
    await rig.start(daily_cost_per_person=0.005, daily_tokens_per_user=0, **prices)
    await rig.ask("hello", USER)
    assert (await rig.reply("/usage", USER)).text == (
        used("3,500 tokens, costing 0.0032") + "\nYour cap: 0.0032 of 0.0050."
    )
    await rig.ask("hello", USER)
    assert "reached (0.0064 of 0.0050)" in (await rig.reply("hello", USER)).text


async def test_linked_accounts_share_a_cap(rig):
    await rig.start(daily_tokens_per_person=100)
    await link(rig, USER, USER)
    await rig.ask("hello", USER)
    assert "Stopped" in (await rig.reply("hello", USER, rig.guild.dm(USER))).text


async def test_forgetting_does_not_reset_a_cap(rig):
    await rig.start(daily_tokens_per_person=100)
    await rig.ask("hello", USER)
    await rig.chat.press(USER, await rig.reply("/forget", USER), "Erase")
    await rig.settle()
    assert "Stopped" in (await rig.reply("hello", USER)).text


async def test_only_an_owner_sees_what_others_spend_and_only_in_private(rig):
    await rig.start(daily_tokens_per_user=0)
    await rig.ask("hello", USER)
    shown = (await rig.reply("/usage")).text
    assert shown.startswith(used("0 tokens")) and "\n- user: 100 tokens · 100 tokens · 100 tokens\n" in shown
    assert await texts(rig, "/usage", OTHER) == [used("0 tokens")]
    assert await texts(rig, "/usage", OWNER, rig.chat.group()) == [used("0 tokens")]
