"""The same conversations in each wire protocol, against fakes that the official SDKs vouch for."""

import json
from dataclasses import replace
from itertools import permutations

import httpx
import pytest

from core.model import chat, servers
from core.model.client import ModelClient
from core.model.quirks import Quirks
from core.model.types import Call, Message, Model, Request, Usage
from core.support import http as web
from tests.core.test_model_client import HI, PICTURE, TOOLS, HastyClock, failure, in_turn, step
from tests.fakes import sdk_types
from tests.fakes.messages_api import sse
from tests.fakes.model import Fail, FakeModel, Raw, Say, call, delta

APIS = ("chat", "responses", "messages")
every_api = pytest.mark.parametrize("api", APIS)
for_claude = pytest.mark.parametrize(
    "claude", [{"api": "messages", "id": "claude-x"}, {"api": "chat", "id": "anthropic/claude-x"}]
)
THINKING = {"thinking": {"type": "enabled", "budget_tokens": 40_000}}
WORK = Say("Looking.", [call("read", file_path="a"), call("read")], "hm")


@pytest.fixture
async def server():
    async with FakeModel(api="chat") as server:
        yield server
    assert not server.violations


@pytest.fixture
async def client():
    async with web.client() as http:
        yield ModelClient(http, HastyClock())


@pytest.fixture
def ask(client, server):
    def ask(*messages, tools=TOOLS, on_text=None, **fields):
        return client.complete(Request(server.model(**fields), "Be brief.", messages or [HI], tools), on_text)

    return ask


@every_api
async def test_a_reply_streams_with_its_calls_and_usage(ask, server, api):
    server.script = lambda _: replace(WORK, usage=Usage(90, 64, 7, 20))
    shown = []
    reply = await ask(api=api, on_text=shown.append)
    assert (shown, reply.reasoning, reply.usage) == (["Look", "ing."], "hm", Usage(90, 64, 7, 20))
    assert [each.arguments for each in reply.calls] == ['{"file_path": "a"}', "{}"]
    asked = server.requests[0]
    assert (asked.api, asked.system, asked.tools, asked.last) == (api, "Be brief.", ["read"], "hi")
    assert reply.model == "fake"


@every_api
@pytest.mark.parametrize(("finish", "cut"), [("length", "length"), ("content_filter", "filter")])
async def test_a_cut_reply_says_why(ask, server, api, finish, cut):
    server.script = lambda _: Say("Hal", finish=finish)
    assert (await ask(api=api)).cut == cut


@every_api
async def test_the_official_sdk_reads_the_fakes_events(server, api):
    import anthropic
    import openai

    server.script = lambda _: WORK
    strictly = {"api_key": server.key, "_strict_response_validation": True}
    asked = {"model": "m", "stream": True}
    hi = [{"role": "user", "content": [{"type": "text", "text": "hi"}]}]
    if api == "messages":
        sdk = anthropic.AsyncAnthropic(base_url=server.url.removesuffix("/v1"), **strictly)
        stream = sdk.messages.create(messages=hi, max_tokens=9, **asked)
    elif api == "responses":
        sdk = openai.AsyncOpenAI(base_url=server.url, **strictly)
        stream = sdk.responses.create(input=[{"role": "user", "content": "hi"}], **asked)
    else:
        sdk = openai.AsyncOpenAI(base_url=server.url, **strictly)
        stream = sdk.chat.completions.create(messages=hi, stream_options={"include_usage": True}, **asked)
    async with sdk:
        events = "".join([each.to_json() async for each in await stream])
    assert all(word in events for word in ("ing.", "read", "tokens"))


@pytest.mark.parametrize(
    "flaw", [{"stop": ["x"]}, {"model": 7}, {"input": [{"role": "tool", "content": ""}]}, {"tools": [{}]}]
)
def test_the_sdk_types_refuse_a_wrong_request(flaw):
    sound = {"model": "m", "stream": True, "input": [{"role": "user", "content": "hi"}]}
    assert not list(sdk_types.responses_problems(sound))
    assert list(sdk_types.responses_problems(sound | flaw))


