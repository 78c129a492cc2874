"""`sidegate chat` as a process, with piped input."""

import pytest

from tests.fakes.model import FakeModel, Say, call
from tests.fakes.telegram import FakeTelegram
from tests.fakes.web import FakeWeb
from tests.process import Sidegate
from tests.rig import script

QUESTION = {
    "id": "db",
    "question": "Which database?",
    "options": [{"label": "Postgres"}, {"label": "SQLite"}],
}


@pytest.fixture
async def fakes():
    async with FakeModel() as model, FakeWeb() as web:
        yield model, web
        assert model.violations == []


async def test_all_four_features_work_without_a_token(tmp_path, fakes):
    model, web = fakes
    model.script = script(
        migrate=Say(calls=[call("ask_user_question", questions=[QUESTION])]),
        QUIC=Say(calls=[call("web_search", queries=["a protocol"])]),
    )
    lines = ["migrate", "/side anything new?", "/1b", "/Single_Turn what is QUIC?", "/pure-chat", "bye"]
    async with Sidegate(tmp_path, model, web) as sidegate:
        assert await sidegate.run("chat", typed="\r\n".join(lines)) == 0
    for shown in (
        "Question #1",
        "echo: anything new?",
        '"selected": ["SQLite"]',
        "Example result",
        "echo: bye",
    ):
        assert shown in sidegate.out
    last = model.requests[-1]
    assert last.tools == []
    assert "SQLite" in last.text
    assert "anything new" not in last.text
    assert "QUIC" not in last.text


async def test_a_rejected_key_is_named_and_the_conversation_goes_on(tmp_path, fakes):
    async with Sidegate(tmp_path, *fakes, model_key="sk-not-the-key") as sidegate:
        assert await sidegate.run("chat", typed="hi\n/status\n") == 0
        assert "SIDEGATE_MODEL_KEY" in sidegate.out
        assert "idle" in sidegate.out
        sidegate.env["SIDEGATE_MODEL_KEY"] = fakes[0].key
        assert await sidegate.run("chat", typed="/retry\n") == 0
    assert "echo: hi" in sidegate.out
    assert "sk-not-the-key" not in sidegate.output
    assert "Traceback" not in sidegate.output


async def test_chat_works_beside_a_gateway_and_a_second_gateway_does_not(tmp_path, fakes):
    async with (
        FakeTelegram() as telegram,
        Sidegate(tmp_path, *fakes, telegram) as first,
        Sidegate(tmp_path, *fakes, telegram) as second,
    ):
        await first.start()
        await first.says("telegram is connected")
        assert await second.run("chat", typed="hi\n") == 0
        assert "echo: hi" in second.out
        assert await second.run() == 1
        assert "Another Sidegate is using" in second.err
