"""An outside agent is told the notes, and has `memory` and `recall`."""

from tests.agents.outside import begin, variant
from tests.gateway.inbox.asking import press
from tests.rig import OWNER

METHODS = """
    def do_note(self, text):
        return self.tool("memory", action="add", text=text)

    def do_recall(self, words):
        return self.tool("recall", query=words)
"""


async def test_it_saves_notes_is_told_each_once_and_recalls(rig, tmp_path):
    await begin(rig, **variant(tmp_path, METHODS))
    assert "Saved as note 1" in (await rig.reply("do: note likes oolong")).text
    await rig.ask("the ferry leaves at nine")
    await rig.ask("/new")
    await rig.ask("/agent coder")
    assert "likes oolong" in (await rig.reply("hello")).text
    assert "oolong" not in (await rig.reply("again")).text
    assert "leaves at nine" in (await rig.reply("do: recall ferry")).text
    await press(rig, OWNER, await rig.reply("/memory"), "Delete")
    assert "1 has been removed" in (await rig.reply("and now")).text
    assert rig.model.requests == []