@pytest.mark.parametrize("order", list(permutations(APIS)))
async def test_one_history_moves_between_protocols_in_mid_loop(ask, server, order):
    server.script = lambda _: WORK
    history = [HI]
    for api in order * 2:
        history += step(await ask(*history, api=api, options=THINKING if api == "messages" else {}))
    own = {"chat": b'"reasoning_content"', "responses": b"encrypted-rs", "messages": b"signature-"}
    for asked in server.requests[3:]:
        assert [api for api, sign in own.items() if sign in asked.raw] == [asked.api]
        assert asked.text.count("Looking.") * 2 == asked.text.count("done") >= 6


@every_api
@pytest.mark.parametrize("tools", [TOOLS, ()])
@pytest.mark.parametrize("id_", ["m", "anthropic/claude-x"])
async def test_an_awkward_history_is_accepted(ask, server, api, tools, id_):
    history = [Message(role="assistant", text="A summary"), Message(role="user", text=" ")]
    for call_id in ("functions.read:0", "call_0", "call_0", "x" * 100):
        history += [
            Message(role="assistant", text="\n", calls=(Call(call_id, "functions.read", "{oops"),)),
            Message(role="tool", call_id=call_id),
        ]
    history[-1] = replace(history[-1], text="the result", images=(PICTURE,))
    history += [HI, Message(role="assistant"), Message(role="user", images=(PICTURE,)), HI]
    assert (await ask(*history, api=api, id=id_, tools=tools, vision=True)).text == "echo: hi"
    assert server.requests[0].raw.count(b"AAAA") == 2 and "the result" in server.requests[0].text


@every_api
async def test_reasoning_goes_to_no_other_model_on_the_same_server(ask, server, api):
    server.script = lambda _: replace(WORK, reasoning="a secret")
    await ask(HI, *step(await ask(api=api)), api=api, id="other")
    assert b"a secret" not in server.requests[1].raw


@pytest.mark.parametrize(("api", "sent"), [("chat", True), ("responses", False), ("messages", False)])
async def test_a_reply_that_names_only_its_server_sends_its_fields_back_there(ask, server, api, sent):
    old = Message(role="assistant", text="x", opaque={"extra_content": "signed"}, provider=server.url)
    await ask(HI, old, HI, api=api)
    assert (b"signed" in server.requests[0].raw) == sent


async def test_thinking_waits_for_the_end_of_a_loop_that_began_without_it(ask, server):
    server.script = in_turn(Say(calls=[call("read")]), "Done.", WORK, "ok")
    history = [HI, *step(await ask(api="messages"))]
    history += [*step(await ask(*history, api="messages", options=THINKING)), HI]
    history += step(await ask(*history, api="messages", options=THINKING))
    await ask(*history, api="messages", options=THINKING)
    assert ["thinking" in each.body for each in server.requests] == [False, False, True, True]


async def test_thinking_goes_back_in_the_order_it_was_written(ask, server):
    blocks = [
        {"type": "redacted_thinking", "data": "1"},
        {"type": "text", "text": "First."},
        {"type": "redacted_thinking", "data": "2"},
        {"type": "tool_use", "id": "a", "name": "read", "input": {"b": 1}},
    ]
    whole = {"type": "message", "content": blocks, "stop_reason": "tool_use"}
    server.script = in_turn(Raw(json.dumps(whole).encode()), "ok")
    await ask(HI, *step(await ask(api="messages")), api="messages")
    assert server.requests[1].body["messages"][1]["content"] == blocks


@pytest.mark.parametrize(
    ("api", "sign", "complaint"),
    [
        ("messages", b"signature-", "Invalid `signature` in `thinking` block. It is bound to another."),
        ("responses", b"encrypted-rs", "The encrypted content for item rs_1 could not be verified."),
    ],
)
async def test_refused_reasoning_is_left_out_of_that_history_alone(ask, server, api, sign, complaint):
    server.script = in_turn(WORK, Fail(400, complaint), WORK, "ok", "ok")
    first = [HI, *step(await ask(api=api))]
    await ask(*first, *step(await ask(*first, api=api)), api=api)
    await ask(*first, api=api)
    assert [each.raw.count(sign) for each in server.requests] == [0, 1, 0, 1, 1]


