"""Each kind of content, against each kind of viewer, by every command, button and ping.

The viewer takes part in the conversation, and then their standing changes. Those who may still read it must
be shown what each row names, which proves that the row reaches the content. The others must get nothing.
"""

import pytest

from core.store.conversations import Actor, Goal, Input, Origin
from core.store.events import Told
from gateway.chat.declare import tag_of
from tests import declared
from tests.core.engine.driving import fifo, need_sandbox, say, steps
from tests.fakes.model import Say, call
from tests.gateway.delivery.stage import elapse
from tests.gateway.people.access import forge
from tests.gateway.people.canaries import KINDS, Watch, ask, begin, canary, do, kinds_in
from tests.rig import OTHER, OWNER, STRANGER, USER

TAG = "0" * 16
HISTORY = "title words file answer"
PING = "ping"

# What is typed or pressed; what a reader gets by it in the group; and in private. Rows that only look come
# first, so that none finds its content gone.
ROUTES = [
    (PING, "", "title question"),
    ("/export", HISTORY, ""),
    ("/status", "title goal", ""),
    ("/sessions", "title", ""),
    ("/sessions 1", "title", ""),
    ("session:1", "title", ""),
    ("/goal", "goal", ""),
    ("/queue", "queued", ""),
    ("/diff", "change", ""),
    ("/diff all", "change", ""),
    ("diff:1:3", "change", ""),
    ("/memory", "note", ""),
    ("/search sum up", "title words", ""),
    ("/schedules", "schedule", ""),
    ("/schedules 1", "schedule", ""),
    ("schedules:0", "schedule", ""),
    ("schedule:1:show", "schedule", ""),
    ("/pending", "question", "title question"),
    ("pending", "question", "title question"),
    ("questions:0", "title question", "title question"),
    ("card:1", "question", "title question"),
    ("/tasks", "title question goal", "title question goal"),
    ("overview:0", "title question goal", "title question goal"),
    ("/tasks 1", "title question goal", "title question goal"),
    ("overview-show:1", "title question goal", "title question goal"),
    ("/tasks 1 what now?", "words file answer", "words file answer"),
    ("overview-ask:1", "words file answer", "words file answer"),
    ("/side what now?", "words file answer", ""),
    ("/run cat secret.txt", "", ""),  # A reader gets the file only where there is a sandbox.
    *((each, "", "") for each in ("fork:1", "refresh:2", "main:1", "/jobs", "/skills", "/usage", "/help")),
    *((each, "", "") for each in ("/single-turn why?", "/multi-turn why?", "/start", "help:all", "/users")),
    *((each, "", "") for each in ("/model", "/mode", "/agent", "/workspace", "/notify", "/language")),
    *((each, "", "") for each in ("/disk", f"disk:{TAG}:0")),
    *((each, "", "") for each in ("/timezone", "/link", "/unlink", "/invite", "/reload", "/forget")),
    *((f"{each}:{TAG}", "", "") for each in ("agent", "model", "mode", "workspace", "admit", "revoke")),
    *((f"{each}:{TAG}:1", "", "") for each in ("model", "mode", "workspace")),
    *((f"{each}:1:{TAG}", "", "") for each in ("desk", "stoprun", "deny", "unqueue")),
    *(
        (each, "", "")
        for each in (f"grant:{TAG}:{TAG}", "unapprove:1", "reminder:1:done", "endtask:1:1:save")
    ),
    *(
        (each, "", "")
        for each in (f"raise_cap:{TAG}", f"adopt:1:{TAG}:take", "unallow:1", "forget:1", "rerun:1:1")
    ),
    *(
        (each, "", "")
        for each in ("unrestore:1:1:1", "doubtful:1:1:1:restore", "bringback:1", f"signin:{TAG}")
    ),
    *((each, "", "") for each in ("host_card:decline:1:1", "host_revoke:1", "unpublish:1")),
    *((each, "", "") for each in ("/audit", "/audit export", "audit:0", "audit-export")),
    (f"machine_gone:{TAG}", "", ""),
    ("on:diff:1", "change", "change"),
    *((each, "", "") for each in ("/settings", "settings:git", f"on:side:1:{TAG}", f"offered:1:0:{TAG}")),
    *((each, "", "") for each in (f"pass:2:{TAG}", "desk-to:1")),
    (f"ungrant:{TAG}:{TAG}", "", ""),
    *((each, "", "") for each in ("/pr", "/merge", "pull:1:diff", f"merge:1:{TAG}", f"workflows:1:{TAG}")),
    (f"remote:1:{TAG}", "", ""),
    ("unnote:1", "note", ""),
    ("q:1:0:type", "", ""),
    ("/answer 1 yes", "", ""),
    (do("recall", query="sum up"), "words", ""),
    *((each, "", "") for each in ("/workspace setup", "/workspace copy", "/task in:project from:main look")),
    *((do("tasks", action=each, id=1), "", "") for each in ("list", "read")),
    ("what was in the file?", "words file answer", ""),
    *((each, "", "") for each in ("/task go on", "/retry", "/undo", "restore:1:1:1", "/compact", "halt:1:1")),
    *((each, "", "") for each in ("overview-stop:1", "/stop", "close:2", "/close", "/pure-chat off")),
    (f"workspace:{tag_of('default')}", "", ""),
    ("/workspace default", "", ""),
    ("and now?", "", ""),
    ("/export", "", ""),
    ("/new", "", ""),
    ("/sessions", "title", ""),
    (do("recall", query="sum up"), "", ""),
    (do("schedule", action="list"), "", ""),
    (do("memory", action="remove", id=99), "", ""),
]

