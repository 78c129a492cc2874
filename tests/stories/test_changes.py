"""Someone reads a diff on a phone, takes the change back, and checks by hand."""

import pytest

from tests.core.engine.driving import bash, steps
from tests.stories.stage import dm, need_sandbox

WORDS = {
    "en": ("Fix the sum", "1 file, +1 −1", "Diff", "Restore files", "Restored", "Exit code 0"),
    "zh": ("请修复求和", "1 个文件，+1 −1", "查看改动", "恢复文件", "已恢复", "退出码 0"),
}


@pytest.mark.parametrize("language", WORDS)
@pytest.mark.parametrize("name", ["telegram", "discord"])
async def test_a_change_is_read_and_restored(start, model, telegram, discord, name, language):
    await need_sandbox()
    request, totals, diff, restore, restored, ended = WORDS[language]
    chat = dm(platform := telegram if name == "telegram" else discord)
    model.script = steps(
        bash("echo 'a - b # <@1> *x*' > sum_up.py; seq 99 > long.txt"),
        "Begun.",
        bash("sed -i s/-/+/ *.py"),
        "Fixed.",
    )
    await start(platform, language=language)
    await chat.say(request)
    await chat.offers(diff)
    await chat.say(request)
    await chat.shows(totals)
    await chat.press(await chat.offers(diff), diff)
    await chat.shows("+a + b # <@1> *x*")
    await chat.command("diff", "all")
    (page,) = await platform.until(lambda: [each.file for each in chat.messages if each.file])
    assert page[0] == "diff.html" and b"long.txt" in page[1]
    await chat.command("undo")
    await chat.press(await chat.offers(restore), restore)
    await chat.shows(restored)
    await chat.command("run", "cat sum_up.py")
    assert "a - b" in (await chat.shows(ended)).text
