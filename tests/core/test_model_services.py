"""What the hosted services are known to send and to refuse."""

import asyncio
import json
import socket

import pytest

from core.model import messages, servers
from core.model.quirks import Quirks
from core.model.types import Message, Model, Request, Usage
from gateway.settings.providers import cache_write_factor, traits
from tests.core import test_model_client as basics
from tests.core.test_model_client import HI, TOOLS, failure, in_turn, step
from tests.fakes.messages_api import sse
from tests.fakes.model import Fail, Raw, Say, call

ask, client, clock, drip, server = basics.ask, basics.client, basics.clock, basics.drip, basics.server

CLAUDE = {"api": "messages", "id": "claude-sonnet-5-5"}
BUDGET = {"temperature": 0.2, "thinking": {"type": "enabled", "budget_tokens": 2000}}
TOO_LARGE = "Request too large for gpt-6 on tokens per min (TPM): Limit 30000, Requested 41000."


def failed(code, message):
    """An error inside a 200 stream of the Responses protocol."""
    return Raw(
        sse("response.failed", response={"status": "failed", "error": {"code": code, "message": message}})
    )


async def test_pings_keep_a_long_thought_alive(ask, server, clock, drip):
    reply = asyncio.create_task(ask(timeout=120, **CLAUDE))
    for _ in range(15):
        await drip(sse("ping"))
        clock.advance(100)
    await drip(sse("content_block_start", index=0, content_block={"type": "text", "text": "42"}))
    await drip(sse("message_delta", delta={"stop_reason": "end_turn"}) + sse("message_stop"))
    assert ((await reply).text, len(server.requests)) == ("42", 1)


async def test_pings_alone_end_after_half_an_hour_and_are_not_paid_for_twice(ask, server, clock, drip):
    reply = asyncio.create_task(ask(timeout=120, **CLAUDE))
    for _ in range(18):
        await drip(sse("ping"))
        clock.advance(100)
    assert ((await failure(reply)).detail, len(server.requests)) == ("only pings came for 1800 s", 1)


@pytest.mark.parametrize(
    ("url", "id_", "seconds"),
    [
        ("https://generativelanguage.googleapis.com/v1beta/openai", "gemini-3.8-flash", 600),
        ("https://openrouter.ai/api/v1", "anthropic/claude-opus-5", 600),
        ("https://api.openai.com/v1", "gpt-6-luna", 600),
        ("https://api.anthropic.com/v1", "claude-opus-5", 120),
    ],
)
def test_a_model_that_thinks_in_silence_gets_longer(url, id_, seconds):
    model = Model(name="m", url=url, id=id_)
    assert servers.default_timeout(model, servers.api_of(model)) == seconds


@pytest.mark.parametrize("options", [{}, BUDGET])
async def test_a_new_claude_is_asked_to_show_that_it_works(ask, server, options):
    server.script = in_turn(Say(calls=[call("read")], reasoning="hm"), "ok")
    reply = await ask(tools=TOOLS, options=options, **CLAUDE)
    await ask(HI, *step(reply), tools=TOOLS, options=options, **CLAUDE)
    assert reply.reasoning == "hm"
    assert server.requests[1].body["tools"][0]["eager_input_streaming"] is True


@pytest.mark.parametrize(
    ("id_", "options"),
    [
        ("claude-haiku-4-5-20251001", BUDGET),
        ("claude-opus-4-8", {}),
        ("claude-opus-5", {"thinking": {"type": "disabled"}}),
    ],
)
def test_other_choices_about_thinking_are_kept(id_, options):
    model = Model(name="m", url="https://api.anthropic.com", id=id_, options=options)
    body = json.loads(messages.encode(Request(model, "", [HI]), Quirks.guess(model)))
    assert {name: body[name] for name in BUDGET if name in body} == options


async def test_a_claude_under_another_name_is_learnt_from_its_complaints(ask, server):
    server.script = in_turn(
        Fail(400, '"thinking.type.enabled" is not supported for this model. Use output_config.effort.'),
        Fail(400, "tools.0.custom.eager_input_streaming: Extra inputs are not permitted"),
        "ok",
    )
    await ask(tools=TOOLS, api="messages", id="our-claude", options={"thinking": BUDGET["thinking"]})
    body = server.requests[-1].body
    assert (body["thinking"]["type"], len(body["tools"])) == ("adaptive", 1)
    assert "eager_input_streaming" not in body["tools"][0]


