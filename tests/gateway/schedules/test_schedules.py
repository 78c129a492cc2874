"""Setting schedules, and living with them."""

from dataclasses import replace

import pytest

from core.store.notes import Note
from gateway.features.schedules.runs import RUNS_KEPT
from gateway.features.schedules.scope import MAX_PER_PERSON
from gateway.features.schedules.timezone import zone_named
from tests import database
from tests.fakes.model import Fail
from tests.gateway.inbox.asking import press
from tests.gateway.people.accounts import link
from tests.gateway.schedules.scheduling import (
    DAY,
    HOUR,
    HOURLY,
    MINUTE,
    add,
    agent,
    calls,
    listing,
    runs,
    texts,
    wait,
)
from tests.rig import OTHER, OWNER, USER


@pytest.fixture(autouse=True)
async def started(rig):
    await rig.start()


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"at": "2027-01-15T07:59"}, "in the past. For the user it is now Friday 2027-01-15 08:00 (UTC)"),
        ({"at": "tomorrow"}, "must be an ISO time"),
        ({"at": "2027-01-16"}, "needs a time of day"),
        ({"at": "9999-12-31T23:59-12:00"}, "more than 10 years"),
        ({"cron": "0 9 30 2 *"}, "never fires"),
        ({"cron": "0 9 */31 2 1#5"}, "never fires"),
        ({"cron": "61 9 * * *"}, "Bad minute"),
        ({"cron": "0 0 9 * * *"}, "five fields"),
        ({"cron": "* * * * *"}, "too often"),
        ({"cron": "0,58 0,23 * * 1,2"}, "too often"),
        ({}, "either at or cron"),
        ({"cron": HOURLY, "prompt": "Check"}, "either text or prompt"),
        ({"cron": HOURLY, "text": "x" * 1001}, "at most 1000 characters"),
        ({"action": "remove", "id": 10**30}, "no schedule with that id"),
    ],
)
async def test_a_bad_schedule_gets_a_clear_error_and_no_confirmation(rig, arguments, error):
    (result,) = await add(rig, **{"text": "Tea"} | arguments)
    assert error in result.text


@pytest.mark.parametrize(
    ("arguments", "english", "chinese"),
    [
        ({"at": " 2027-01-15 09:00 ", "cron": ""}, "Next: today at 09:00 (UTC)", "下次：今天 09:00（UTC）"),
        ({"at": "2028-03-01t09:00+08:00"}, "Wed 1 Mar 2028 at 01:00", "2028年3月1日周三 01:00"),
        ({"cron": "5  7 * * *"}, "Every day at 07:05", "每天 07:05"),
        ({"cron": "0 9 * * fri,0"}, "Every Fri, Sun at 09:00", "每周五、周日 09:00"),
        ({"cron": "0 9,18 * * 1-5"}, "Monday to Friday at 09:00, 18:00", "周一至周五 09:00、18:00"),
        ({"cron": "0 9 1,15 * *"}, "On day 1, 15 of each month at 09:00", "每月 1、15 日 09:00"),
        ({"cron": "0 9 L * *"}, "On the last day of each month at 09:00", "每月最后一天 09:00"),
        ({"cron": "*/5 * * * *"}, "Repeats: every 5 minutes\n", "重复规则：每 5 分钟一次\n"),
        ({"cron": "0 */2 * * 6"}, "Every Sat, every 2 hours\n", "每周六，每 2 小时一次\n"),
        ({"cron": "15 9-17 * * *"}, "every hour from 09:15 to 17:15", "09:15 至 17:15 每小时一次"),
        ({"cron": "*/25 * * * *"}, "Repeats: Every 25th minute", "重复规则：`*/25 * * * *`"),
        ({"cron": "0 9 1 * 1"}, "Repeats: At 09:00", "重复规则：`0 9 1 * 1`"),
        ({"cron": "0 9 1-31 * 1-5"}, "Repeats: `0 9 1-31 * 1-5`", "重复规则：`0 9 1-31 * 1-5`"),
        ({"cron": "0 9 1 1 *"}, "Repeats: At 09:00", "重复规则：`0 9 1 1 *`"),
        ({"cron": "0 9 * * 5L"}, "Repeats: At 09:00", "重复规则：`0 9 * * 5L`"),
        ({"cron": "0 9 * * 1#2"}, "Repeats: At 09:00", "重复规则：`0 9 * * 1#2`"),
    ],
)
async def test_the_confirmation_has_the_time_in_words(rig, arguments, english, chinese):
    for language, words in (("en", english), ("zh", chinese)):
        await rig.ask(f"/language {language}")
        assert words in texts(await add(rig, text="Tea", **arguments))[0]


async def test_there_is_a_limit_on_their_number_and_the_list_has_pages(rig):
    await add(rig, cron=HOURLY, text="Tea")
    for _ in range(MAX_PER_PERSON - 1):
        await rig.read(lambda tx: tx.schedules.add(replace(tx.schedules[1], id=0)))
    assert "which is the limit" in (await add(rig, cron=HOURLY, text="Milk"))[0].text
    await press(rig, OWNER, await rig.reply("/schedules"), "42 more")
    assert "#9" in rig.chat.seen[-1].buttons
    assert len(await wait(rig, HOUR) + await wait(rig, 0)) == MAX_PER_PERSON


