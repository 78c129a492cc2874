import asyncio
import json
import logging
import socket
import traceback
from dataclasses import replace
from email.utils import formatdate

import pytest

from core.model.chat import encode
from core.model.client import ModelClient
from core.model.quirks import Quirks
from core.model.stream import Stream
from core.model.types import Call, Image, Message, Model, ModelError, Request, ToolSpec, Usage
from core.support import http as web
from tests.fakes.clock import ManualClock
from tests.fakes.model import DONE, Fail, FakeModel, Raw, Say, call, delta, event
from tests.fakes.web import FakeWeb

HI = Message(role="user", text="hi")
TOOLS = [ToolSpec("read", "Reads.", {})]
PICTURE = Image("image/png", "AAAA")
HALF_A_CALL = delta(tool_calls=[{"index": 0, "id": "c", "function": {"name": "read", "arguments": '{"fi'}}])


class HastyClock(ManualClock):
    """Notes each pause, and skips it."""

    def __init__(self):
        super().__init__()
        self.pauses = []

    async def sleep(self, seconds):
        self.pauses.append(seconds)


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


@pytest.fixture
def ask(client, server):
    def ask(*messages, tools=(), on_text=None, **fields):
        return client.complete(Request(server.model(**fields), "Be brief.", messages or [HI], tools), on_text)

    return ask


@pytest.fixture
def drip(server, monkeypatch):
    """Sends a chunk on the open stream, and returns once the client has read it."""
    outgoing, taken, feed = asyncio.Queue(), asyncio.Event(), Stream.feed

    async def chunks():
        while True:
            yield await outgoing.get()

    async def drip(chunk):
        taken.clear()
        outgoing.put_nowait(chunk)
        await taken.wait()

    monkeypatch.setattr(Stream, "feed", lambda stream, chunk: (taken.set(), feed(stream, chunk)))
    server.script = in_turn(Raw(chunks()), "again")
    return drip


def in_turn(*answers):
    remaining = iter(answers)
    return lambda _: next(remaining)


def step(reply):
    """A reply and its calls' results, as they would be read back from the log."""
    kept = {name: getattr(reply, name) for name in ("text", "calls", "reasoning", "opaque", "provider")}
    results = (Message(role="tool", call_id=each.id, text="done") for each in reply.calls)
    return Message(role="assistant", **kept), *results


async def failure(attempt):
    with pytest.raises(ModelError) as raised:
        await attempt
    return raised.value


@pytest.mark.parametrize("id_", ["fake-model", "deepseek-flash"])
async def test_a_reply_streams_and_reports_its_usage(ask, server, id_):
    server.script = lambda _: Say("你好", [call("read", file_path="a")], "hm", Usage(90, 64, 7))
    shown = []
    reply = await ask(tools=TOOLS, on_text=shown.append, id=id_)
    assert (shown, reply.text, reply.reasoning, reply.usage) == (["你", "好"], "你好", "hm", Usage(90, 64, 7))
    assert [(each.name, each.arguments) for each in reply.calls] == [("read", '{"file_path": "a"}')]
    assert (server.requests[0].system, server.requests[0].tools) == ("Be brief.", ["read"])


async def test_a_request_extends_the_one_before_on_the_same_connection(ask, server):
    reply = await ask(tools=TOOLS)
    await ask(HI, *step(reply), HI, tools=TOOLS)
    first, second = server.requests
    assert second.raw.startswith(first.raw.removesuffix(b"]}"))
    assert first.peer == second.peer


async def test_an_altered_copy_of_a_message_is_encoded_anew(ask):
    await ask(HI)
    assert (await ask(replace(HI, text="bye"))).text == "echo: bye"


async def test_two_hundred_streams_are_open_at_once(ask, server):
    everyone = asyncio.Barrier(200)

    async def script(request):
        yield "to "
        await everyone.wait()
        yield request.last

    server.script = script
    replies = await asyncio.gather(*(ask(Message(role="user", text=str(n))) for n in range(200)))
    assert [reply.text for reply in replies] == [f"to {n}" for n in range(200)]


