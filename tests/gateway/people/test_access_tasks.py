"""The access table's rows for tasks, workspaces and the queue."""

import pytest

from core.store.conversations import Actor, Input, Origin
from core.store.events import Told
from gateway.chat.declare import tag_of
from tests.gateway.people import access
from tests.gateway.people.access import cases, check, forge, unpressed
from tests.rig import STRANGER, USER, script

OWNERS_ONLY, NOT_YOURS, STALE, GONE = (
    "Only an owner",
    "Only whoever began",
    "no longer works",
    "no longer waiting",
)
NO_WORKSPACE = "no workspace that you may use"
REFUSALS = NO_WORKSPACE, OWNERS_ONLY, NOT_YOURS, STALE, GONE
GRANT = f"grant:{tag_of('project')}:{tag_of(f'chat:{USER}')}"
UNQUEUE = f"unqueue:2:{tag_of('1 7 ')}"

COMMANDS = [
    ("/task tidy up", "group", "Task started"),
    ("/close", "thread", "is closed", "is closed", NOT_YOURS),
    ("/queue", "thread", "later"),
    ("/queue", "private", "No message is waiting"),
    ("/workspace add /no/such/folder", "private", "not a folder", OWNERS_ONLY, OWNERS_ONLY),
    ("/workspace remove project", "private", "removed there", OWNERS_ONLY, OWNERS_ONLY),
    ("/workspace grant project user", "group", "may now use", OWNERS_ONLY, OWNERS_ONLY),
    ("/workspace revoke project user", "group", "may no longer", OWNERS_ONLY, OWNERS_ONLY),
]
BUTTONS = [
    ("endtask:1:1:discard", "thread", "is closed", "is closed", NOT_YOURS),
    ("endtask:1:1:save", "private", STALE),
    ("endtask:1:0:discard", "thread", STALE),
    ("endtask:9:1:discard", "thread", STALE),
    (GRANT, "group", "may now use", OWNERS_ONLY, OWNERS_ONLY),
    (f"grant:{tag_of('project')}:{tag_of(f'chat:{STRANGER}')}", "group", STALE, OWNERS_ONLY, OWNERS_ONLY),
    (UNQUEUE, "thread", "Cancelled", "Cancelled", NOT_YOURS),
    (UNQUEUE, "private", STALE),
    (f"workspace:{tag_of('project')}", "private", "is now project", NO_WORKSPACE, NO_WORKSPACE),
    (f"workspace:{tag_of('default')}:1", "group", "is now default"),
    (f"workspace:{tag_of('default')}:1", "private", STALE),
    (f"unqueue:2:{tag_of('other')}", "thread", GONE),
]
ROUTES = ("endtask", "grant", "unqueue", "workspace")


async def build_scene(rig):
    await rig.ask("/task fix it", USER, rig.chat.group())


@pytest.fixture
async def where(rig, tmp_path):
    """The user has a task, in which a message of theirs waits."""
    (project := tmp_path / "project").mkdir()
    rig.model.script = script()
    await access.stage(rig, build_scene, workspaces={"project": {"path": project}})
    actor, told = Actor(f"chat:{USER}", "user", False), Told("later", by_person=True)
    waiting = Input(conversation=2, told=told, actor=actor, origin=Origin(message="7"), mode="queue")
    await rig.read(lambda tx: tx.inputs.add(waiting))
    shared = {"group": rig.chat.group(), "thread": rig.chat.threads[0]}
    return lambda name, person: shared.get(name) or rig.chat.dm(person)


@pytest.mark.parametrize(("typed", "name", "person", "outcome"), cases(COMMANDS))
async def test_commands(rig, where, typed, name, person, outcome):
    await check(rig, place := where(name, person), outcome, rig.ask(typed, person, place), REFUSALS)


@pytest.mark.parametrize(("button", "name", "person", "outcome"), cases(BUTTONS))
async def test_buttons(rig, where, button, name, person, outcome):
    await check(rig, place := where(name, person), outcome, forge(rig, person, place, button), REFUSALS)


async def test_a_stranger_changes_nothing(rig, where):
    before, thread = access.stored(rig), where("thread", STRANGER)
    for typed, *_ in COMMANDS:
        await rig.ask(typed, STRANGER, thread)
    for button, *_ in BUTTONS:
        await forge(rig, STRANGER, thread, button)
    assert access.stored(rig) == before
    assert await rig.read(lambda tx: (tx.tasks[1].state, tx.workspace_grants.of(f"chat:{USER}"))) == (
        "open",
        [],
    )


def test_every_button_is_pressed():
    assert unpressed(ROUTES, [row[0] for row in BUTTONS]) == []
