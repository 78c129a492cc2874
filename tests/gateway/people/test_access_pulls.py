"""The access table's rows for a task's card. One scene serves them all, since it needs a repository."""

from tests.gateway.people.access import forge, shown_since, unpressed
from tests.gateway.pulls.scene import begin
from tests.rig import OTHER, OWNER, STRANGER, USER

OWNERS_ONLY, NOT_YOURS, STALE, BARRED = "Only an owner", "Only whoever began", "no longer works", "not use"
ASKED, NO_TASK, NO_FORGE, CHANGED = (
    "An owner must merge",
    "for a task in a git",
    "No forge",
    "has changed since",
)
NO_DIGEST = "0" * 16

# What is typed or pressed, where, and what the task's user, a barred user and an owner get.
COMMANDS = [
    ("/pr", "thread", NO_FORGE, BARRED, NO_FORGE),
    ("/pr", "private", NO_TASK, NO_TASK, NO_TASK),
    ("/merge", "private", NO_TASK, NO_TASK, NO_TASK),
    ("/merge allow user", "thread", OWNERS_ONLY, BARRED, "may now merge"),
    ("/merge deny user", "thread", OWNERS_ONLY, BARRED, "may no longer merge"),
    ("/merge now", "thread", *["alone to merge"] * 3),
]
BUTTONS = [
    ("pull:1:diff", "thread", "+two", BARRED, "+two"),
    ("pull:1:update", "thread", "already", BARRED, "already"),
    ("pull:1:open", "thread", NO_FORGE, BARRED, NO_FORGE),
    ("pull:1:delete", "thread", STALE, BARRED, STALE),
    *((f"pull:1:{each}", "private", *[STALE] * 3) for each in ("diff", "update", "open", "close", "delete")),
    ("pull:1:resume", "thread", OWNERS_ONLY, BARRED, STALE),
    ("pull:1:resume", "private", *[STALE] * 3),
    ("pull:9:diff", "thread", *[STALE] * 3),
    (f"merge:1:{NO_DIGEST}", "thread", CHANGED, BARRED, CHANGED),
    ("merge:1:HEAD", "private", *[STALE] * 3),
    (f"workflows:1:{NO_DIGEST}", "thread", OWNERS_ONLY, OWNERS_ONLY, STALE),
    *((f"remote:1:{NO_DIGEST}", each, OWNERS_ONLY, OWNERS_ONLY, STALE) for each in ("thread", "private")),
    ("merge:1:HEAD", "thread", ASKED, BARRED, "is merged into"),
]
ROUTES = ("pull", "merge", "workflows", "remote")


async def test_the_table(rig, tmp_path):
    workspaces = {"shop": {"path": tmp_path / "shop", "allow": [f"chat:{USER}"]}}
    task, wrong = await begin(rig, tmp_path, person=USER, workspaces=workspaces), []
    merge = task.card.buttons["Merge"]
    for what, where, *outcomes in (*COMMANDS, *BUTTONS):
        for person, outcome in zip((STRANGER, USER, OTHER, OWNER), ("", *outcomes), strict=True):
            place, count = task.thread if where == "thread" else rig.chat.dm(person), len(rig.chat.seen)
            toast = ""
            if what.startswith("/"):
                await rig.ask(what, person, place)
            else:
                toast = await forge(rig, person, place, what.replace("merge:1:HEAD", merge))
            shown = f"{toast}\n{shown_since(rig, count, place)}"
            if outcome not in shown or (person in (STRANGER, OTHER) and ("two" in shown or "total" in shown)):
                wrong.append(f"{what} in {where} by {person}: {shown}")
            if person != OWNER:
                assert (task.shop / "a.txt").read_text() == "one\n"
            await rig.pass_time(61)
    assert not wrong, "\n".join(wrong)
    await rig.ask("/workspace grant shop other", OWNER, task.thread)
    assert NOT_YOURS in await forge(rig, OTHER, task.thread, "pull:1:close")
    assert NOT_YOURS in await forge(rig, OTHER, task.thread, "pull:1:delete")


def test_every_button_is_pressed():
    assert unpressed(ROUTES, [row[0] for row in BUTTONS]) == []
