"""A cap that an owner sets from the chat, and `/usage` over the week and month."""

from datetime import UTC, datetime

import pytest

from core.model.types import Usage
from tests.fakes.model import Say
from tests.gateway.inbox.asking import press
from tests.gateway.memory.using import link
from tests.gateway.people.test_audit import exported
from tests.gateway.people.test_raising_caps import answered, to_owner
from tests.rig import OTHER, OWNER, USER


@pytest.fixture(autouse=True)
async def every_request_costs_a_thousand_tokens(rig):
    rig.model.script = lambda _: Say("ok", usage=Usage(100, 0, 900))
    await rig.start(owners=["chat:101"], daily_tokens_per_user=3000, max_messages_per_minute=1000)


async def test_a_cap_binds_one_person_across_restarts_until_it_is_changed(rig):
    reply, news = await rig.ask("/usage cap chat:102 1k")
    assert "is now 1,000 tokens" in reply.text
    assert news.place == rig.chat.dm(USER) and "your daily cap to 1,000" in news.text
    await rig.start()
    assert [await answered(rig, each) for each in (USER, USER, OTHER, OTHER)] == [True, False, True, True]
    await rig.ask("/usage cap chat:102 off")
    assert [await answered(rig, USER) for _ in range(3)] == [True] * 3
    await rig.ask("/usage cap chat:102 default")
    assert not await answered(rig, USER)
    assert [each["detail"] for each in await exported(rig)] == ["1,000", "off", "default"]


async def test_a_new_cap_ends_the_days_raise_and_holds_for_linked_accounts(rig):
    elsewhere = await link(rig, USER)
    await rig.ask("/usage cap chat:102 1000")
    assert await answered(rig, USER)
    await press(rig, OWNER, to_owner(rig)[-1], "Raise")
    await rig.ask("/usage cap chat:102 1000")
    assert "Your cap: 1,000 of 1,000" in (await rig.reply("/usage", USER, elsewhere)).text


async def test_an_unclear_amount_or_person_changes_nothing(rig):
    for amount in ("0", "-5", "1.5", "1,00", "9999999M", "lots", "1e9"):
        assert "whole number of tokens" in (await rig.reply(f"/usage cap chat:102 {amount}")).text
        await rig.pass_time(60)
    assert "exactly one" in (await rig.reply("/usage cap nobody 5M")).text
    assert await exported(rig) == []


async def test_the_week_begins_on_monday_and_the_month_on_the_first(rig):
    for month, day in ((3, 31), (4, 1), (4, 6), (4, 7), (4, 8)):  # The 7th is a Monday.
        await rig.pass_time(datetime(2031, month, day, 12, tzinfo=UTC).timestamp() - rig.clock.wall())
        assert await answered(rig, USER)
    own = (await rig.reply("/usage", USER)).text
    assert "used 1,000 tokens.\nThis week: 2,000 tokens.\nThis month: 4,000 tokens." in own
    assert "- user: 1,000 tokens · 2,000 tokens · 4,000 tokens" in (await rig.reply("/usage")).text
    assert "user" not in (await rig.reply("/usage", place=rig.chat.group())).text
