"""Against a real model server. Opt in, naming a model that refuses tools, such as SmolLM2 on Ollama:

REAL_MODEL_URL=http://127.0.0.1:11434/v1 REAL_MODEL=smol .venv/bin/pytest tests/test_real_model.py
"""

import os

import pytest

from tests.fakes.model import FakeModel
from tests.fakes.platform import PEOPLE
from tests.fakes.telegram import FakeTelegram
from tests.fakes.web import FakeWeb
from tests.process import Sidegate

URL, MODEL = os.environ.get("REAL_MODEL_URL"), os.environ.get("REAL_MODEL", "smol")
REAL = {"model_url": URL, "model": MODEL, "model_key": None}
NO_TOOLS = "doesn't support tools"

pytestmark = [pytest.mark.skipif(not URL, reason="REAL_MODEL_URL is not set"), pytest.mark.timeout(600)]


async def test_the_terminal_goes_on_without_tools_and_says_so_once(tmp_path):
    async with FakeModel() as unused, FakeWeb() as web, Sidegate(tmp_path, unused, web, **REAL) as sidegate:
        await sidegate.start("chat")
        sidegate.process.stdin.write(b"Name a colour.\nName a fruit.\n/sessions\n")
        sidegate.process.stdin.close()
        assert await sidegate.ended(timeout=500) == 0
    assert sidegate.out.count(NO_TOOLS) == 1
    assert "4 messages" in sidegate.out


async def test_telegram_gets_answers_and_a_side_chat(tmp_path):
    owner = PEOPLE["owner"]
    async with (
        FakeModel() as unused,
        FakeWeb() as web,
        FakeTelegram() as telegram,
        Sidegate(tmp_path, unused, web, telegram, **REAL) as sidegate,
    ):
        await sidegate.start()
        chat = telegram.dm(owner)
        await telegram.say(owner, chat, "Name a colour.")
        told, answer = await telegram.until(lambda: len(seen := telegram.messages(chat)) > 1 and seen, 250)
        await telegram.say(owner, chat, "/side What did I ask?")
        await telegram.until(lambda: any("Send to main" in each.buttons for each in telegram.seen), 250)
    assert NO_TOOLS in told.text
    assert answer.text.strip()
    assert sum(NO_TOOLS in each.text for each in telegram.seen) == 1
    assert any("inherited 2 messages" in each.text for each in telegram.seen)
    assert telegram.violations == []
