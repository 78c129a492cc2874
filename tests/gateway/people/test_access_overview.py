"""`/tasks`, and the buttons of `/help`, `/status` and a request to be let in, used by each kind of person."""

import pytest

from adapters.contract import Place
from core.store.questions import StandingApproval
from gateway.chat.declare import tag_of
from tests.gateway.inbox.asking import NAME, asked, press
from tests.gateway.people.access import SECRET, cases, check, forge, shown_since, stored, unpressed
from tests.rig import OTHER, OWNER, STRANGER, USER

OWNERS_ONLY, STALE, NO_TASK = "Only an owner", "no longer works", "There is no task"
NO_ASKING, SETTLED = "You can ask only", "settled already"
REFUSALS = OWNERS_ONLY, STALE, NO_TASK, NO_ASKING, SETTLED

COMMANDS = [
    ("/tasks", "private", "**1** Private · user", SECRET, "Nothing is under way"),
    ("/tasks", "group", "**2** migrate · user", "Under way elsewhere: 2", "migrate"),
    ("/tasks 1", "private", "Private", SECRET, NO_TASK),
    ("/tasks 1 how far?", "private", NO_ASKING, "echo:", NO_TASK),
    ("/tasks 1 how far?", "group", NO_TASK),
    ("/tasks 2 how far?", "private", "echo:", "echo:", NO_TASK),
    ("/tasks 2 how far?", "group", "echo:"),
    ("/tasks 3 how far?", "private", NO_ASKING, "echo:", NO_TASK),
    ("/tasks 3 how far?", "group", NO_TASK),
]
BUTTONS = [
    ("overview:0", "private", "Other people's", "Waiting for you", "Nothing is under way"),
    ("overview:999", "group", "migrate", "migrate", "migrate"),
    ("overview-show:1", "private", "Private", SECRET, NO_TASK),
    ("overview-show:1", "group", NO_TASK),
    ("overview-show:99", "private", NO_TASK),
    ("overview-ask:1", "private", NO_ASKING, "What to ask", NO_TASK),
    ("overview-ask:1", "group", NO_TASK),
    ("overview-ask:99", "private", NO_TASK),
    ("overview-stop:1", "private", "Stopped: Private", "Stopped: migrate", NO_TASK),
    ("overview-stop:1", "group", NO_TASK),
    ("overview-stop:2", "group", "Stopped: migrate"),
    ("overview-stop:99", "private", NO_TASK),
    ("help:work", "group", "`/jobs`"),
    ("help:opening", "group", STALE),
    ("unapprove:1", "private", "Revoked", OWNERS_ONLY, OWNERS_ONLY),
    ("unapprove:2", "private", STALE, OWNERS_ONLY, OWNERS_ONLY),
    (f"admit:{tag_of('chat:104')}", "private", "is now a user", OWNERS_ONLY, OWNERS_ONLY),
    (f"admit:{tag_of('chat:105')}", "private", SETTLED, OWNERS_ONLY, OWNERS_ONLY),
]
ROUTES = {"overview", "overview-show", "overview-ask", "overview-stop", "help", "unapprove", "admit"}


@pytest.fixture
async def scene(rig):
    """Questions hold up the user's conversations: 1 in private, 2 in the group and 3 in a closed thread."""
    await rig.start()
    group = rig.chat.group()
    closed = Place(group.platform, group.chat, "t9", secluded=True)
    for place, question in ((None, SECRET), (group, "Which?"), (closed, SECRET)):
        await asked(rig, NAME | {"question": question}, person=USER, place=place, timeout=-1)
    standing = StandingApproval(conversation=2, account="chat:101", need="network")
    await rig.read(lambda tx: tx.standing_approvals.add(standing))
    await rig.ask("hello", STRANGER, group)
    return lambda where, person: group if where == "group" else rig.chat.dm(person)


def test_every_button_has_a_row():
    assert unpressed(ROUTES, [row[0] for row in BUTTONS]) == []


@pytest.mark.parametrize(("typed", "where", "person", "outcome"), cases(COMMANDS))
async def test_a_command(rig, scene, typed, where, person, outcome):
    async def give():
        await rig.ask(typed, person, place)

    await check(rig, place := scene(where, person), outcome, give(), REFUSALS)


@pytest.mark.parametrize(("button", "where", "person", "outcome"), cases(BUTTONS))
async def test_a_button(rig, scene, button, where, person, outcome):
    place = scene(where, person)
    await check(rig, place, outcome, forge(rig, person, place, button), REFUSALS)


async def test_a_stranger_gets_nothing(rig, scene):
    before, count = stored(rig), len(rig.chat.seen)
    for typed, where, *_ in COMMANDS:
        await rig.ask(typed, STRANGER, scene(where, STRANGER))
    for button, where, *_ in BUTTONS:
        assert "not allowed" in await forge(rig, STRANGER, scene(where, STRANGER), button)
    assert stored(rig) == before
    assert "migrate" not in shown_since(rig, count)


async def test_a_user_cannot_stop_an_owners_work(rig):
    await rig.start()
    card = await asked(rig, place=rig.chat.group(), timeout=-1)
    assert "more rights" in await forge(rig, OTHER, card.place, "overview-stop:1")
    assert "Stopped" in await forge(rig, OWNER, rig.chat.dm(OWNER), "overview-stop:1")
    assert "Nothing is running there" in await forge(rig, OWNER, rig.chat.dm(OWNER), "overview-stop:1")


async def test_status_shows_a_standing_approval_until_it_is_revoked(rig, scene):
    group = rig.chat.group()
    assert (await rig.reply("/status", USER, group)).buttons == {}
    status = await rig.reply("/status", OWNER, group)
    assert "Always allowed for owner: network" in status.text
    await press(rig, OWNER, status, "Revoke")
    assert "Always allowed" not in (await rig.reply("/status", OWNER, group)).text