@pytest.mark.parametrize(
    ("api", "answer", "wait"),
    [
        ("responses", failed("rate_limit_exceeded", "Limit reached. Please try again in 11.26s."), 11.26),
        ("chat", Fail(429, "Please try again in 1m3.5s. Visit the page."), 63.5),
        ("chat", Fail(429, "Please retry after 6 seconds."), 6),
        ("chat", Fail(429, "You exceeded your quota.", fields={"details": [{"retryDelay": "34s"}]}), 34),
        ("chat", Fail(429, "Please try again in 20ms."), 0.02),
        ("messages", Fail(529, "Overloaded", fields={"type": "overloaded_error"}), 0),
        ("messages", Raw(sse("error", error={"type": "overloaded_error", "message": "Overloaded"})), 0),
    ],
)
async def test_a_limit_passes_and_its_wait_is_read(ask, server, api, answer, wait):
    server.script = lambda _: answer
    error = await failure(ask(api=api))
    assert (error.fault, error.passing, error.wait) == ("busy", True, pytest.approx(wait))


@pytest.mark.parametrize(
    ("api", "answer", "fault"),
    [
        ("messages", Fail(404, "model: claude-nope", fields={"type": "not_found_error"}), "unknown_model"),
        ("messages", Fail(404, "Not found", fields={"type": "not_found_error"}), "unreachable"),
        ("responses", failed("misalignment_policy_violation", "Blocked."), "refused"),
        ("responses", failed("bio_policy", "Blocked."), "refused"),
        ("responses", failed("data_residency_mismatch", "Blocked."), "refused"),
        ("responses", failed("image_too_large", "Too big."), "refused"),
        ("responses", failed("rate_limit_exceeded", TOO_LARGE), "overflow"),
        ("chat", Fail(429, TOO_LARGE), "overflow"),
    ],
)
async def test_what_never_passes_is_sent_once(ask, server, api, answer, fault):
    server.script = lambda _: answer
    error = await failure(ask(api=api))
    assert (error.fault, error.passing, len(server.requests)) == (fault, False, 1)


async def test_an_address_is_down_only_if_it_has_answered_before(ask):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        earlier = Message(role="assistant", text="hello", provider=f"chat fake-model {url}")
        assert not (await failure(ask(url=url))).passing
        assert (await failure(ask(HI, earlier, HI, url=url))).passing


async def test_geminis_thinking_is_counted(ask, server):
    server.script = lambda _: Say("ok", usage=Usage(400, 0, 10_044), thinking_tokens=10_000)
    assert (await ask(id="gemini-3.8-flash")).usage == Usage(400, 0, 10_044)


@pytest.mark.parametrize(("text", "why"), [("", "PROHIBITED_CONTENT"), ("It was the be", "RECITATION")])
async def test_geminis_filter_is_a_cut(ask, server, text, why):
    server.script = lambda _: Say(text, finish=f"content_filter: {why}")
    assert ((await ask()).cut, len(server.requests)) == ("filter", 1)


async def test_geminis_malformed_call_is_asked_for_again(ask, server):
    server.script = in_turn(Say("Let me look.", finish="function_call_filter: MALFORMED_FUNCTION_CALL"), "ok")
    assert (await ask()).text == "ok"


def test_windows_and_cache_prices_follow_the_generation():
    large = ("claude-sonnet-5-5", "anthropic/claude-opus-4.7", "claude-fable-5")
    small = ("claude-haiku-4-5-20251001", "claude-sonnet-4-20250514", "claude-3-7-sonnet-20250219")
    assert [traits(each)[0] for each in large + small] == [1_000_000] * 3 + [200_000] * 3
    models = ("gpt-5.4", "gpt-5.6", "openai/gpt-6-luna", "gpt-oss-120b", "gpt-35-turbo", "claude-opus-5")
    assert [cache_write_factor(each, {}) for each in models] == [1, 1.25, 1.25, 1, 1, 1.25]
    assert cache_write_factor("claude-opus-5", {"cache_control": {"type": "ephemeral", "ttl": "1h"}}) == 2
