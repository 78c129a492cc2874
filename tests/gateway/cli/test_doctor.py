import json
import sys

import pytest

from gateway.app.specs import builtin_specs
from gateway.cli.model_checks import ModelTrial
from gateway.settings import load, providers
from tests.fakes import mcp_server
from tests.fakes.model import Fail, FakeModel, Say, call
from tests.hosts import sandbox_problem


@pytest.fixture(autouse=True)
def settings(home, model, web):
    home.export(model.env(), web.env(), sandbox="false")


async def test_a_sound_installation_passes_and_is_left_unchanged(sidegate, home, model, web, telegram):
    home.export(telegram.env())
    await telegram.say(101, telegram.dm(101), "waiting")
    ran = await sidegate("doctor")
    assert ran.status == 0
    for subject in ("Settings", "Data", "Model fake-model", "Search"):
        assert ran.line(f"{subject}:").startswith("ok")
    assert "sidegate_bot" in ran.out
    assert [request.tools for request in model.requests] == [
        [spec.name for spec in await builtin_specs(load())]
    ]
    assert len(web.queries) == 1
    assert {call.method for call in telegram.calls} == {"getMe", "getWebhookInfo"}
    assert len(telegram.pending) == 1
    assert not home.data.exists()


async def test_each_failure_is_named_with_its_address_and_fix(sidegate, home, model, web, telegram):
    home.export(telegram.env(), telegram_token="1:wrong-token", model_key="sk-wrong-key")
    home.export(searxng_url=f"{web.url}/nowhere")
    home.write(home.data / "sidegate.db", "not a database, " * 100)
    ran = await sidegate("doctor")
    assert ran.status == 1
    for address in (telegram.url, model.url, f"{web.url}/nowhere", "sidegate.db"):
        assert ran.line("FAILED", address)
    assert ran.out.count("Fix:") >= 3
    assert ran.line("4 checks failed")
    assert "wrong-token" not in ran.out
    assert "wrong-key" not in ran.out


async def test_telegrams_privacy_topics_and_leftover_webhook(sidegate, home, telegram):
    home.export(telegram.env())
    telegram.privacy, telegram.private_topics, telegram.webhook = True, False, "https://old.test/hook"
    faults = [line for line in (await sidegate("doctor")).out.lower().splitlines() if line[0:1] in ("w", "f")]
    for word in ("privacy", "topics", "webhook"):
        assert any(word in line for line in faults), faults
    assert telegram.webhook == "https://old.test/hook"


async def test_discords_intent_and_permissions(sidegate, home, discord):
    home.export(discord.env())
    assert (await sidegate("doctor")).line("Discord intent").startswith("ok")
    discord.content_intent, discord.granted = False, set()
    ran = await sidegate("doctor")
    assert ran.line("warning", "Discord intent")
    assert ran.line("warning", "lacks", "Send Messages in Threads")
    assert not discord.identifies


async def test_with_no_model_key_the_rest_is_still_checked(sidegate, home, model, monkeypatch):
    monkeypatch.setattr(providers, "PROVIDERS", [providers.Provider("Hosted", model.url, "", "keys.test")])
    home.export(model_key="")
    ran = await sidegate("doctor")
    assert ran.status == 1
    assert ran.line("FAILED", "SIDEGATE_MODEL_KEY", "Hosted needs a key")
    assert ran.line("Model", "not checked")
    assert ran.line("Search").startswith("ok")


@pytest.mark.parametrize("answer", [Fail(400, "fake-model does not support tools"), "pong"])
async def test_a_model_without_tools_is_a_warning(sidegate, model, answer):
    model.script = lambda request: answer
    ran = await sidegate("doctor")
    assert ran.status == 0
    assert "tool" in ran.line("warning", "Model")


async def test_every_named_model_is_tried(sidegate, home, model):
    home.export(models=json.dumps({"spare": {"url": model.url, "model": "second"}}))
    await sidegate("doctor")
    assert [request.model for request in model.requests] == ["fake-model", "second"]