async def test_a_reminder_needs_no_model_stays_text_and_can_be_snoozed_once_and_done(rig):
    await add(rig, at="2027-01-15T09:00", text="*Tea*")
    asked = len(rig.model.requests)
    (reminder,) = await wait(rig, HOUR)
    assert reminder.text == r"⏰ \*Tea\*"
    snooze = reminder.buttons["Snooze 10 min"]
    await press(rig, OWNER, reminder, "Snooze 10 min")
    assert "Snoozed until today at 09:10" in reminder.text and not reminder.buttons
    assert await press(rig, OWNER, reminder, forged_id=snooze)
    (again,) = await wait(rig, 10 * MINUTE)
    await press(rig, OWNER, again, "Done")
    assert "✓ Done" in again.text and not again.buttons
    assert await wait(rig, 7 * DAY) == [] and len(rig.model.requests) == asked
    assert "no schedules" in await listing(rig)


async def test_snoozing_leaves_a_repeating_reminder_its_times_and_a_reply_quotes_it(rig):
    await add(rig, cron=HOURLY, text="Tea")
    (reminder,) = await wait(rig, HOUR)
    await press(rig, OWNER, reminder, "Snooze 10 min")
    assert [len(await wait(rig, each * MINUTE)) for each in (10, 49, 1)] == [1, 0, 1]
    assert "⏰ Tea" in (await rig.reply("which kind?", reply_to=reminder)).text


async def test_a_run_is_fresh_keeps_its_makers_workspace_and_a_reply_continues_it(rig, tmp_path):
    (folder := tmp_path / "shop").mkdir()
    await rig.start(workspaces={"shop": {"path": folder}})
    await rig.ask("/workspace shop")
    await add(rig, cron=HOURLY, prompt="Check the shop")
    await rig.ask("/new")
    await rig.read(
        lambda tx: tx.conversations.change(
            tx.places["chat:" + rig.chat.dm(OWNER).chat + ":"].conversation, workspace=""
        )
    )
    (result,) = await wait(rig, HOUR)
    assert "schedule:" not in runs(rig)[0].text
    (run,) = await rig.read(
        lambda tx: [tx.conversations[each.conversation] for each in tx.schedule_runs.disposable(1)]
    )
    assert run.workspace == "shop"
    await rig.ask("why?", reply_to=result)
    assert "All is well." in rig.model.requests[-1].text
    await rig.ask("hello")
    heard = rig.model.requests[-1].text
    assert "why?" not in heard and heard.count("All is well.") == 1


async def test_runs_flood_neither_the_lists_nor_the_disk_but_one_that_was_replied_to_stays(rig):
    await add(rig, cron=HOURLY, prompt="Check")
    await rig.ask("why?", reply_to=(await wait(rig, HOUR))[0])
    for answer in ["All is well."] * (RUNS_KEPT + 3) + ["NOTHING_TO_REPORT"] * 4:
        rig.model.script = agent(answer)
        await wait(rig, HOUR)
    kept = await rig.read(lambda tx: tx.conversations.in_place(rig.chat.dm(OWNER).key, "main"))
    assert len(kept) == RUNS_KEPT + 3  # The chat, the run that was replied to, and the latest run.
    assert texts(await rig.ask("/sessions"))[0].count(" Check ·") == 1
    assert "Check" not in (await rig.reply("/tasks")).text


async def test_three_failures_in_a_row_pause_it_and_say_so(rig):
    await add(rig, cron=HOURLY, prompt="Check")
    for answer in [*[broken := Fail(400, "no way")] * 2, "All is well.", broken, broken]:
        rig.model.script = agent(answer)
        (message,) = await wait(rig, HOUR)
    assert "“Check” failed" in message.text and "no way" in message.text and "/retry" not in message.text
    _, paused = await wait(rig, HOUR)
    assert "3 times in a row, so it is paused" in paused.text
    assert await wait(rig, DAY) == [] and "Paused\nLast run: failed" in await listing(rig)
    await press(rig, OWNER, paused, "Resume")
    assert [len(await wait(rig, each)) for each in (0, HOUR)] == [0, 1]


async def test_pause_and_run_now(rig):
    await add(rig, cron=HOURLY, prompt="Check")
    await press(rig, OWNER, await rig.reply("/schedules"), "#1")
    await press(rig, OWNER, rig.chat.seen[-1], "Pause")
    assert await wait(rig, DAY) == []
    await press(rig, OWNER, rig.chat.seen[-1], "Run now")
    assert "All is well" in rig.chat.seen[-1].text
    await wait(rig, 0)
    assert "Paused\nLast run: answered" in await listing(rig)


