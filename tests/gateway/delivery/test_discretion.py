"""A progress message shows nothing from a workspace where someone may not use it."""

import pytest

from tests.core.engine.driving import fifo, need_sandbox, say, steps
from tests.fakes.model import Say, call
from tests.gateway.delivery.stage import elapse
from tests.rig import OWNER

CANARIES = {"hunter2", "in-description", "in-plan", "in-remark"}


@pytest.mark.parametrize(
    ("shared", "named", "shown"), [(True, True, set()), (True, False, CANARIES), (False, True, CANARIES)]
)
async def test_what_a_running_command_shows(rig, tmp_path, shared, named, shown):
    await need_sandbox()
    await rig.start()
    place = rig.chat.group() if shared else rig.chat.dm(OWNER)
    folder = tmp_path / "vault" if named else rig.workspace(place=place)
    folder.mkdir(exist_ok=True)
    (folder / "password").write_text("hunter2\n")
    if named:
        await rig.ask(f"/workspace add {folder}")
        await rig.ask("/workspace vault", OWNER, place)
    plan = call("todo_write", todos=[{"content": "in-plan", "status": "in_progress"}])
    command = call("bash", command="cat password; echo > ready; sleep 600", description="in-description")
    rig.model.script = steps(Say("in-remark", [plan, command]))
    async with fifo(folder / "ready") as ready:
        await say(rig, "go", place=place)
        await ready.readline()
    await elapse(rig, 11)
    progress = rig.chat.messages(place)[-1]
    assert "⚙ bash" in progress.text and "Stop" in progress.buttons
    ever = "".join(text for each in rig.chat.seen for text in (each.text, *each.earlier_texts))
    assert {each for each in CANARIES if each in ever} == shown
