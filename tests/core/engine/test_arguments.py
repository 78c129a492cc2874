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
