"""`/diff`, `/run` and their buttons, used by each kind of person."""

import pytest

from tests.core.engine.driving import calling, need_sandbox, use
from tests.gateway.people.access import SECRET, cases, check, forge, stage, unpressed
from tests.rig import OWNER, USER

STALE, NO_RIGHTS, GONE, NONE = "no longer works", "may not use", "no longer kept", "No changes"
COMMANDS = [
    ("/diff", "private", NONE, SECRET, NONE),
    ("/diff all", "group", "+plum", NO_RIGHTS, NO_RIGHTS),
    ("/run cat fruit", "private", "No such file", SECRET, "No such file"),
]
PRESSES = [
    ("diff:1:1", "private", STALE, SECRET, STALE),
    ("diff:1:9", "private", STALE, GONE, STALE),
    ("diff:1:1", "group", STALE),
    ("diff:2:1", "group", "+plum", NO_RIGHTS, NO_RIGHTS),
    ("restore:1:1:99", "private", STALE, "Restored", STALE),
    ("restore:2:1:99", "group", "Restored", NO_RIGHTS, NO_RIGHTS),
    ("restore:99:1:99", "group", STALE),
    ("unrestore:1:1:99", "private", STALE, "that way already", STALE),
    ("unrestore:2:1:99", "group", "that way already", NO_RIGHTS, NO_RIGHTS),
    ("doubtful:1:1:99:restore", "private", STALE, "Restored", STALE),
    ("doubtful:2:1:99:restore", "group", "Restored", NO_RIGHTS, NO_RIGHTS),
    ("doubtful:2:1:99:leave", "group", STALE, NO_RIGHTS, NO_RIGHTS),
    (f"stoprun:1:{'0' * 16}", "private", STALE, "has ended", STALE),
]
ROUTES = {"diff", "doubtful", "restore", "stoprun", "unrestore"}


@pytest.fixture
async def scene(rig, tmp_path):
    (listed := tmp_path / "listed").mkdir()
    await stage(rig, build_scene, workspaces={"listed": {"path": listed}})
    return lambda where, person: rig.chat.group() if where == "group" else rig.chat.dm(person)


async def build_scene(rig):
    await use(rig, calling("write", file_path="fruit", content=SECRET), person=USER)
    await rig.ask("/undo", USER)
    await rig.ask("/workspace listed", OWNER, group := rig.chat.group())
    await use(rig, calling("write", file_path="fruit", content="plum"), place=group)
    await rig.ask("/undo", OWNER, group)


@pytest.mark.parametrize(("typed", "where", "person", "outcome"), cases(COMMANDS))
async def test_a_command(rig, scene, typed, where, person, outcome):
    async def give():
        await rig.ask(typed, person, place)

    await need_sandbox()
    await check(rig, place := scene(where, person), outcome, give(), (NO_RIGHTS, NONE))


@pytest.mark.parametrize(("button", "where", "person", "outcome"), cases(PRESSES))
async def test_a_press(rig, scene, tmp_path, button, where, person, outcome):
    place = scene(where, person)
    await check(rig, place, outcome, forge(rig, person, place, button), (STALE, NO_RIGHTS, GONE))
    left = [(each / "fruit").exists() for each in (rig.workspace(USER), tmp_path / "listed")]
    assert left.count(False) == (outcome == "Restored")


def test_every_button_is_pressed():
    assert unpressed(ROUTES, [row[0] for row in PRESSES]) == []


async def test_an_earlier_workspace_stays_closed_after_the_conversation_has_left_it(rig, scene):
    await rig.ask("/workspace default", OWNER, group := rig.chat.group())
    for button in ("diff:2:1", "restore:2:1:99"):
        assert "holds content from the workspace listed" in await forge(rig, USER, group, button)
    assert "+plum" in (await rig.reply("/diff", OWNER, group)).text


async def test_someone_without_file_tools_sees_no_diff(rig, scene):
    await rig.start(user_tools=["web_search"])
    assert "no rights to those files" in (await rig.reply("/diff", USER)).text
