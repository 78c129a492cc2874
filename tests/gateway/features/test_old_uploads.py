"""Uploads that an earlier format left in workspaces, when one workspace's can't be moved."""

from gateway.features.files.old_uploads import ADOPT, Announcement
from tests.core.engine.driving import calling, steps
from tests.rig import OWNER

NOTE = "[A file was sent, and is now uploads/plan.txt]"


async def reading(rig, place):
    """Returns all that the model and the chat saw of an attempt to read the file."""
    rig.model.script = steps(calling("read", file_path="uploads/plan.txt"), "done")
    count, shown = len(rig.model.requests), await rig.ask("read it", OWNER, place)
    return "\n".join(each.text for each in (*rig.model.requests[count:], *shown))


async def test_a_failed_move_closes_its_own_workspace_and_holds_up_no_other(rig):
    await rig.start()
    stuck, free = groups = rig.chat.group(), rig.chat.group(2)
    for group in groups:
        await rig.ask("hello", OWNER, group)
        await rig.ask("/side what now?", OWNER, group)
        (folder := rig.workspace(place=group) / "uploads").mkdir()
        (folder / "plan.txt").write_text("tangerine")
    sides = [Announcement(number, rig.chat.account(OWNER), 0, NOTE) for number in (2, 4)]
    await rig.read(lambda tx: ADOPT.schedule(tx, "", sides, delay=3600))
    await rig.stop()
    (obstacle := rig.data / "uploads/sidegate/2").parent.mkdir(parents=True, exist_ok=True)
    obstacle.touch()
    await rig.start()

    seen = await reading(rig, stuck)
    assert "tangerine" not in seen and "This workspace is closed until" in seen
    seen = await reading(rig, free)
    assert "tangerine" not in seen and "is closed" not in seen
    assert "tangerine" in await reading(rig, rig.chat.threads[1])

    obstacle.unlink()
    assert "tangerine" not in await reading(rig, stuck)
    assert "tangerine" in await reading(rig, rig.chat.threads[0])
