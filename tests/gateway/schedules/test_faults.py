"""The faults that users of other gateways' schedules report, under the names that they go by."""

import asyncio
import time
from itertools import count

import pytest

from adapters.contract import Forbidden, Unavailable
from gateway.features.schedules.scheduler import RUNS_AT_ONCE
from tests.fakes.model import Say, call
from tests.gateway.inbox.asking import asks, press
from tests.gateway.schedules.scheduling import (
    DAY,
    HOUR,
    HOURLY,
    MINUTE,
    add,
    agent,
    calls,
    card,
    listing,
    runs,
    set_clock,
    texts,
    ticked,
    wait,
)
from tests.rig import OWNER, USER, Gate

NEW_YORK = "America/New_York"


@pytest.fixture(autouse=True)
async def started(rig):
    await rig.start()


async def test_silently_skipped_it_fires_by_its_own_alarm_after_stop_and_new(rig):
    await add(rig, at="2027-01-15T08:00:30", text="Tea")
    await rig.ask("/stop")
    await rig.ask("/new")
    assert await wait(rig, 29) == []
    rig.clock.advance(1)
    await rig.chat.shown(rig.chat.dm(OWNER), "⏰ Tea")


async def test_silently_skipped_downtime_gives_one_run_marked_late(rig):
    await add(rig, cron=HOURLY, text="Tea")
    await add(rig, cron=HOURLY, prompt="Check")
    await rig.stop()
    rig.clock.advance(5.5 * HOUR)
    before = len(rig.chat.seen)
    await rig.start()
    await wait(rig, 0)
    late = "\n\nLate: this was due today at 09:00 (UTC)."
    reminder, result = texts(rig.chat.seen[before:])
    assert (reminder, result.endswith(f"All is well.{late}")) == (f"⏰ Tea{late}", True)
    assert "late: its time was today at 09:00" in runs(rig)[0].last
    on_time = texts(await wait(rig, HOUR / 2))
    assert len(on_time) == 2 and "Late" not in str(on_time)


async def test_silently_skipped_a_clock_that_was_a_year_ahead_leaves_no_gap(rig):
    await add(rig, cron=HOURLY, text="Tea")
    rig.clock.step(365 * DAY)
    assert len(await wait(rig, 0)) == 1
    rig.clock.step(-365 * DAY)
    assert [len(await wait(rig, each)) for each in (0, HOUR, HOUR)] == [0, 0, 1]


async def test_silently_skipped_a_run_that_holds_up_the_next_says_so_once_and_never_overlaps(rig):
    await add(rig, cron=HOURLY, prompt="Check", run=lambda _: asks(timeout=-1))
    (question,) = await wait(rig, HOUR)
    assert "Which database" in (await rig.reply("/pending")).text
    held_up = [text for _ in range(3) for text in texts(await wait(rig, HOUR))]
    assert len(held_up) == len(runs(rig)) == 1 and "is due again" in held_up[0]
    assert "still going on" in await press(rig, OWNER, await card(rig), "Run now")
    rig.model.script = agent()
    await press(rig, OWNER, question, "SQLite")
    await wait(rig, 0)
    assert len(runs(rig)) == 2 and "its time was today at 10:00" in runs(rig)[1].last


async def test_wrong_zone_the_model_is_told_the_persons_time_and_nine_is_their_nine(rig):
    await rig.ask("/timezone Asia/Shanghai")
    confirmation, _ = await add(rig, at="2027-01-16T09:00", text="Tea")
    assert b"[Sent Friday 2027-01-15 16:00 +08:00]" in rig.model.requests[0].raw
    assert "Next: tomorrow, Sat 16 Jan, at 09:00 (Asia/Shanghai)" in texts([confirmation])[0]
    assert [len(await wait(rig, each)) for each in (17 * HOUR - 1, 1)] == [0, 1]


