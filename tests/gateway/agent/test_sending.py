"""send_file and /export."""

from datetime import UTC, datetime

import pytest

from tests.core.engine.driving import calling, use
from tests.rig import OWNER


async def test_a_file_arrives_whole_with_its_caption_and_leaves_no_copy(rig):
    (rig.workspace() / "报告 1.bin").write_bytes(data := bytes(range(256)))
    await rig.start()
    await use(rig, calling("send_file", file_path="报告 1.bin", caption="The report"))
    sent, _ = rig.chat.messages(rig.chat.dm(OWNER))
    assert (sent.text, sent.file) == ("The report", ("报告 1.bin", data))
    await rig.stop()
    assert [each for each in (rig.data / "spool").rglob("*") if each.is_file()] == []


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("empty", "empty"),
        ("huge", "1,000,000"),
        ("missing", "missing"),
        ("link", "workspace"),
        (".", "folder"),
    ],
)
async def test_a_file_that_cannot_be_sent_is_explained(rig, path, cause):
    (rig.workspace() / "empty").touch()
    (rig.workspace() / "huge").write_bytes(bytes(10**6 + 1))
    (rig.workspace() / "link").symlink_to(rig.data / "sidegate.db")
    await rig.start()
    result = await use(rig, calling("send_file", file_path=path))
    assert result.startswith("Error") and cause in result
    assert not any(each.file for each in rig.chat.seen)


async def test_an_export_holds_the_conversation_and_nothing_beside_it(rig):
    await rig.start()
    assert "nothing to export" in (await rig.reply("/export")).text
    await rig.ask("/new A *plan*")
    await use(rig, calling("job_list"), "any jobs?")
    for text in ("/side aside", "/single-turn research", "a mistake", "/undo"):
        await rig.ask(text)
    name, data = (await rig.reply("/export")).file
    assert name == "conversation-1.md"
    at = f" · {datetime.fromtimestamp(rig.clock.wall(), UTC):%Y-%m-%d %H:%M:%S}+00:00"
    assert data.decode().split("\n\n") == [
        *("# A \\*plan\\*", f"## You{at}", "any jobs?", f"## Agent{at}", "```\njob_list {}\n```"),
        *(f"### Result{at}", "```\nNo jobs.\n```", f"## Agent{at}", "done\n"),
    ]
    await rig.ask("/language zh")
    assert "## 你" in (await rig.reply("/export")).file[1].decode()


async def test_an_export_is_of_the_conversation_that_was_current_when_it_was_asked_for(rig):
    await rig.start()
    await rig.ask("keep this")
    await rig.chat.host.accept([rig.chat.message(OWNER, rig.chat.dm(OWNER), t) for t in ("/export", "/new")])
    await rig.settle()
    assert b"keep this" in rig.chat.seen[-1].file[1]


async def test_an_export_that_the_platform_would_refuse_is_explained(rig):
    rig.model.script = lambda _: "noted"
    await rig.start(model_window=10**7)
    for _ in range(6):
        await rig.ask("x" * 190_000)
    assert "over the 1 MB" in (await rig.reply("/export")).text