async def test_a_wrong_setting_holds_back_only_the_checks_that_rely_on_it(sidegate, home, model, telegram):
    home.export(telegram.env(), model_window="large", max_steps="0")
    ran = await sidegate("doctor")
    assert ran.status == 1
    assert ran.line("FAILED", "SIDEGATE_MODEL_WINDOW")
    assert ran.line("FAILED", "SIDEGATE_MAX_STEPS")
    assert ran.line("Model", "not checked")
    assert not model.requests
    assert ran.line("Search").startswith("ok")
    assert telegram.called("getMe")


@pytest.mark.parametrize("config", ['proxy = "proxy.test"', 'prxy = "http://proxy.test"', "proxy = broken"])
async def test_nothing_is_sent_around_a_proxy_that_was_meant(sidegate, home, model, web, telegram, config):
    home.export(telegram.env())
    home.write(home.config, config)
    ran = await sidegate("doctor")
    assert ran.status == 1
    assert not (model.requests or web.queries or telegram.calls)
    assert ran.line("Sandbox", "turned off")


async def test_the_sandbox(sidegate, home):
    home.export(sandbox="true")
    works = not sandbox_problem()
    assert (await sidegate("doctor")).line("Sandbox").startswith("ok" if works else "FAILED")
    home.export({"PATH": home.root})
    assert (await sidegate("doctor")).line("FAILED", "bubblewrap is not installed")


async def test_mcp_servers(sidegate, home):
    good = {"command": sys.executable, "args": ["-P", mcp_server.__file__]}
    home.export(mcp_servers=json.dumps({"good": good, "bad": {"command": str(home.root / "absent")}}))
    ran = await sidegate("doctor")
    assert ran.line("MCP server good", "10 tools").startswith("ok")
    assert ran.line("FAILED", "MCP server bad", "absent")


async def test_open_files_a_missing_token_and_an_unusable_data_folder(sidegate, home):
    home.write(home.config, 'data_dir = "~/config/sidegate/config.toml/data"')
    home.config.chmod(0o644)
    ran = await sidegate("doctor")
    assert ran.line(f"chmod 600 {home.config}")
    assert ran.line("warning", "no bot token")
    assert ran.line("FAILED", "Data", "not a folder")


async def test_a_check_that_breaks_hides_secrets_and_stops_no_other(sidegate, model, monkeypatch):
    async def broken(*_):
        raise RuntimeError(f"on purpose \x1b[2J [bold] {model.key}")

    monkeypatch.setattr(ModelTrial, "run", broken)
    ran = await sidegate("doctor")
    assert ran.line("FAILED", "on purpose [2J [bold] [redacted]")
    assert ran.line("Search").startswith("ok")


@pytest.mark.parametrize(
    ("complaint", "cured"),
    [
        ("loopback: Failed RTM_NEWADDR: Operation not permitted", True),
        ("setting up uid map: Permission denied", True),
        ("No permissions to create new namespace", False),
    ],
)
async def test_ubuntus_refusal_of_bubblewrap_gets_its_cure(sidegate, home, complaint, cured):
    home.bubblewrap_fails(complaint)
    ran = await sidegate("doctor")
    assert ran.line("FAILED", "Sandbox", complaint)
    assert ("apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict" in ran.out) == cured


async def test_a_topic_for_each_message_gets_its_cure(sidegate, home, telegram):
    home.export(telegram.env())
    telegram.private_topics = telegram.users_create_topics = True
    assert (await sidegate("doctor")).line("Fix", "Disallow users to create new threads")


def serving(home, name, schemas, **entry):
    """Adds an MCP server that lists tools with these names and schemas."""
    tools = [{"name": tool, "inputSchema": {"type": "object", **schema}} for tool, schema in schemas.items()]
    home.write(listing := home.root / f"{name}.json", json.dumps({"tools": tools}))
    entry |= {"command": sys.executable, "args": ["-P", mcp_server.__file__], "env": {"TOOLS": str(listing)}}
    home.export({f"SIDEGATE_MCP_SERVERS__{name}": json.dumps(entry)})


