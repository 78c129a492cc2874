"""An outside agent's history can't be rewound, but its changes to files can be restored."""

import pytest

from tests.agents.outside import begin, decide
from tests.core.engine.driving import need_sandbox


async def test_the_last_turns_files_come_back_and_the_agent_hears_of_it(rig):
    await need_sandbox()
    (file := rig.workspace() / "a.txt").write_text("first\n")
    await begin(rig, always_ask=False)
    await rig.ask("do: run echo second > a.txt")
    await rig.ask("do: run rm a.txt; echo new > b.txt")
    for text, report in (("second\n", "by removing:** b.txt"), ("first\n", "**Restored:** a.txt")):
        card = await rig.reply("/undo")
        assert "keeps its own history" in card.text
        assert report in (await decide(rig, card, "Restore files")).text
        assert file.read_text() == text
    assert "only with Sidegate's own agent" in (await rig.reply("/undo")).text
    assert "were put back as they were before" in (await rig.reply("and now?")).text


@pytest.mark.parametrize("besides", ["", "; echo new > b.txt"])
async def test_uploads_come_back_too(rig, besides):
    await need_sandbox()
    await begin(rig, always_ask=False)
    await rig.ask("do: run touch earlier", files=[("a.txt", b"pear")])
    await rig.ask("do: run printf apple > uploads/a.txt")
    await rig.ask(f"do: run rm uploads/a.txt{besides}")
    assert not rig.uploads() and "Uploads are the exception" in (await rig.reply("/undo")).text
    assert rig.uploads() == {"a.txt": b"apple"}
