"""The access table's rows for schedules. The user has one in private, #1, and one in the group, #2."""

import sqlite3
from contextlib import closing

import pytest

from tests.gateway.people import access
from tests.gateway.people.access import SECRET, cases, check, forge, unpressed
from tests.gateway.schedules.scheduling import HOUR, HOURLY, add, agent, wait
from tests.rig import STRANGER, USER

UNKNOWN, NOT_YOURS, STALE, NONE = (
    "no schedule #",
    "someone else's",
    "no longer works",
    "There are no schedules",
)
NO_ID = "no schedule with that id"
REFUSALS = (UNKNOWN, NO_ID, NOT_YOURS, STALE, NONE)
REMOVE = 'schedule:{"action": "remove", "id": %d}'

COMMANDS = [
    ("/schedules", "dm", NONE, SECRET, NONE),
    ("/schedules", "group", "Tea"),
    ("/schedules", "other group", NONE),
    ("/schedules 1", "dm", UNKNOWN, SECRET, UNKNOWN),
    ("/schedules 1", "group", UNKNOWN),
    ("/timezone Tokyo", "group", "Asia/Tokyo"),
]
TOOL_CALLS = [
    ('schedule:{"action": "list"}', "group", "Tea"),
    (REMOVE % 1, "group", NO_ID),
    (REMOVE % 1, "dm", NO_ID, "Deleted", NO_ID),
    (REMOVE % 2, "group", "Deleted", "Deleted", NOT_YOURS),
]
BUTTONS = [
    ("schedules:0", "dm", NONE, SECRET, NONE),
    ("schedules:8", "group", STALE),
    ("schedule:1:show", "group", UNKNOWN),
    ("schedule:1:delete", "dm", UNKNOWN, "Deleted", UNKNOWN),
    ("schedule:2:show", "other group", UNKNOWN),
    ("schedule:2:pause", "group", "Paused", "Paused", NOT_YOURS),
    ("schedule:2:resume", "group", NOT_YOURS, "Next", NOT_YOURS),
    ("schedule:2:run", "group", NOT_YOURS, "⏰ Tea", NOT_YOURS),
    ("schedule:2:delete", "group", "Deleted", "Deleted", NOT_YOURS),
    ("schedule:9:run", "dm", UNKNOWN),
    ("reminder:1:done", "group", STALE),
    ("reminder:2:10", "group", NOT_YOURS, "Snoozed", NOT_YOURS),
    ("reminder:9:done", "dm", STALE),
]
ROUTES = {"schedules", "schedule", "reminder"}


@pytest.fixture(autouse=True)
async def scheduled(rig):
    await access.stage(rig, build_scene)


async def build_scene(rig):
    await add(rig, USER, cron=HOURLY, text=SECRET)
    await add(rig, USER, rig.chat.group(), cron=HOURLY, text="Tea")
    await wait(rig, HOUR)


def stored(rig):
    with closing(sqlite3.connect(rig.data / "sidegate.db")) as db:
        return [db.execute(f"SELECT * FROM {name}").fetchall() for name in ("schedules", "reminders")]


def place_of(rig, where, person):
    return {"dm": rig.chat.dm(person), "group": rig.chat.group(), "other group": rig.chat.group(2)}[where]


@pytest.mark.parametrize(("typed", "where", "person", "outcome"), cases(COMMANDS + TOOL_CALLS))
async def test_commands(rig, typed, where, person, outcome):
    place, rig.model.script = place_of(rig, where, person), agent()
    await check(rig, place, outcome, rig.ask(typed, person, place), REFUSALS, stored)


@pytest.mark.parametrize(("button", "where", "person", "outcome"), cases(BUTTONS))
async def test_buttons(rig, button, where, person, outcome):
    place = place_of(rig, where, person)
    reminder = rig.chat.messages(rig.chat.group())[-1]

    async def press():
        toast = await forge(rig, person, place, button)
        return reminder.text if reminder.earlier_texts else toast

    await check(rig, place, outcome, press(), REFUSALS, stored)


async def test_a_stranger_changes_and_sees_nothing(rig):
    before, count, group = stored(rig), len(rig.chat.seen), rig.chat.group()
    for typed, *_ in COMMANDS:
        await rig.ask(typed, STRANGER, group)
    for button, *_ in BUTTONS:
        await forge(rig, STRANGER, group, button)
    assert stored(rig) == before and "Tea" not in access.shown_since(rig, count)
    assert unpressed(ROUTES, [row[0] for row in BUTTONS]) == []
