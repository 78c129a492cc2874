"""Someone hands a job to an outside agent, approves it across a kill, and reads the diff."""

import json

import pytest

from tests.agents.outside import entry, processes, until
from tests.stories.stage import dm, need_sandbox

WORDS = {
    "en": ("New conversation with", "Allow once", "Diff", "Agent: coder", "its own history", "ended unex"),
    "zh": ("的新对话", "允许", "查看改动", "智能体：coder", "自己保存历史", "意外退出"),
}


@pytest.mark.parametrize(("name", "language"), [("telegram", "zh"), ("discord", "en")])
async def test_a_job_is_approved_across_a_kill(start, telegram, discord, name, language):
    await need_sandbox()
    begun, allow, diff, status, cannot, died = WORDS[language]
    chat = dm(platform := telegram if name == "telegram" else discord)
    gateway = await start(platform, language=language, agents=json.dumps({"coder": entry()}))
    await chat.command("agent", "Coder")
    await chat.shows(begun)
    await chat.say("do: run echo '<b> *x*' | tee -a notes.txt")
    card = await chat.offers(allow)
    await gateway.kill()
    await until(lambda: not processes(gateway.data))
    await gateway.start()
    await chat.press(card, allow)
    await chat.press(await chat.offers(diff), diff)
    assert (await chat.shows("+<b> *x*")).text.count("+<b>") == 1
    for command, words in (("status", status), ("undo", cannot)):
        await chat.command(command)
        await chat.shows(words)
    await chat.say("do: die")
    await chat.shows(died)
