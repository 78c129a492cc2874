import json
import sys

import pytest

from core.shell.sandbox import Sandbox
from gateway.cli import checks
from gateway.settings import providers
from tests.fakes import mcp_server
from tests.fakes.model import Fail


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
    assert [request.tools for request in model.requests] == [["ping"]]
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
    works = not await Sandbox(enabled=True, readable=[], hidden=[]).problem()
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

    monkeypatch.setattr(checks, "model", broken)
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
