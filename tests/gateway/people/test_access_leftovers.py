"""The access table's rows for what a closed task has left."""

import shutil

import pytest

from tests.core.sandboxing import git, write
from tests.gateway.features.looking import press
from tests.gateway.people.access import cases, check, forge, stage, unpressed
from tests.rig import OWNER, STRANGER, USER, script

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")

REFUSALS = NOT_YOURS, STALE = "Only whoever began", "no longer works"
COMMANDS = []
BUTTONS = [
    ("bringback:1", "thread", "draft.txt", "draft.txt", NOT_YOURS),
    ("bringback:1", "group", STALE),
    ("bringback:1", "private", STALE),
    ("bringback:9", "thread", STALE),
]
ROUTES = {"bringback"}


def draft(rig):
    (folder,) = rig.data.glob("workspaces/tasks/*")
    return folder / "draft.txt"


async def build_scene(rig):
    """The user has discarded a task's work, and opened the task again."""
    shop = write(rig.data.parent / "shop/a.txt").parent
    git(shop, "init", "-qb", "main")
    git(shop, "add", ".")
    git(shop, "-c", "user.name=Dev", "-c", "user.email=dev@example.org", "commit", "-qm", "Begin")
    await rig.ask("/workspace shop", OWNER, rig.chat.group())
    await rig.ask("/task fix it", USER, rig.chat.group())
    draft(rig).write_text("discarded")
    await press(rig, await rig.reply("/close", OWNER, rig.chat.threads[0]), "Discard")
    await rig.ask("go on", USER, rig.chat.threads[0])


@pytest.fixture
async def where(rig, tmp_path):
    (shop := tmp_path / "shop").mkdir()
    rig.model.script = script()
    await stage(rig, build_scene, workspaces={"shop": {"path": shop, "allow": ["chat:102", "chat:103"]}})
    shared = {"group": rig.chat.group(), "thread": rig.chat.threads[0]}
    return lambda name, person: shared.get(name) or rig.chat.dm(person)


@pytest.mark.parametrize(("button", "name", "person", "outcome"), cases(BUTTONS))
async def test_buttons(rig, where, button, name, person, outcome):
    await check(rig, place := where(name, person), outcome, forge(rig, person, place, button), REFUSALS)
    assert draft(rig).exists() == (outcome not in REFUSALS)


async def test_a_stranger_brings_nothing_back(rig, where):
    assert "not allowed" in await forge(rig, STRANGER, where("thread", STRANGER), "bringback:1")
    assert not draft(rig).exists()


def test_every_button_is_pressed():
    assert unpressed(ROUTES, [row[0] for row in BUTTONS]) == []