async def test_reasoning_goes_back_where_it_is_needed(ask, server):
    async with FakeModel(lambda _: Say(calls=[call("read")], reasoning="hm"), deepseek=True) as deepseek:
        there = {"url": deepseek.url, "id": "deepseek-flash", "tools": TOOLS}
        history = [HI, *step(await ask(**there))]
        history += [*step(await ask(*history, tools=TOOLS)), HI]
        await ask(*history, **there)
    assert "reasoning_content" not in server.requests[0].messages[1]
    said = [each for each in deepseek.requests[1].messages if each["role"] == "assistant"]
    assert [(each["content"], each["reasoning_content"]) for each in said] == [
        ("", "hm"),
        ("echo: done", " "),
    ]
    assert not deepseek.violations


async def test_opaque_fields_go_back_unchanged_and_only_to_their_provider(ask, server):
    signature, block = {"google": {"thought_signature": "c2ln"}}, {"type": "reasoning.text", "index": 0}
    pieces = [{"text": "h"}, {"text": "m"}, {"signature": "s"}]
    signed = call("read") | {"extra_content": signature}
    body = [*(delta(reasoning_details=[block | each]) for each in pieces), delta("stop", tool_calls=[signed])]
    server.script = in_turn(Raw(body), "ok")
    history = [HI, *step(await ask(tools=TOOLS))]
    async with FakeModel() as other:
        await ask(*history, url=other.url)
    await ask(*history)
    sent = server.requests[1].messages[1]
    assert sent["reasoning_details"] == [block | {"text": "hm", "signature": "s"}]
    assert sent["tool_calls"][0]["extra_content"] == signature
    assert b"signature" not in other.requests[0].raw


async def test_broken_arguments_do_not_spoil_later_requests(ask, server):
    server.script = in_turn(Raw([HALF_A_CALL, delta("tool_calls"), DONE]), "ok")
    assert (await ask(HI, *step(await ask(tools=TOOLS)), HI)).text == "ok"
    assert server.requests[1].messages[1]["tool_calls"][0]["function"]["arguments"] == "{}"


async def test_images_travel_in_user_messages_to_models_that_see(ask, server):
    history = [
        Message(role="user", images=(PICTURE,)),
        Message(role="assistant", calls=(Call("1", "read", "{}"), Call("2", "read", "{}"))),
        Message(role="tool", call_id="1", images=(PICTURE,)),
        Message(role="tool", call_id="2"),
    ]
    await ask(*history, vision=True)
    await ask(*history)
    seeing, blind = server.requests
    part = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    assert [at for at, each in enumerate(seeing.messages) if part in list(each["content"])] == [0, 4]
    assert b"AAAA" not in blind.raw and blind.text.count("can't see") == 2


@pytest.mark.parametrize(
    ("url", "name"),
    [("https://api.openai.com/v1", "max_completion_tokens"), ("https://api.deepseek.com", "max_tokens")],
)
def test_options_are_sent_as_the_provider_names_them(url, name):
    options = {"max_tokens": 9, "thinking": {"type": "disabled"}, "tool_choice": "auto"}
    model = Model(name="m", url=url, id="m", api="chat", options=options)
    body = json.loads(encode(Request(model, "", [HI]), Quirks.guess(model)))
    assert body[name] == 9
    assert body.keys() == {name, "thinking", "model", "stream", "stream_options", "messages"}


COMPLAINTS = {
    "Function tools with reasoning_effort are not supported": lambda b: b.get("reasoning_effort") == "none",
    "'max_tokens' is not supported. Use 'max_completion_tokens'": lambda b: "max_completion_tokens" in b,
    "Extra inputs are not permitted: stream_options": lambda b: "stream_options" not in b,
    "The reasoning_content must be passed back": lambda b: "reasoning_content" in b["messages"][2],
}