# Who looks; what an owner does first; whether they are still in the group; whether they may read.
VIEWERS = {
    "owner": (OWNER, [], True, True),
    "user": (USER, [], True, True),
    "barred": (USER, ["/workspace revoke project chat:102"], True, False),
    "barred, workspace changed": (
        USER,
        ["/workspace revoke project chat:102", "/workspace default"],
        True,
        False,
    ),
    "left": (USER, [], False, False),
    "owner who left": (OWNER, [], False, False),
    "revoked": (USER, ["/users revoke chat:102"], True, False),
    "stranger": (STRANGER, [], True, False),
}


def is_button(route):
    return any(each.values(route) is not None for each in declared.BUTTONS)


def test_the_table_has_every_command_button_and_kind_of_content():
    routes = [route for route, *_ in ROUTES]
    assert {each.split()[0][1:] for each in routes if each.startswith("/")} == set(declared.COMMANDS)
    assert [vars(each) for each in declared.BUTTONS if all(each.values(id) is None for id in routes)] == []
    assert {kind for _, *shown in ROUTES for each in shown for kind in each.split()} == KINDS


async def fill(rig, group, person):
    for words in (
        f"{canary('words')}: sum up",
        do("read", file_path="secret.txt"),
        do("write", file_path="new.txt", content=canary("change")),
        do("memory", action="add", text=canary("note")),
        do("schedule", action="add", cron="0 0 1 1 *", text=canary("schedule")),
        "/side why?",
        ask(),
    ):
        await rig.ask(words, person, group)
    log = await rig.reply("/export", OTHER, group)
    assert kinds_in(log.file[1].decode()) == KINDS - {"goal", "queued"}


def leave_waiting(tx):
    """A paused goal and a queued message, with no turn that would keep the other rows from acting."""
    actor = Actor(f"chat:{OTHER}", "other", owner=True)
    tx.conversations.change(
        1, goal=Goal(objective=canary("goal"), actor=actor, origin=Origin(), state="paused")
    )
    told = Told(canary("queued"), by_person=True)
    tx.inputs.add(Input(conversation=1, told=told, actor=actor, origin=Origin(), mode="queue"))


@pytest.mark.parametrize("viewer", VIEWERS)
async def test_a_viewer_is_shown_a_conversation_only_while_they_may_read_it(rig, tmp_path, viewer):
    person, changes, member, reads = VIEWERS[viewer]
    group, private = await begin(rig, tmp_path, USER), rig.chat.dm(person)
    await fill(rig, group, USER if person == STRANGER else person)
    for each in changes:
        await rig.ask(each, OTHER, group if "workspace" in each else None)
    if not member:
        rig.chat.leave(person, group)
    await rig.read(leave_waiting)
    wrong = []
    for route, *expected in ROUTES:
        for place, kinds in reversed([*zip((group, private), expected, strict=True)]):
            if place == group and (route == PING or not member):
                continue
            watch = Watch(rig)
            if route == PING:
                await rig.pass_time(600)
            elif is_button(route):
                await forge(rig, person, place, route, text="what now?" if "ask" in route else None)
            else:
                await rig.ask(route, person, place)
            shown = watch.shown(private if route == PING else None)
            got = kinds_in(f"{shown}\n{watch.told()}")
            if reads and (missing := set(kinds.split()) - got):
                wrong.append(f"{route} in {place.key} lacks {missing}: {shown[:200]}")
            elif not reads and got:
                wrong.append(f"{route} in {place.key} leaks {got}: {shown[:200]}")
    assert not wrong, "\n".join(wrong)


async def test_a_running_command_shows_only_in_a_readers_private_chat(rig, tmp_path):
    """The progress message and `/tasks` in the group are seen by every kind of viewer at once."""
    await need_sandbox()
    group = await begin(rig, tmp_path, USER)
    watch = Watch(rig)
    command = call("bash", command="cat secret.txt; echo > ready; sleep 600", description=canary("step"))
    rig.model.script = steps(Say(calls=[command]))
    async with fifo(tmp_path / "project" / "ready") as ready:
        await say(rig, "go", place=group)
        await ready.readline()
    await elapse(rig, 11)
    assert "Stop" in rig.chat.messages(group)[-1].buttons
    for place in (group, rig.chat.dm(OWNER)):
        await rig.chat.say(OWNER, place, "/tasks")
        await rig.chat.shown(place, canary("title"))
    assert kinds_in(watch.shown(group)) == {"title"}
    assert kinds_in(watch.shown(rig.chat.dm(OWNER))) == {"title", "step"}