CHAT_OPTIONS = {
    "reasoning_effort": "minimal",
    "max_completion_tokens": 900,
    "response_format": {"type": "json_schema", "json_schema": {"name": "n", "schema": {}}},
    "stop": "END",
    "stream_options": {"include_usage": True},
    "seed": 1,
    "user": "u",
    "tool_choice": {"type": "function", "function": {"name": "read"}},
    "parallel_tool_calls": False,
}
TRANSLATED = {
    "chat": {"max_tokens": 900, "stop": "END", "reasoning_effort": "minimal"},
    "responses": {
        "max_output_tokens": 900,
        "reasoning": {"effort": "minimal"},
        "text": {"format": {"type": "json_schema", "name": "n", "schema": {}}},
        "store": False,
    },
    "messages": {
        "max_tokens": 900,
        "stop_sequences": ["END"],
        "output_config": {"effort": "low", "format": {"type": "json_schema", "schema": {}}},
        "tool_choice": {"type": "tool", "name": "read", "disable_parallel_tool_use": True},
    },
}


@every_api
async def test_options_written_for_chat_completions_carry_over(ask, server, api):
    await ask(api=api, options=CHAT_OPTIONS)
    assert {key: server.requests[0].body[key] for key in TRANSLATED[api]} == TRANSLATED[api]


async def test_an_older_claude_teaches_its_limits(ask, server):
    complaints = ("max_tokens: 32000 > 8192, the maximum", "This model does not support the effort parameter")
    server.script = in_turn(*(Fail(400, each) for each in complaints), "ok")
    await ask(api="messages", options={"reasoning_effort": "high"})
    assert server.requests[2].body["max_tokens"] == 8192 and "output_config" not in server.requests[2].body


AZURE = "https://r.openai.azure.com"
DEPLOYMENT = f"{AZURE}/openai/deployments/d?api-version=2024-10-21"


@pytest.mark.parametrize(
    ("url", "options", "route"),
    [
        ("https://api.openai.com/v1", {"max_tokens": 9}, "https://api.openai.com/v1/responses"),
        ("https://EU.api.openai.com/v1/chat/completions", {}, "https://eu.api.openai.com/v1/responses"),
        ("https://api.openai.com/v1", {"stop": ["x"]}, "https://api.openai.com/v1/chat/completions"),
        (f"{AZURE}/openai/v1/", {}, f"{AZURE}/openai/v1/responses"),
        (DEPLOYMENT, {}, f"{AZURE}/openai/v1/responses"),
        ("https://api.anthropic.com/v1/", {}, "https://api.anthropic.com/v1/messages"),
        ("https://api.anthropic.com", {}, "https://api.anthropic.com/v1/messages"),
        ("https://api.deepseek.com/anthropic", {}, "https://api.deepseek.com/anthropic/v1/messages"),
        ("https://api.deepseek.com", {}, "https://api.deepseek.com/chat/completions"),
        ("https://api.openai.com.example/v1", {}, "https://api.openai.com.example/v1/chat/completions"),
    ],
)
def test_the_protocol_follows_the_address(url, options, route):
    api = servers.api_of(Model(name="m", url=url, id="m", options=options))
    assert servers.endpoint(url, api) == route


async def test_an_azure_deployment_without_responses_keeps_its_old_route():
    seen = []

    def azure(request):
        seen.append((str(request.url), json.loads(request.content)["model"], request.headers["api-key"]))
        if request.url.path.endswith("/responses"):
            return httpx.Response(404, json={"error": {"message": "Resource not found"}})
        return httpx.Response(200, content=delta("stop", content="ok"))

    async with httpx.AsyncClient(transport=httpx.MockTransport(azure)) as http:
        client = ModelClient(http, HastyClock())
        for _ in range(2):
            await client.complete(Request(Model(name="m", url=DEPLOYMENT, id="gpt", key="k"), "", [HI]))
    old = (DEPLOYMENT.replace("?", "/chat/completions?"), "gpt", "k")
    assert seen == [(f"{AZURE}/openai/v1/responses", "d", "k"), old, old]


