"""Arguments as open models write them."""

import json

import pytest

from tests.core.engine.driving import calling, steps, use


@pytest.mark.parametrize("wrap", [lambda one: json.dumps([one]), json.dumps, dict])
async def test_questions_written_as_a_string_or_without_their_list_make_a_card(rig, wrap):
    question = {"id": "db", "question": "Which?", "options": json.dumps([{"label": "Postgres"}])}
    rig.model.script = steps(calling("ask_user_question", questions=wrap(question)))
    await rig.start()
    assert "Postgres" in (await rig.reply("go")).buttons


async def test_text_that_looks_like_json_stays_text(rig):
    await rig.start()
    await use(rig, calling("write", file_path="a.json", content="[1,  2]"))
    assert (rig.workspace() / "a.json").read_text() == "[1,  2]"


async def test_a_limit_of_0_reads_it_all_and_a_web_address_is_named_as_one(rig):
    (rig.workspace() / "a").write_text("one\ntwo")
    await rig.start()
    assert await use(rig, calling("read", file_path="a", offset=0, limit=0)) == "1\tone\n2\ttwo"
    assert "Use web_fetch" in await use(rig, calling("read", file_path="https://example.org/a"))
