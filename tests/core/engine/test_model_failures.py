"""What a person hears when a model fails, and how the conversation goes on."""

from typing import get_args

import pytest

from core.model.types import Fault
from gateway import texts
from tests.core.engine.driving import calling, hurried, say, screen, steps
from tests.fakes.model import Fail, FakeModel, Raw, Say, call, delta
from tests.rig import OWNER, USER, Gate

NO_TOOLS = Fail(400, "registry.ollama.ai/library/smollm2:latest does not support tools")


@pytest.fixture
async def spare():
    async with FakeModel(lambda request: f"spare: {request.last}", key="sk-the-spare-key") as model:
        yield model
    assert model.violations == []


def entry(server, model="spare-model", **more):
    return {"url": server.url, "model": model, "key": server.key} | more


@pytest.mark.parametrize("language", texts.LANGUAGES)
def test_every_fault_has_a_text_with_its_cause(language):
    for fault in get_args(Fault):
        assert "THE CAUSE" in texts.text(language, f"notice.model_{fault}", model="m", detail="THE CAUSE")


@pytest.mark.parametrize(
    ("failure", "cause", "next_step"),
    [
        (Fail(401, "bad key"), "rejected the key", "SIDEGATE_MODEL_KEY"),
        (Fail(402, "Insufficient Balance"), "out of credit", "Top it up"),
        (Fail(404, "model not found"), "doesn't know the model", "SIDEGATE_MODEL"),
        (Fail(404, "no such page"), "can't be reached", "SIDEGATE_MODEL_URL"),
        (Fail(400, "bad temperature"), "bad temperature", "/retry"),
        (Fail(501, "not implemented"), "busy or failing", "/retry"),
        (Say(finish="function_call_filter: MALFORMED_FUNCTION_CALL"), "tool calls", "/retry"),
        (Fail(429, "slow down", {"Retry-After": "3600"}), "3600 s", "/retry"),
        (Raw(b"<html>a portal</html>", content_type="text/html"), "not an answer", "/retry"),
        (Say("Half an ans", finish="length"), "length limit", "go on"),
        (Say(finish="content_filter"), "content filter", "other words"),
    ],
)
async def test_a_failure_names_its_cause_and_the_next_step(rig, failure, cause, next_step):
    rig.model.script = lambda _: failure
    await rig.start()
    async with hurried(rig.clock):
        told = (await rig.reply("first")).text
    assert cause in told
    assert next_step in told
    rig.model.script = steps()
    assert (await rig.reply("second")).text == "echo: second"
    assert rig.model.requests[-1].messages[0]["content"] == "first"


async def test_a_rejected_key_is_not_repeated_in_the_chat(rig):
    await rig.start(model_key="sk-a-mistyped-key")
    told = (await rig.reply("hi")).text
    assert "rejected the key" in told
    assert "mistyped" not in told


async def test_a_silent_model_is_given_up(rig):
    rig.model.script = Gate()
    await rig.start(model_timeout=3000)
    await say(rig, "hi")
    for attempt in (1, 2):
        async with hurried(rig.clock):
            await rig.model.until(lambda attempt=attempt: len(rig.model.requests) == attempt)
        rig.clock.advance(3000)
    await rig.chat.shown(rig.chat.dm(OWNER), "stopped answering")


async def test_a_stream_that_ends_inside_a_calls_arguments_runs_nothing_and_spoils_nothing(rig):
    function = {"name": "write", "arguments": '{"file_path": "a", "content": "ha'}
    rig.model.script = lambda _: Raw(delta(tool_calls=[{"index": 0, "id": "c", "function": function}]))
    await rig.start()
    async with hurried(rig.clock):
        assert "/retry" in (await rig.reply("write it")).text
    rig.model.script = steps()
    assert (await rig.reply("hi")).text == "echo: hi"
    assert rig.model.requests[-1].text == "write it\nhi"
    assert list(rig.workspace().iterdir()) == []