@pytest.mark.parametrize("complaint", COMPLAINTS)
async def test_a_complaint_is_learnt_from_once(ask, server, clock, complaint):
    def script(request):
        server.deepseek = "passed back" in complaint
        return "ok" if COMPLAINTS[complaint](request.body) else Fail(400, complaint)

    server.script = script
    for _ in range(2):
        await ask(HI, Message(role="assistant", text="hello"), HI, tools=TOOLS, options={"max_tokens": 9})
    assert (len(server.requests), clock.pauses) == (3, [])


async def test_a_complaint_that_nothing_mends_is_reported(ask, server):
    server.script = lambda _: Fail(400, "stream_options")
    assert ((await failure(ask())).fault, len(server.requests)) == ("refused", 2)


PASSING = [
    *((Fail(status), "busy") for status in (408, 500, 502, 503)),
    (Fail(429, "Rate limit exceeded: number of tokens a minute"), "busy"),
    (Raw([delta(content="par"), event({"error": {"message": "overloaded"}})]), "busy"),
    (Raw([delta(content="par"), delta("error"), DONE]), "busy"),
    (Raw([delta(content="par"), delta("insufficient_system_resource"), DONE]), "busy"),
    (Raw([delta(content="par"), HALF_A_CALL], drop=True), "unreachable"),
    (Raw([delta(content="par"), HALF_A_CALL]), "garbled"),
    (Raw([HALF_A_CALL, DONE]), "garbled"),
    (Raw(b""), "garbled"),
    (Say(" "), "garbled"),
    (Raw(b"<html>Sign in</html>", content_type="text/html"), "garbled"),
    (Raw(bytes(range(256))), "garbled"),
    (Raw([delta(content="par"), b"data: {oops\n\n", delta("stop"), DONE]), "garbled"),
    (Raw(event({"choices": [7]})), "garbled"),
]


@pytest.mark.parametrize(("answer", "fault"), PASSING)
async def test_a_passing_fault_is_retried_and_then_reported(ask, server, clock, answer, fault):
    server.script = in_turn(*[answer] * 5, "whole")
    assert ((await failure(ask())).fault, len(server.requests)) == (fault, 4)
    assert clock.pauses == sorted(clock.pauses)
    screen = []
    reply = await ask(on_text=lambda piece: screen.clear() if piece is None else screen.append(piece))
    assert ("".join(screen), reply.text, reply.calls) == ("whole", "whole", ())


LASTING = [
    (Fail(401), "key"),
    (Fail(400, "API key not valid. Please pass a valid API key."), "key"),
    (Fail(402), "balance"),
    (Fail(429, "insufficient_quota"), "balance"),
    (Fail(404, "model 'nope' not found"), "unknown_model"),
    (Fail(400, "Model Not Exist"), "unknown_model"),
    (Fail(404, "page not found"), "unreachable"),
    (Fail(301, headers={"Location": "/elsewhere"}), "unreachable"),
    (Fail(413), "overflow"),
    (Fail(400, "context_length_exceeded"), "overflow"),
    (Fail(400, "This model's maximum context length is 8192 tokens"), "overflow"),
    (Fail(500, "the request exceeds the available context size"), "overflow"),
    (Raw(event({"error": {"code": 400, "message": "prompt is too long"}})), "overflow"),
    (Raw(b'{"error": {"code": 402, "message": "pay"}}', content_type="application/json"), "balance"),
    (Fail(400, "registry.ollama.ai/library/smol:latest does not support tools"), "no_tools"),
    (Fail(400, "library/llama3.2-vision:latest does not support tools"), "no_tools"),
    (Fail(404, "No endpoints found that support tool use"), "no_tools"),
    (Fail(500, "tools param requires --jinja flag"), "no_tools"),
    (Fail(400, "unknown variant `image_url`, expected `text`"), "no_images"),
    (Fail(400, "This model does not support image input"), "no_images"),
    (Fail(400, "Thinking mode does not support this tool_choice"), "refused"),
    (Fail(422), "refused"),
]


@pytest.mark.parametrize(("answer", "fault"), LASTING)
async def test_a_lasting_fault_is_named_at_once(ask, server, answer, fault):
    server.script = lambda _: answer
    assert ((await failure(ask(tools=TOOLS))).fault, len(server.requests)) == (fault, 1)


