"""/status, /model and /workspace."""

import pytest

from core.model.types import Usage
from tests.core.engine.driving import QUESTION, calling, say, steps, use
from tests.fakes.model import Say
from tests.rig import OTHER, OWNER, USER, Gate


@pytest.fixture
async def choices(rig, tmp_path):
    for name in ("Site", "vault"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "AGENTS.md").write_text(f"Rules of {name}")
    await rig.start(
        models={
            "Fast": {"url": rig.model.url, "model": "fast-1"},
            "dear": {"url": rig.model.url, "model": "dear-1", "owners_only": True},
        },
        workspaces={
            "Site": {"path": tmp_path / "Site", "allow": [rig.chat.account(USER)]},
            "vault": {"path": tmp_path / "vault"},
        },
    )


async def test_status_shows_context_tokens_and_cache_hits(rig):
    rig.model.script = steps(Say("a", usage=Usage(1000, 0, 100)), Say("b", usage=Usage(3000, 1000, 200)))
    await rig.start(model_window=32_000)
    await rig.ask("one")
    await rig.ask("two")
    status = (await rig.reply("/status")).text
    assert "3,200 of 32,000 tokens (10%)" in status
    assert "4,000 in (25% from cache), 300 out" in status
    await rig.ask("/undo")
    assert "measured at the next answer" in (await rig.reply("/status")).text


async def test_status_tells_what_the_turn_is_doing(rig):
    rig.model.script = steps(gate := Gate(calling("ask_user_question", questions=[QUESTION])))
    await rig.start()
    for text in ("go", "/queue next", "/status"):
        await say(rig, text)
    await rig.chat.shown(rig.chat.dm(OWNER), "at work, step 1 · queued: 1")
    gate.open()
    await rig.settle()
    assert "waiting for an answer to #1" in (await rig.reply("/status")).text


async def test_a_model_is_chosen_by_button_or_name_for_one_place(rig, choices):
    await rig.chat.press(OWNER, await rig.reply("/model"), "dear")
    await rig.start()
    await rig.ask("hi")
    await rig.ask("hi", USER)
    await rig.ask('/model  "fast" ')
    await rig.ask("/new")
    await rig.ask("/single-turn hi")
    assert [each.model for each in rig.model.requests] == ["dear-1", "fake-model", "fast-1"]


async def test_a_button_offered_in_a_reply_chain_changes_that_side_chat_alone(rig, choices):
    answer = await rig.reply("/side aside")
    offer = await rig.reply("/model", reply_to=answer)
    await rig.chat.press(OWNER, offer, "Fast")
    await rig.ask("main")
    await rig.ask("more", reply_to=answer)
    await rig.ask("/close", reply_to=answer)
    await rig.chat.press(OWNER, offer, "dear")
    await rig.ask("main again")
    assert [each.model for each in rig.model.requests[1:]] == ["fake-model", "fast-1", "fake-model"]


async def test_an_owners_model_is_not_for_users_by_any_route(rig, choices):
    group = rig.chat.group()
    offer = await rig.reply("/model", OWNER, group)
    assert "no model that you may use" in await rig.chat.press(USER, offer, "dear")
    assert (await rig.reply("/model dear", USER, group)).text.endswith("fake-model, Fast.")
    await rig.ask("/model dear", OWNER, group)
    await rig.ask("hi", USER, group)
    assert rig.model.requests[-1].model == "fake-model"


async def test_a_workspace_brings_its_files_and_instructions_and_takes_them_away_again(rig, choices):
    await rig.ask("/workspace site", USER)
    assert "Rules of Site" in await use(rig, calling("read", file_path="AGENTS.md"), person=USER)
    assert "Rules of Site" in rig.model.requests[-1].system
    await rig.chat.press(USER, await rig.reply("/workspace", USER), "default")
    assert "Error" in await use(rig, calling("read", file_path="AGENTS.md"), person=USER)
    assert "Rules of Site" not in rig.model.requests[-1].system


async def test_a_workspace_is_only_for_those_listed(rig, choices):
    group = rig.chat.group()
    assert (await rig.reply("/workspace vault", USER)).text.endswith("default, Site.")
    await rig.ask("/workspace Site", USER, group)
    assert "may not use" in (await rig.reply("read AGENTS.md", OTHER, group)).text
    assert rig.model.requests == []


async def test_nothing_is_changed_under_an_owners_turn(rig, choices):
    rig.model.script = steps(calling("ask_user_question", questions=[QUESTION]))
    group = rig.chat.group()
    await rig.ask("go", OWNER, group)
    for command in ("/model Fast", "/pure-chat", "/goal mine"):
        assert "more rights" in (await rig.reply(command, USER, group)).text
    assert "A turn is running" in (await rig.reply("/workspace Site", OWNER, group)).text