@pytest.mark.parametrize(
    ("start", "cron", "expected"),
    [
        ("2027-03-14T00:00-05:00", "30 2 * * *", [4]),  # 02:30 doesn't exist, so it fires at 03:00.
        ("2027-11-07T00:00-04:00", "30 1 * * *", [3]),  # 01:30 comes twice.
        ("2027-11-07T00:00-04:00", "0,30 1 * * *", [2, 3]),
        ("2027-03-14T00:00-05:00", HOURLY, [2, 4, 6, 8]),
        ("2027-11-07T00:00-04:00", HOURLY, [2, 4, 6, 8]),
    ],
)
async def test_wrong_zone_each_time_fires_once_when_daylight_saving_changes(rig, start, cron, expected):
    set_clock(rig, start)
    await rig.ask(f"/timezone {NEW_YORK}")
    await add(rig, cron=cron, text="Tea")
    assert [half for half in range(1, 9) for _ in await wait(rig, HOUR / 2)] == expected


async def test_wrong_zone_the_machines_own_zone_follows_daylight_saving_too(rig, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setenv("TZ", NEW_YORK)
        time.tzset()
        try:
            await rig.start(timezone=None)
            set_clock(rig, "2027-03-13T10:00-05:00")
            assert "at 09:00 (EDT)" in texts(await add(rig, cron="0 9 * * *", text="Tea"))[0]
        finally:
            patched.undo()
            time.tzset()


async def test_repeated_after_restart_or_a_step_back_of_the_clock(rig):
    await add(rig, cron=HOURLY, text="Tea")
    await add(rig, at="2027-01-15T09:00", prompt="Check")
    assert len(await wait(rig, HOUR)) == 2
    before = len(rig.chat.seen)
    await rig.start()
    rig.clock.step(-HOUR / 2)
    await wait(rig, 0)
    await wait(rig, HOUR / 2)
    assert rig.chat.seen[before:] == []
    assert texts(await wait(rig, HOUR)) == ["⏰ Tea"]


async def test_repeated_after_restart_a_run_that_is_cut_off_is_taken_up_and_answers_once(rig):
    await add(rig, cron=HOURLY, prompt="Check", run=(gate := Gate()))
    rig.clock.advance(HOUR)
    await gate.reached.wait()
    rig.model.script = agent()
    await rig.start()
    gate.open()
    await wait(rig, 0)
    assert sum("All is well" in each.text for each in rig.chat.seen) == 1


async def test_never_delivered_it_waits_out_an_outage(rig):
    await add(rig, at="2027-01-15T09:00", text="Tea")
    rig.chat.failures["send"].append(Unavailable("down"))
    rig.clock.advance(HOUR)
    await rig.clock.armed(within=10)
    await rig.start()
    await wait(rig, MINUTE)
    assert sum("⏰ Tea" in each.text for each in rig.chat.seen) == 1


async def test_never_delivered_what_a_group_refuses_goes_to_the_private_chat(rig):
    await add(rig, USER, rig.chat.group(), at="2027-01-15T09:00", text="Tea")
    rig.chat.failures["send"].append(Forbidden("kicked"))
    (reminder,) = await wait(rig, HOUR)
    assert reminder.place == rig.chat.dm(USER) and "⏰ Tea" in reminder.text


async def test_jobs_breed_jobs_a_run_cannot_add_any_but_a_reply_to_it_can(rig):
    await add(rig, cron=HOURLY, prompt="Check", run=calls(cron=HOURLY, prompt="Breed"))
    (result,) = await wait(rig, HOUR)
    assert "can't add schedules" in result.text
    confirmation, _ = await add(rig, reply_to=result, cron=HOURLY, text="Tea")
    assert "Reminder #2" in texts([confirmation])[0] and "[Schedule 1" in rig.model.requests[-1].text


async def test_jobs_breed_jobs_not_through_a_subagent_nor_when_its_report_wakes_the_run(rig):
    gate = Gate(calls(cron=HOURLY, prompt="Breed"))

    def script(request):
        if request.last.startswith("[Schedule"):
            return Say(calls=[call("subagent", description="Help", prompt="Breed", run_in_background=True)])
        if request.messages[-1]["role"] == "tool":
            return f"Result: {request.last}"
        return gate(request) if request.last.startswith("Breed") else calls(cron=HOURLY, prompt="Breed")

    await add(rig, cron=HOURLY, prompt="Check")
    rig.model.script = script
    rig.clock.advance(HOUR)
    await rig.chat.shown(rig.chat.dm(OWNER), "From")
    gate.open()
    await wait(rig, 0)
    assert "schedule was refused" in rig.model.requests[-1].text
    assert "can't add schedules" in rig.model.requests[-1].last
    assert "Breed" not in await listing(rig)


@pytest.mark.parametrize("command", ["/side", "/single-turn"])
async def test_jobs_breed_jobs_not_from_a_side_chat_or_research(rig, command):
    rig.model.script = agent()
    await rig.ask(f'{command} schedule:{{"cron": "{HOURLY}", "text": "Tea"}}')
    assert "schedule was refused" in rig.model.requests[-1].last


@pytest.mark.parametrize("answer", ["NOTHING_TO_REPORT", " **NOTHING_TO_REPORT**.\n"])
async def test_needless_messages_a_run_with_nothing_to_report_shows_nothing(rig, answer):
    await add(rig, cron=HOURLY, prompt="Check")
    replies = iter([Say("I will\nlook\nat it.", calls=[call("glob", pattern="*")]), answer])
    rig.model.script, before = lambda _: next(replies), len(rig.chat.seen)
    await wait(rig, HOUR)
    assert rig.chat.seen[before:] == []
    assert "Last run: nothing to report, today at 09:00" in await listing(rig)


async def test_needless_messages_but_words_beside_the_marker_are_never_lost(rig):
    await add(rig, cron=HOURLY, prompt="Check", run="The disk is full.\nNOTHING_TO_REPORT")
    assert texts(await wait(rig, HOUR))[0].endswith("The disk is full.")


async def test_old_schedule_survives_neither_removal_nor_deletion_nor_a_second_add(rig):
    for text in ("Tea", "Coffee", "Milk", "Milk"):
        await add(rig, cron=HOURLY, text=text)
    assert "Deleted the schedule “Tea”" in (await add(rig, action="remove", id=1))[0].text
    await press(rig, OWNER, await card(rig, 2), "Delete")
    await rig.start()
    assert texts(await wait(rig, HOUR)) == ["⏰ Milk"]


async def test_old_schedule_survives_not_as_a_run_under_way(rig):
    confirmation, _ = await add(rig, cron=HOURLY, prompt="Check", run=(gate := Gate()))
    rig.clock.advance(HOUR)
    await gate.reached.wait()
    await press(rig, OWNER, confirmation, "Delete")
    gate.open()
    assert await rig.read(lambda tx: tx.conversations.at_work()) == []


async def test_jobs_starve_others_slow_runs_hold_up_no_chat_reminder_or_other_person(rig):
    gate, numbers = Gate(), count()
    for _ in range(5):
        await add(rig, cron="0 9 * * *", prompt=f"Slow {next(numbers)}")
    await add(rig, cron="0 9 * * *", text="Tea")
    await add(rig, USER, cron="0 9 * * *", prompt="Quick")
    rig.model.script = agent(lambda request: gate(request) if "Slow" in request.last else "All is well.")
    rig.clock.advance(HOUR)
    await rig.chat.say(OWNER, dm := rig.chat.dm(OWNER), "hello")
    await asyncio.gather(*(rig.chat.shown(dm, each) for each in ("⏰ Tea", "hello")))
    await rig.chat.shown(rig.chat.dm(USER), "All is well")
    await ticked(rig)
    assert len(await rig.read(lambda tx: tx.schedules.running())) == RUNS_AT_ONCE
    rig.clock.advance(2 * MINUTE)
    await ticked(rig)
    assert len(await rig.read(lambda tx: tx.schedules.running())) == 2 * RUNS_AT_ONCE
    gate.open()
    await wait(rig, 0)
    assert len(runs(rig)) == 6