async def test_messages_has_its_own_way_to_show_a_key(client):
    anthropic = Model(name="m", url="https://api.anthropic.com", id="m", key="k")
    assert servers.credentials(anthropic, "messages") == {"x-api-key": "k", "anthropic-version": "2023-06-01"}
    async with FakeModel(api="messages") as server:
        assert await client.list_models(server.url, server.key, "messages") == ["fake-model"]


def test_calls_from_elsewhere_are_put_as_gemini_and_mistral_demand():
    history = [Message(role="assistant", calls=(Call("call_1", "read", "{}"),))]

    def sent(url):
        body = chat.encode(Request(Model(name="m", url=url, id="m"), "", history), Quirks())
        return json.loads(body)["messages"][0]["tool_calls"][0]

    assert sent("https://generativelanguage.googleapis.com/v1beta/openai")["extra_content"]["google"]
    assert len(id_ := sent("https://api.mistral.ai/v1")["id"]) == 9 and id_.isalnum()


def failed(code, message):
    return sse("response.failed", response={"status": "failed", "error": {"code": code, "message": message}})


@pytest.mark.parametrize(
    ("api", "body", "fault", "attempts"),
    [
        ("messages", sse("error", error={"type": "overloaded_error", "message": "Overloaded"}), "busy", 4),
        ("messages", sse("content_block_delta", index=0, delta={}), "garbled", 4),
        ("responses", sse("response.output_text.delta", delta="par"), "garbled", 4),
        ("responses", sse("error", code="server_error", message="Sorry"), "busy", 4),
        ("responses", failed("rate_limit_exceeded", "Exceeded the number of tokens a minute"), "busy", 4),
        ("responses", failed("context_length_exceeded", "Too much"), "overflow", 1),
    ],
)
async def test_a_failure_inside_a_stream_is_named(ask, server, api, body, fault, attempts):
    server.script = lambda _: Raw(body)
    assert ((await failure(ask(api=api))).fault, len(server.requests)) == (fault, attempts)


@every_api
async def test_a_request_extends_the_one_before_but_for_its_markers(ask, server, api):
    server.script = lambda _: WORK
    history = [HI]
    for _ in range(5):
        history += step(await ask(*history, api=api, id="anthropic/claude-x"))
    *_, before, after = (
        each.raw.replace(b',"cache_control":{"type":"ephemeral"}', b"") for each in server.requests
    )
    assert after.startswith(before.removesuffix(b"]}"))


@for_claude
async def test_each_step_and_a_fork_read_all_that_came_before_from_the_cache(ask, server, claude):
    server.script = lambda _: Say("Looking.", [call("read")] * 25)  # more blocks than the server looks back
    history, before = [HI], 0
    for _ in range(6):
        reply = await ask(*history, **claude)
        assert (reply.usage.cached, reply.usage.cache_written) == (before, reply.usage.input - before)
        history += step(reply)
        before = reply.usage.input
    unread = step(replace(reply, calls=tuple(replace(each, id=f"{each.id}b") for each in reply.calls)))
    assert (await ask(*history, *unread, HI, **claude)).usage.cached == before
    assert (await ask(replace(HI, text="Another chat"), **claude)).usage.cached > 0


@for_claude
async def test_an_option_sets_how_long_the_cache_lasts(ask, server, claude):
    await ask(options={"cache_control": {"type": "ephemeral", "ttl": "1h"}}, **claude)
    assert server.requests[0].raw.count(b'"ttl":"1h"') == 2 and "cache_control" not in server.requests[0].body


async def test_a_relay_that_refuses_markers_gets_none(ask, server):
    server.script = lambda asked: Fail(400, "bad cache_control") if b"cache_control" in asked.raw else "ok"
    assert (await ask(id="anthropic/claude-x")).text == "ok"
