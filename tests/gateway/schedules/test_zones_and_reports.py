"""A schedule's named zone, and what the chat's agent knows of its messages."""

import pytest

from tests.gateway.schedules.scheduling import HOUR, HOURLY, add, calls, texts, wait
from tests.rig import OWNER, Gate


@pytest.fixture(autouse=True)
async def started(rig):
    await rig.start()


@pytest.mark.parametrize("key", ["tz", "timezone", "timeZone", "zone"])
@pytest.mark.parametrize("when", [{"cron": "0 18 * * *"}, {"at": "2027-01-15T18:00"}])
async def test_a_named_zone_holds_and_outlasts_a_change_of_the_persons_own(rig, key, when):
    assert "18:00 (Asia/Tokyo)" in texts(await add(rig, text="Tea", **when, **{key: "Asia/Tokyo"}))[-1]
    await rig.ask("/timezone New York")
    await rig.start()
    assert await wait(rig, HOUR - 1) == []
    assert "Tea" in texts(await wait(rig, 1))[0]


async def test_an_unknown_zone_is_refused_and_two_zones_make_two_schedules(rig):
    assert "'Mars/Base' is no time zone" in texts(await add(rig, text="Tea", cron=HOURLY, tz="Mars/Base"))[-1]
    for number, zone in enumerate(("Tokyo", "Paris"), 1):
        assert f"id {number}," in texts(await add(rig, text="Tea", cron="0 9 * * *", tz=zone))[-1]


async def test_est_has_summer_time_and_an_offset_must_agree_with_a_named_zone(rig):
    said = texts(await add(rig, text="Tea", at="2027-07-15T09:00-04:00", tz="EST"))[-1]
    assert "09:00 (America/New_York)" in said
    said = texts(await add(rig, text="Tea", at="2027-07-15T09:00Z", tz="Asia/Tokyo"))[-1]
    assert "offset that is not Asia/Tokyo's" in said


async def test_the_agent_knows_the_latest_report_once(rig):
    reports = iter(["The disk is half full.", "The disk is full.", "NOTHING_TO_REPORT"])
    await add(rig, prompt="Check", cron=HOURLY, run=lambda _: next(reports))
    for _ in range(3):
        await wait(rig, HOUR)
    await rig.start()
    for text in ("why?", "and?"):
        await rig.ask(text)
        heard = rig.model.requests[-1].text
        assert heard.count("The disk is full.") == 1 and "half" not in heard and "NOTHING_TO" not in heard


@pytest.mark.parametrize("pure", [False, True])
async def test_the_agent_knows_a_reminder_unless_the_chat_is_pure(rig, pure):
    await add(rig, text="Water the ferns", cron=HOURLY)
    await rig.ask("/new")
    if pure:
        await rig.ask("/pure-chat")
    await wait(rig, HOUR)
    await rig.ask("why?")
    assert ("Water the ferns" in rig.model.requests[-1].text) != pure


async def test_a_reminder_does_not_break_into_a_running_turn(rig):
    await add(rig, text="Water the ferns", at="2027-01-15T08:00:05")
    rig.model.script = gate = Gate(calls(action="list"))
    await rig.chat.say(OWNER, dm := rig.chat.dm(OWNER), "work")
    await gate.reached.wait()
    rig.clock.advance(5)
    await rig.chat.shown(dm, "⏰ Water")
    rig.model.script = lambda _: "done"
    gate.open()
    await rig.settle()
    assert "Meanwhile" not in rig.model.requests[-1].text
    await rig.ask("why?")
    assert "Meanwhile" in rig.model.requests[-1].text