async def test_a_wait_that_the_server_asks_for_is_kept_or_reported(ask, server, clock):
    waits = ("1", formatdate(clock.now() + 2, usegmt=True), "3600")
    server.script = in_turn(*(Fail(429, headers={"Retry-After": each}) for each in waits))
    assert "3600 s" in (await failure(ask())).detail
    assert clock.pauses == [1, 2]


async def test_keep_alives_do_not_put_off_a_stall(ask, clock, drip):
    reply = asyncio.create_task(ask())
    for chunk in (b": keep-alive\n\n", b"\n", delta(role="assistant", content="")):
        await drip(chunk)
        clock.advance(200)
    assert (await reply).text == "again"


async def test_a_slow_model_may_take_as_long_as_it_keeps_going(ask, clock, drip):
    reply = asyncio.create_task(ask())
    for chunk in (delta(reasoning="hm"), delta(content="slow"), delta(tool_calls=[call("read")])):
        await drip(chunk)
        clock.advance(500)
    await drip(delta("stop"))
    clock.advance(3)  # nothing follows, though the connection stays open
    assert (await reply).text == "slow"


async def test_a_silent_server_is_tried_twice(ask, server, clock):
    server.script = lambda _: asyncio.Event().wait()
    reply = asyncio.create_task(ask())
    for count in (1, 2):
        await server.until(lambda count=count: len(server.requests) == count)
        clock.advance(600)
    assert (await failure(reply)).fault == "stalled"


async def test_cancelling_ends_the_request(ask, server, clock, drip):
    reply = asyncio.create_task(ask())
    await drip(delta(content="a"))
    reply.cancel()
    await server.until(lambda: server.requests[0].cancelled)
    assert reply.cancelled() and clock.next_alarm() is None


async def test_a_dead_server_is_named_without_its_password(ask):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{closed.getsockname()[1]}"
        error = await failure(ask(url=f"http://me:hunter2@{place}/v1?key=hunter2"))
    assert error.fault == "unreachable" and place in error.detail and "hunter2" not in str(error)


@pytest.mark.parametrize(
    "url", ["", "nonsense", "http://", "http://127.0.0.1:port", "http://127.0.0.1:99999"]
)
async def test_a_bad_address_is_reported(ask, url):
    assert (await failure(ask(url=url))).fault == "unreachable"


@pytest.mark.parametrize("suffix", ["/", "/chat/completions", " \r\n"])
async def test_an_address_and_a_key_work_as_typed(ask, server, suffix):
    assert (await ask(url=server.url + suffix, key=f" {server.key}\n")).text == "echo: hi"


@pytest.mark.parametrize("key", ["sk-hunter2", "sk-hunter2\nx", "sk-hunter2“"])
async def test_a_wrong_key_is_not_repeated(ask, key):
    error = await failure(ask(key=key))
    assert error.fault == "key" and "hunter2" not in "".join(traceback.format_exception(error))


async def test_a_key_that_the_server_repeats_reaches_no_log(ask, server, caplog):
    caplog.set_level(logging.INFO)
    key = server.key
    server.script = in_turn(Fail(500, key), Raw(event({"error": key})), Raw(key.encode()), Fail(400, key))
    error = await failure(ask())
    assert caplog.text.count("[key]") == 3 and key not in f"{caplog.text} {error} {error.model}"


async def test_a_local_server_needs_no_key_and_is_not_reached_through_the_proxy(server, clock):
    server.key = ""
    async with FakeWeb() as proxy, web.client(proxy.url) as http:
        assert await ModelClient(http, clock).list_models(server.url, "") == ["fake-model"]
    assert not proxy.fetched


async def test_listing_models_names_what_is_wrong(client, server):
    assert (await failure(client.list_models(server.url, "sk-wrong"))).fault == "key"
    assert "no model API at" in (await failure(client.list_models(f"{server.url}/x", server.key))).detail
    async with FakeWeb() as site:
        site.page("/models", "<p>Welcome</p>")
        assert (await failure(client.list_models(site.url, ""))).fault == "garbled"
