"""What servers differ in: their windows, their patience, their complaints and the tools they take."""

import asyncio
import json
import math

import pytest

from core.model import servers
from core.model.client import ModelClient
from core.model.faults import from_response
from core.model.fitting import fit_tools
from core.model.types import Model, Request, ToolSpec
from core.support import http as web
from tests.core.test_model_client import HI, HastyClock, failure
from tests.fakes.model import Fail, FakeModel

OPENAI = Model(name="m", url="https://api.openai.com/v1", id="m")
CLAUDE = Model(name="m", url="https://openrouter.ai/api/v1", id="anthropic/claude-x")
TEXT = {"type": "string"}


@pytest.fixture
def clock():
    return HastyClock()


@pytest.fixture
async def server():
    async with FakeModel() as server:
        yield server
    assert not server.violations


@pytest.fixture
async def client(clock):
    async with web.client() as http:
        yield ModelClient(http, clock)


async def test_ollamas_window_is_known_once_the_model_is_loaded(client, server, clock):
    model, loaded = server.model(id="qwen3"), [{"name": "other:latest", "context_length": 9}]
    server.pages["/api/ps"] = {"models": loaded}
    assert await client.window(model) is None
    loaded.append({"name": "qwen3:latest", "context_length": 4096})
    assert await asyncio.gather(*(client.window(model) for _ in range(5))) == [4096] * 5
    assert len(server.fetched) == 2 and "OLLAMA_CONTEXT_LENGTH" in client.window_advice(model).setting
    loaded.clear()
    clock.advance(60)
    assert await client.window(model) == 4096


async def test_llama_cpp_is_asked_again_after_a_while(client, server, clock):
    for window in (2048, 32768):
        server.pages["/v1/models"] = {"data": [{"id": "a.gguf", "meta": {"n_ctx": window}}]}
        assert await client.window(server.model()) == window
        clock.advance(60)
    assert client.window_advice(server.model()).server == "llama.cpp"


@pytest.mark.parametrize("page", [{"data": [{"id": "m"}]}, [], {"data": 7}, {"data": [None]}])
async def test_a_server_that_tells_no_window_is_left_alone(client, server, page):
    server.pages["/v1/models"] = page
    assert [await client.window(server.model()) for _ in range(3)] == [None] * 3
    assert server.fetched == ["/api/ps", "/v1/models"]


async def test_a_hosted_model_is_never_asked(clock):
    assert await ModelClient(None, clock).window(OPENAI) is None


def test_local_servers_may_be_silent_for_longer():
    local = (
        "localhost:1",
        "[::1]",
        "192.168.1.9",
        "100.64.0.1",
        "ollama",
        "host.docker.internal",
        "mac.local",
    )

    def timeout(host):
        return servers.default_timeout(Model(name="m", url=f"http://{host}/v1", id="m"), "chat")

    assert set(map(timeout, local)) == {600}
    assert set(map(timeout, ("api.deepseek.com", "8.8.8.8"))) == {120}


async def test_a_models_own_timeout_counts(client, server, clock):
    server.script = lambda _: asyncio.Event().wait()
    reply = asyncio.create_task(client.complete(Request(server.model(timeout=5), "", [HI])))
    for count in (1, 2):
        await server.until(lambda count=count: len(server.requests) == count)
        clock.advance(5)
    assert "5 s" in (await failure(reply)).detail


@pytest.mark.parametrize(
    "words",
    [
        "Context size has been exceeded.",
        "the prompt is longer than the context length currently available",
        "However, the model's context length is only 4096 tokens",
        "tokens to keep from the initial prompt is greater than the context length",
        "Prompt exceeds max length",
        "tokens in request more than max tokens allowed",
        "The input token count (9) exceeds the maximum",
        "Please reduce the length of the messages",
    ],
)
def test_an_overflow_is_recognised(words):
    assert from_response(500, json.dumps({"error": {"message": words}})).fault == "overflow"


def relayed(raw):
    return {"error": {"message": "Provider returned error", "metadata": {"raw": raw}}}


@pytest.mark.parametrize(
    ("body", "fault", "cause"),
    [
        (relayed('{"error": {"message": "prompt is too long"}}'), "overflow", "prompt is too long"),
        (relayed("bad top_k"), "refused", "bad top_k"),
        ([{"error": {"message": "Missing Authorization header."}}], "key", "Missing Authorization header."),
        ({"error": {"message": '{"error": {"message": "inner"}}'}}, "refused", "inner"),
    ],
)
def test_the_real_cause_is_shown(body, fault, cause):
    found = from_response(400, json.dumps(body))
    assert (found.fault, found.detail) == (fault, f"HTTP 400: {cause}")


