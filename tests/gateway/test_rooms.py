"""What is declared is also wired, and a tool that says nothing of itself is treated with care."""

import pkgutil

from core.tools.tool import NoArguments, tool
from gateway import features
from gateway.app.assembly import ROOMS
from gateway.chat.declare import declared
from gateway.parts import Wiring
from tests.declared import CLASSES


def test_every_room_is_wired():
    folders = [each.name for each in pkgutil.iter_modules(features.__path__, "gateway.features.")]
    assert sorted(room.__name__ for room in ROOMS) == sorted(folders)


async def test_every_class_that_declares_anything_is_wired_once(rig):
    await rig.start()
    wired = [type(each) for each in rig.gateway.assembly.parts.features]
    declaring = [each for each in CLASSES if any(declared([each], object))]
    assert len(declaring) > 40
    assert [each for each in declaring if wired.count(each) != 1] == []


async def test_a_new_tool_needs_a_checkpoint_and_is_kept_from_side_chats_and_research(rig):
    async def run(arguments, context):
        return "done"

    plain = tool("plain", "Does something.", NoArguments, run)
    assert plain.changes_files and not (plain.repeatable or plain.for_outside_agents)
    await rig.start()
    rig.gateway.assembly.parts.add(Wiring(tools=[plain]))
    for typed in ("hi", "/side hi", "/single-turn hi"):
        await rig.ask(typed)
    assert ["plain" in request.tools for request in rig.model.requests] == [True, False, False]