async def test_the_model_gets_the_mcp_tools_as_a_turn_would_send_them(sidegate, home, model):
    schemas = {"a_union": {"anyOf": [{"properties": {"x": {}}}]}, "a_dangling": {"$ref": "#/nowhere"}}
    schemas |= {"hidden": {}} | {f"tool{number:03}": {} for number in range(150)}
    serving(home, "big", schemas, exclude_tools="Hidden, absent")
    home.export(model="gpt-6-luna")
    ran = await sidegate("doctor")
    (request,) = model.requests
    assert len(request.tools) == 128
    assert {"bash", "mcp__big__a_union", "mcp__big__tool000"} <= set(request.tools)
    assert not {"mcp__big__a_dangling", "mcp__big__hidden"} & set(request.tools)
    assert ran.line("lists 153 tools, and the agent gets 152")
    assert ran.line("warning", "absent in exclude_tools matches no tool")
    assert ran.line("ok", "mended mcp__big__a_union", "anyOf")
    assert ran.line("warning", "left out mcp__big__a_dangling")
    assert ran.line("warning", "more: the provider takes at most 128 tools")


@pytest.mark.parametrize(
    ("complaint", "found"),
    [
        ("Invalid schema for function 'mcp__odd__tool': unsupported", "left out mcp__odd__tool"),
        ("Something is wrong", "answers only without the tools of mcp_servers.odd:"),
    ],
)
async def test_what_the_provider_rejects_is_traced_to_its_source(sidegate, home, model, complaint, found):
    serving(home, "odd", {"tool": {}})
    serving(home, "sound", {"tool": {}})
    called = Say(calls=[call("glob", pattern="*")])
    model.script = lambda request: Fail(400, complaint) if "mcp__odd__tool" in request.tools else called
    assert (await sidegate("doctor")).line(found, complaint)


@pytest.mark.parametrize(
    ("window", "chosen", "status", "words"),
    [
        (8192, "", "warning", "llama.cpp gives it 8,192 tokens"),
        (32_768, "", "ok", "32,768 tokens"),
        (32_768, 20_000, "ok", "of which the settings allow 20,000"),
        (32_768, 4000, "warning", "the settings give it 4,000 tokens"),
    ],
)
async def test_a_local_servers_real_window(sidegate, home, front, window, chosen, status, words):
    url = await front({"/v1/models": (200, {"data": [{"id": "fake-model", "meta": {"n_ctx": window}}]})})
    home.export(model_url=url, model_window=chosen)
    ran = await sidegate("doctor")
    assert ran.line("Window", words).startswith(status)
    assert ("--ctx-size" in ran.out) == (window == 8192)


async def test_a_proxy_that_cannot_be_used_is_blamed_in_place_of_the_key(sidegate, home):
    home.export({"ALL_PROXY": "gopher://me:hunter2@proxy.test"}, model_url="https://models.test/v1")
    ran = await sidegate("doctor")
    assert ran.line("FAILED", "the proxy in ALL_PROXY can't be used")
    assert ran.line("Fix: Check the proxy")
    assert "hunter2" not in ran.out


async def test_tools_are_fitted_to_the_window_that_the_server_reports(sidegate, home, model):
    model.pages["/api/ps"] = {"models": [{"name": "fake-model", "context_length": 16_384}]}
    serving(home, "wordy", {"long": {"description": "word " * 9000}})
    ran = await sidegate("doctor")
    assert "mcp__wordy__long" not in model.requests[0].tools
    assert ran.line("warning", "left out mcp__wordy__long")


@pytest.mark.parametrize("api", ["responses", "messages"])
async def test_the_other_protocols(sidegate, home, model, api):
    async with FakeModel(model.script, api=api) as other:
        home.export(other.env())
        assert (await sidegate("doctor")).line("Model", "calls them").startswith("ok")
    assert [request.api for request in other.requests] == [api]
    assert not other.violations