async def test_fallbacks_are_tried_in_order_and_told_of_and_the_next_turn_starts_afresh(rig, spare):
    rig.model.script = steps(Fail(402, "no money"), Fail(400, "no luck"))
    models = {"second": entry(rig.model), "third": entry(spare)}
    await rig.start(models=models, fallback_models=["second", "third"])
    first, second, answer = (each.text for each in await rig.ask("hi"))
    assert "no money" in first and "second takes over" in first
    assert "no luck" in second and "third takes over" in second
    assert answer == "spare: hi"
    assert (await rig.reply("again")).text == "echo: again"
    assert rig.model.requests[-1].model == "fake-model"


async def test_when_every_model_fails_the_last_failure_is_told(rig, spare):
    rig.model.script, spare.script = steps(Fail(400, "no luck")), steps(Fail(402, "no money"))
    await rig.start(models={"spare": entry(spare)}, fallback_models=["spare"])
    assert (await rig.reply("hi")).text.startswith("spare refused: the account is out of credit")
    assert len(rig.model.requests) == len(spare.requests) == 1


async def test_a_user_does_not_fall_back_to_an_owners_model(rig, spare):
    rig.model.script = steps(Fail(400, "no luck"))
    await rig.start(models={"spare": entry(spare, owners_only=True)}, fallback_models=["spare"])
    assert "no luck" in (await rig.reply("hi", USER)).text
    assert spare.requests == []


async def test_a_model_without_tools_is_told_of_once_and_used_without_them(rig, spare):
    rig.model.script = lambda request: NO_TOOLS if request.tools else f"echo: {request.last}"
    await rig.start(models={"spare": entry(spare)})
    await rig.ask("one")
    await rig.start()
    await rig.ask("two")
    notice, *answers = screen(rig)
    assert "doesn't support tools" in notice
    assert answers == ["echo: one", "echo: two"]
    assert [bool(each.tools) for each in rig.model.requests] == [True, False, False]
    assert "tools: 0" in (await rig.reply("/status")).text
    await rig.ask("/model spare")
    await rig.ask("three")
    assert spare.requests[-1].tools


async def test_research_without_tools_is_not_told_to_cite_a_search(rig):
    rig.model.script = lambda request: NO_TOOLS if request.tools else "From memory."
    await rig.start()
    await rig.ask("/single-turn what is QUIC?")
    assert "Search the web" in rig.model.requests[0].system
    assert "Search the web" not in rig.model.requests[1].system


async def test_reasoning_goes_back_where_it_is_needed_after_a_restart_a_fork_and_a_switch(rig, spare):
    def thoughts(request):
        return [each.get("reasoning_content") for each in request.messages if each["role"] == "assistant"]

    rig.model.script = steps(Say(reasoning="hmm", calls=[call("job_list")]), Say("none", reasoning="so"))
    await rig.start(model="deepseek-flash", models={"spare": entry(spare)})
    await rig.ask("any jobs?")
    await rig.start()
    await rig.ask("/side sure?")
    assert thoughts(rig.model.requests[-1]) == ["hmm", "so"]
    await rig.ask("/model spare")
    await rig.ask("and you?")
    assert thoughts(spare.requests[-1]) == [None, None]
    await rig.ask("/model deepseek-flash")
    await rig.ask("back again")
    assert thoughts(rig.model.requests[-1]) == ["hmm", "so", " "]


async def test_an_opaque_field_goes_back_unchanged_to_its_provider_alone(rig, spare):
    extra = {"google": {"thought_signature": "c2lnbmVk", "parts": [1, 2.5, None]}}
    rig.model.script = steps(Say(calls=[calling("job_list").calls[0] | {"extra_content": extra}]))
    await rig.start(models={"spare": entry(spare)})
    await rig.ask("any jobs?")
    await rig.start()
    await rig.ask("again")
    assert rig.model.requests[-1].messages[1]["tool_calls"][0]["extra_content"] == extra
    await rig.ask("/model spare")
    await rig.ask("and you?")
    assert b"c2lnbmVk" not in spare.requests[-1].raw