@pytest.mark.parametrize(
    ("complaint", "tool"),
    [
        ("Invalid schema for function 'image': 'uri' is not supported", "image"),
        ("tools.1.custom.input_schema: JSON schema is invalid", "image"),
        ("Invalid 'tools[1].name': string too long", "image"),
        ("GenerateContentRequest.tools[0].function_declarations[1].parameters: missing field", "image"),
        ("Invalid 'tools': array too long", "last"),
        ("tool call validation failed: parameters for tool image did not match schema", ""),
    ],
)
async def test_a_rejected_tool_is_named(client, server, complaint, tool):
    server.script = lambda _: Fail(400, complaint)
    tools = [ToolSpec(name, "", {}) for name in ("read", "image", "last")]
    error = await failure(client.complete(Request(server.model(), "", [HI], tools)))
    assert (error.fault == "bad_tool", error.tool, len(server.requests)) == (bool(tool), tool, 1)


def test_tools_past_the_cap_are_dropped_from_the_end():
    specs = tuple(ToolSpec(f"t{n}", "", {}) for n in range(130))
    fitted = fit_tools(OPENAI, specs)
    assert fitted.specs == specs[:128] and fit_tools(CLAUDE, specs).specs == specs
    assert [(each.tool, each.kind) for each in fitted.changes] == [("t128", "over_cap"), ("t129", "over_cap")]


def test_tools_fill_at_most_half_of_the_window():
    fitted = fit_tools(OPENAI, [ToolSpec(name, "x" * 100_000, {}) for name in "abc"])
    assert [(each.tool, each.kind) for each in fitted.changes] == [("c", "too_large")]


def test_alternatives_at_the_top_become_one_object():
    by_id = {"properties": {"repo": TEXT, "id": {"type": "array"}}, "required": ["repo", "id"]}
    by_name = {"properties": {"repo": TEXT, "name": TEXT}, "required": ["name", "repo"]}
    spec = ToolSpec("t", "", {"oneOf": [by_id, {"$ref": "#/$defs/n"}], "$defs": {"n": by_name}})
    (mended,), (change,) = (fitted := fit_tools(CLAUDE, [spec])).specs, fitted.changes
    assert mended.parameters["properties"] == {
        "repo": TEXT,
        "id": {"type": "array", "items": {}},
        "name": TEXT,
    }
    assert (mended.parameters["required"], change.kind) == (["repo"], "mended")
    assert "oneOf" in spec.parameters and "oneOf" not in mended.parameters
    assert fit_tools(CLAUDE, [spec]).specs[0] is mended


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
async def test_mended_tools_are_accepted(client, server, api):
    schemas = [
        {"properties": {"a": {"type": "array"}}, "required": ["a", "b"]},
        {"type": None, "properties": None, "required": None},
        {"properties": {"a": {"type": "any", "required": True}}},
    ]
    fitted = fit_tools(
        model := server.model(api=api), [ToolSpec(f"t{n}", "", s) for n, s in enumerate(schemas)]
    )
    await client.complete(Request(model, "", [HI], fitted.specs))
    assert [each.kind for each in fitted.changes] == ["mended"] * 3 and len(server.requests[0].tools) == 3


@pytest.mark.parametrize(
    ("name", "schema"),
    [
        ("a b", {}),
        ("t", {"type": "array"}),
        ("t", {"$ref": "#"}),
        ("t", {"properties": {"a": {"$ref": "#/nowhere"}}}),
        ("t", {"properties": {"a[]": TEXT}}),
        ("t", {"properties": 7}),
        ("t", {"properties": {"a": {"maximum": math.nan}}}),
        ("t", json.loads('{"items":' * 50 + "{}" + "}" * 50)),
    ],
)
def test_a_tool_that_cannot_be_mended_is_left_out(name, schema):
    sound = ToolSpec("read", "", {"type": "object", "properties": {"type": TEXT, "required": TEXT}})
    fitted = fit_tools(CLAUDE, [ToolSpec(name, "", schema), sound])
    assert fitted.specs == (sound,) and [each.kind for each in fitted.changes] == ["rejected"]
