"""Which agent has which tools, and that the others are refused as well as hidden."""

import json

import pytest

from tests.core.engine.driving import calling, is_subagent, results, say, steps, use
from tests.rig import USER, Gate

SIDE = {"read", "glob", "grep", "recall", "web_search", "skill", "job_list", "job_output"}
SIDE |= {"ask_user_question", "get_goal", "list_agents", "inspect", "changes"}
RESEARCH = {"web_search", "web_fetch", "read", "glob", "grep"}
SUBAGENT = SIDE | {"write", "edit", "web_fetch", "bash", "job_kill", "subagent", "send_file"}
MAIN = SUBAGENT | {"create_goal", "update_goal", "todo_write", "schedule", "memory", "tasks"}
WRITE = calling("write", file_path="a", content="x")


@pytest.mark.parametrize(
    ("before", "text", "tools"),
    [
        ("hi", "hi", MAIN),
        ("hi", "/side hi", SIDE),
        ("hi", "/single-turn hi", RESEARCH),
        ("/pure-chat", "hi", set()),
        ("/pure-chat", "/side hi", set()),
        ("/pure-chat", "/single-turn hi", RESEARCH),
    ],
)
async def test_each_kind_is_offered_exactly_its_tools(rig, before, text, tools):
    await rig.start()
    await rig.ask(before)
    await rig.ask(text)
    assert set(rig.model.requests[-1].tools) == tools


async def test_a_subagent_has_all_but_the_goal_tools(rig):
    rig.model.script = steps(
        calling("subagent", description="d", prompt="p"), calling("create_goal", objective="mine")
    )
    await rig.start()
    await rig.ask("go")
    first, second = filter(is_subagent, rig.model.requests)
    assert set(first.tools) == SUBAGENT
    assert "create_goal was refused" in second.last


@pytest.mark.parametrize(
    ("before", "text", "reason"),
    [
        ("hi", "/side go", "read-only"),
        ("hi", "/single-turn go", "no such tool"),
        ("/pure-chat", "go", "pure chat is on"),
    ],
)
async def test_a_hidden_tool_is_refused_when_called_anyway(rig, before, text, reason):
    await rig.start()
    await rig.ask(before)
    assert reason in await use(rig, WRITE, text)
    assert not (rig.workspace() / "a").exists()


async def test_pure_chat_set_during_a_turn_holds_from_the_next_call(rig):
    rig.model.script = steps(gate := Gate(WRITE))
    await rig.start()
    await say(rig, "go")
    await gate.reached.wait()
    await say(rig, "/pure-chat")
    gate.open()
    await rig.settle()
    last = rig.model.requests[-1]
    assert "pure chat is on" in results(last)[0]
    assert (last.tools, "don't call any tool" in last.system) == ([], True)
    assert not (rig.workspace() / "a").exists()


async def test_a_users_tools_bind_their_side_chats_research_and_subagents(rig):
    await rig.start(user_tools=["Read", "subagent"])
    assert "write was refused" in await use(rig, WRITE, person=USER)
    for text in ("/side hi", "/single-turn hi"):
        await rig.ask(text, USER)
        assert rig.model.requests[-1].tools == ["read"]
    await use(rig, calling("subagent", description="d", prompt="p"), person=USER)
    assert next(filter(is_subagent, rig.model.requests)).tools == ["read", "subagent"]


async def test_a_research_tool_that_does_not_exist_is_warned_about_and_ignored(rig, caplog):
    await rig.start(temp_tools=["grep", "telepathy"])
    await rig.ask("/single-turn hi")
    assert rig.model.requests[-1].tools == ["grep"]
    assert "SIDEGATE_TEMP_TOOLS names telepathy" in caplog.text


@pytest.mark.parametrize("vision", [True, False])
async def test_only_a_model_that_sees_is_offered_read_image(rig, vision):
    await rig.start(model_vision=vision)
    await rig.ask("hi")
    assert ("read_image" in rig.model.requests[-1].tools) == vision


@pytest.mark.parametrize("vision", [True, False])
async def test_inspect_tells_the_agent_what_it_has(rig, vision):
    await rig.start(model_vision=vision)
    facts = json.loads(await use(rig, calling("inspect"), "/side who are you?"))
    assert (facts["model"], facts["mode"], set(facts["tools"])) == (
        "fake-model",
        "side",
        SIDE | {"read_image"} if vision else SIDE,
    )
    assert facts["usage"]["input"] > 0
