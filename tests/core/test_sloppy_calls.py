"""A call that leaves no doubt runs. One that was cut off, or could mean two things, does not."""

import json

import pytest

from core.agents.builtin.arguments import fitted
from core.model.mending import strict_json, tool_name
from core.tools.tool import ToolError
from tests.fakes import model
from tests.gateway.agent.test_mcp_tools import SERVER, start

TYPED_SERVER = """
import json, sys
from tests.fakes.mcp_raw import GREETING
schema = {"type": "object", "properties": {"pots": {"type": "integer"}, "dry": {"type": "boolean"}}}
for request in map(json.loads, sys.stdin):
    answer = {
        "initialize": {"result": GREETING},
        "tools/list": {"result": {"tools": [{"name": "water", "inputSchema": schema}]}},
        "tools/call": {"result": {"structuredContent": request.get("params", {}).get("arguments")}},
    }.get(request["method"], {"error": {"code": -32601, "message": "Method not found"}})
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""
SCHEMA = {
    "type": "object",
    "required": ["file_path"],
    "$defs": {
        "Pot": {"type": "object", "properties": {"litres": {"type": "number"}}},
        "O": {"$ref": "#/$defs/O"},
    },
    "properties": {
        "file_path": {"type": "string"},
        "count": {"type": "integer"},
        "dry": {"anyOf": [{"type": "boolean"}, {"type": "null"}]},
        "either": {"type": ["string", "integer"]},
        "state": {"type": "string", "enum": ["in_progress", "none"]},
        "tags": {"type": "array", "items": {"type": "string"}},
        "pots": {"type": "array", "items": {"$ref": "#/$defs/Pot"}},
        "circle": {"$ref": "#/$defs/O"},
        "anything": True,
    },
}


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ('{"a": "x\n\ty"}', {"a": "x\n\ty"}),
        ('{"a": [",]", "\\",}",],}', {"a": [",]", '",}']}),
        ('```json\n{"a": 1}\n```', {"a": 1}),
        ("{'a': True, 'b': 'x y'}", {"a": True, "b": "x y"}),
        ('"{\\"a\\": 1}"', {"a": 1}),
        ("null", {}),
    ],
)
def test_loose_json_is_mended_but_no_beginning_of_it(written, meant):
    assert json.loads(strict_json(written)) == meant
    assert all(strict_json(written[:end]) == written[:end] for end in range(len(written)))


@pytest.mark.parametrize(
    "written",
    ['{"a": 1}{"a": 2}', '{"a": "echo "" x"}', '{"a": "C:\\new\\dir"}', '{"a": 1, "a": 2,}', '{"a": NaN,}'],
)
def test_doubtful_json_is_left_alone(written):
    assert strict_json(written) == written


def test_a_name_is_mended_only_if_one_tool_fits():
    known = ["bash", "web_fetch", "mcp_shed_count", "mcp_a_b", "mcp_a-b"]
    for name in ("functions.bash", "Bash", "functions.bash:0", "bash<|channel|>commentary", "bash()"):
        assert tool_name(name, known) == "bash"
    assert tool_name("WebFetch", known) == "web_fetch"
    assert tool_name("mcp__shed__count", known) == "mcp_shed_count"
    for name in ("mcp_a-b", "MCP_A_B", "bas", "remote.bash", "functions.write"):
        assert tool_name(name, known) == name


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ({"count": "3", "dry": "False"}, {"count": 3, "dry": False}),
        ({"count": 3.0, "file_path": 7}, {"count": 3, "file_path": "7"}),
        ({"count": None, "dry": "", "state": "", "tags": None}, {}),
        ({"filePath": "a", "state": "In Progress"}, {"file_path": "a", "state": "in_progress"}),
        ({"arguments": {"path": "a"}}, {"file_path": "a"}),
        ({"pots": '{"litres": "1.5"}', "tags": "7"}, {"pots": [{"litres": 1.5}], "tags": ["7"]}),
    ],
)
def test_arguments_get_their_schemas_names_and_types(given, meant):
    assert json.dumps(fitted(given, SCHEMA)) == json.dumps(meant)


@pytest.mark.parametrize(
    "given",
    [
        {"either": "3", "anything": "3", "circle": "3", "file_path": "null", "dry": None, "state": "none"},
        {"count": "3.5", "dry": "maybe", "tags": "a, b", "file_path": 1.1},
        {"count": "1,000", "tags": '["a", "b', "file_path": None},
        {"count": True, "file_path": "a", "path": "b"},
    ],
)
def test_what_is_right_or_doubtful_stays(given):
    assert json.dumps(fitted(given, SCHEMA)) == json.dumps(given)


def test_two_spellings_with_two_values_are_refused():
    with pytest.raises(ToolError, match="file_path is given twice"):
        fitted({"file_path": "a", "filePath": "b"}, SCHEMA)


async def asked_after(rig, name, arguments, text="go"):
    """The request that follows one call. The fake server refuses a history that is not valid."""
    call = model.call(name)
    call["function"]["arguments"] = arguments
    replies = iter([model.Say(calls=[call])])
    rig.model.script = lambda _: next(replies, "done")
    await rig.ask(text)
    return rig.model.requests[-1]


async def test_a_sloppy_call_runs_and_goes_back_mended(rig):
    await rig.start()
    asked = await asked_after(rig, "functions.write", '{"path": "a.txt", "content": "x\ny",}')
    assert (rig.workspace() / "a.txt").read_text() == "x\ny"
    (sent,) = (call for each in asked.body["messages"] for call in each.get("tool_calls", ()))
    assert sent["function"] == {"name": "write", "arguments": '{"path": "a.txt", "content": "x\\ny"}'}


@pytest.mark.parametrize(
    ("text", "arguments", "cause"),
    [
        ("go", '{"file_path": "a.txt", "content": "x\ny', "not valid JSON"),
        ("go", '{"file_path": "a.txt", "content": "x", "content": "y"}', "content is given twice"),
        ("/side go", '{"file_path": "a.txt", "content": "x"}', "read-only"),
    ],
)
async def test_leniency_runs_nothing_cut_doubtful_or_forbidden(rig, text, arguments, cause):
    await rig.start()
    await rig.ask("hi")
    asked = await asked_after(rig, "functions.write", arguments, text)
    assert cause in asked.body["messages"][-1]["content"]
    assert not (rig.workspace() / "a.txt").exists()


async def test_an_mcp_tool_gets_its_types(rig, caplog):
    await start(rig, caplog, SERVER | {"args": ["-c", TYPED_SERVER]})
    asked = await asked_after(rig, "functions.mcp__fake__water", '{"pots": "3", "dry": "false"}')
    assert asked.body["messages"][-1]["content"] == '{"pots": 3, "dry": false}'


async def test_bash_needs_only_its_command(rig):
    await rig.start()
    asked = await asked_after(rig, "bash", '{"command": "echo $((6*7))", "timeoutMs": 0, "network": ""}')
    assert asked.body["messages"][-1]["content"] == "42\n\n[exit code 0]"


async def test_another_agents_word_holds_and_an_unknown_argument_is_named(rig):
    await rig.start()
    (rig.workspace() / "shed").mkdir(parents=True)
    asked = await asked_after(rig, "bash", '{"command": "basename $PWD", "cwd": "shed", "user": "ann"}')
    assert asked.body["messages"][-1]["content"].startswith(
        "shed\n\n[exit code 0]\n[bash ran without user. It takes: command, "
    )


@pytest.mark.parametrize(
    "arguments",
    [
        '{"questions": [{"question": "Fern?"}, {"question": "Moss?"}], "timeout": 0}',
        '{"questions": ["Fern?"], "to": "User", "timeout": 0}',
        '{"question": "Fern?", "options": ["Yes", "No"], "timeout": 0}',
    ],
)
async def test_a_question_needs_no_id_and_no_wrapping(rig, arguments):
    await rig.start()
    asked = await asked_after(rig, "ask_user_question", arguments)
    assert '"pending": true' in asked.body["messages"][-1]["content"]
    assert any("Fern?" in each.text for each in rig.chat.seen)