async def test_a_run_may_remove_its_own_schedule_and_no_other(rig):
    await add(rig, cron="0 9 * * 1", text="Tea")
    await add(rig, cron=HOURLY, prompt="Check", run=calls(action="remove", id=1))
    assert "only its own" in (await wait(rig, HOUR))[0].text
    rig.model.script = agent(calls(action="remove", id=2))
    assert "Schedule 2 is removed" in (await wait(rig, HOUR))[-1].text
    assert await wait(rig, HOUR) == []


async def test_a_run_has_the_rights_and_caps_of_its_time(rig):
    await add(rig, cron=HOURLY, prompt="Check")
    await rig.start(owners=[rig.chat.account(USER)], users=[rig.chat.account(OWNER)], user_tools=["read"])
    await wait(rig, HOUR)
    assert runs(rig)[0].tools == ["read"]
    await rig.start(daily_tokens_per_person=1)
    assert "cap for today is reached" in (await wait(rig, HOUR))[0].text
    await rig.start(users=[rig.chat.account(OTHER)], daily_tokens_per_person=None)
    assert await wait(rig, HOUR) == [] and len(runs(rig)) == 1


async def test_revoking_and_forgetting_remove_a_persons_own_everywhere(rig):
    for person in (OWNER, USER, OTHER):
        await add(rig, person, rig.chat.group(), cron=HOURLY, text=f"Tea for {person}")
    await add(rig, OTHER, cron=HOURLY, text="tangerine")
    await rig.ask(f"/users revoke {rig.chat.account(USER)}")
    await press(rig, OTHER, await rig.reply("/forget", OTHER), "Erase them")
    left = await rig.read(lambda tx: tx.schedules.shared_in(rig.chat.group().key))
    assert [(each.account, each.state) for each in left] == [("chat:101", "active"), ("chat:102", "paused")]
    (reminder,) = await wait(rig, HOUR)
    assert f"Tea for {OWNER}" in reminder.text
    assert b"tangerine" not in database.on_disk(rig.data)


async def test_a_person_has_one_zone_and_repeating_schedules_follow_it(rig):
    assert "gateway's zone, UTC, where it is 08:00" in (await rig.reply("/timezone")).text
    assert "/timezone" in (await add(rig, cron="0 9 * * *", text="Tea"))[0].text
    await add(rig, at="2027-01-15T12:00", text="Milk")
    assert "Asia/Tokyo, where it is 17:00" in (await rig.ask("/timezone tokyo"))[0].text
    assert (
        "today at 21:00 (Asia/Tokyo)" in (shown := await listing(rig))
        and "Jan, at 09:00 (Asia/Tokyo)" in shown
    )
    assert "Asia/Tokyo" in (await rig.reply("/notify quiet 22-7")).text
    await rig.ask("/notify quiet 22-7 Europe/Paris")
    assert "Europe/Paris" in (await rig.reply("/timezone")).text
    assert "Jan, at 09:00 (Europe/Paris)" in await listing(rig)
    assert "no zone called" in (await rig.reply("/timezone ../../etc/passwd")).text
    assert "gateway's zone" in (await rig.ask("/timezone Auto"))[0].text


def test_zones_as_people_type_them():
    typed = {' "new york" ': "America/New_York", "ASIA/SHANGHAI": "Asia/Shanghai", "北京": "Asia/Shanghai"}
    typed |= {"UTC+8": "Etc/GMT-8", "gmt -05:00": "Etc/GMT+5", "utc": "UTC", "UTC+5:30": None, "Mars": None}
    assert {each: zone_named(each) for each in typed} == typed


async def test_a_linked_account_has_its_schedules_paused_with_the_one_that_is_revoked(rig):
    await link(rig, USER, USER)
    await add(rig, USER, rig.guild.dm(USER), cron=HOURLY, text="Tea")
    await rig.ask(f"/users revoke {rig.chat.account(USER)}")
    assert (await rig.read(lambda tx: tx.schedules[1])).state == "paused"
    before = len(rig.guild.seen)
    assert await wait(rig, HOUR) == rig.guild.seen[before:] == []


async def test_forget_takes_the_schedules_and_notes_of_linked_accounts_as_it_says(rig):
    there = USER, rig.guild.dm(USER)
    await link(rig, USER, USER)
    await add(rig, *there, cron=HOURLY, text="Tea")
    note = Note(audience=rig.guild.account(USER), conversation=1, text="Likes medlars")
    await rig.read(lambda tx: tx.notes.add(note))
    assert "medlars" in (await rig.reply("/memory", USER)).text
    await rig.ask("hi", USER, group := rig.guild.group())
    offer = await rig.reply("/forget", USER)
    assert rig.guild.account(USER) in offer.text
    await press(rig, USER, offer, "Erase them")
    assert "no schedules" in await listing(rig, *there)
    assert "medlars" not in (await rig.reply("/memory", USER)).text
    assert await rig.read(lambda tx: tx.conversations.created_by(rig.guild.account(USER), "main"))
    assert await rig.read(lambda tx: tx.presences.readers(tx.places[group.key], 0))
