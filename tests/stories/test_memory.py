"""Someone has a note kept, looks at their notes, and finds an earlier conversation."""

import pytest

from tests.gateway.memory.using import obey
from tests.stories.stage import dm


@pytest.mark.parametrize(
    ("name", "fact", "query", "noted", "reopen", "delete", "deleted"),
    [
        ("telegram", "my wife *Mia* likes C++", "what's C++", "Noted", "Reopen", "Delete 1", "Note deleted"),
        ("discord", "我下个月要去北京出差", "北京", "已记下", "重新打开", "删除 1", "已删除"),
    ],
)
async def test_a_note_and_a_search(
    start, telegram, discord, model, name, fact, query, noted, reopen, delete, deleted
):
    platform = telegram if name == "telegram" else discord
    model.script, owner = obey, dm(platform)
    await start(platform)
    await owner.say(f"note {fact}")
    assert fact in (await owner.shows(noted)).text
    await owner.shows("done")
    await owner.command("new")
    await owner.command("search", query)
    assert fact in (await owner.offers(reopen)).text
    await owner.command("memory")
    await owner.press(await owner.offers(delete), delete)
    await owner.shows(deleted)
