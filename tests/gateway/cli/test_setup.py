import tomllib

import pytest

from core.model.servers import api_of
from gateway.app.specs import builtin_specs
from gateway.cli import model_setup
from gateway.settings import Settings, load
from gateway.settings.providers import PROVIDERS, Provider
from gateway.settings.sections.platforms import PLATFORMS
from tests.fakes.model import Fail, FakeModel, Say, call

ELSEWHERE = "another"
NO_BOTS = [""] * len(PLATFORMS)


@pytest.fixture(autouse=True)
def servers(monkeypatch, model, telegram, discord, home):
    """The well-known servers are the fake model, and the platforms are fakes too."""
    hosted = Provider("Hosted", model.url, "suggested", "https://keys.test")
    monkeypatch.setattr(model_setup, "PROVIDERS", (hosted, Provider("Local", model.url)))
    monkeypatch.setattr("core.host.sandbox.programs.search_path", list)  # No agent of this machine is found.
    home.export(telegram_api_url=telegram.url, discord_api_url=discord.api_url, sandbox="false")


def saved(home):
    return tomllib.loads(home.config.read_text())


def the_model(model, name="fake-model"):
    return {"model_url": model.url, "model": name, "model_key": model.key}


def already(home, model, more=""):
    home.write(home.config, "".join(f'{k} = "{v}"\n' for k, v in the_model(model).items()) + more)


async def test_a_key_and_enter_are_enough(sidegate, home, model):
    model.models = ["other", "suggested"]
    ran = await sidegate("setup", typed=["", model.key, "", *NO_BOTS])
    assert ran.status == 0
    assert saved(home) == the_model(model, "suggested")
    assert home.config.stat().st_mode & 0o777 == 0o600
    assert load().named_models()["suggested"].key == model.key
    tools = [spec.name for spec in await builtin_specs(load())]
    assert [(request.model, request.tools) for request in model.requests] == [("suggested", tools)]
    for words in (
        "https://keys.test",
        "1. other",
        "BotFather",
        "Disallow users to create new threads",
        "Message Content",
        "sidegate chat",
    ):
        assert words in ran.out


async def test_a_local_server_may_go_without_a_key(sidegate, home, model):
    model.key = ""
    await sidegate("setup", typed=["LOCAL", "", "", "", *NO_BOTS])
    assert saved(home) == {"model_url": model.url, "model": "fake-model"}


@pytest.mark.parametrize("typed", ["{url}/chat/completions", ' "{url}/" ', "{origin}"])
async def test_an_address_as_people_paste_it(sidegate, home, model, typed):
    address = typed.format(url=model.url, origin=model.url.removesuffix("/v1"))
    await sidegate("setup", typed=["3.", address, f"Bearer {model.key} ", "1", *NO_BOTS])
    assert saved(home) == the_model(model)


async def test_each_wrong_answer_is_explained_and_asked_again(sidegate, home, model):
    typed = ["9", ELSEWHERE, "models.test", model.url, "two words", "sk-wrong-key"]
    ran = await sidegate("setup", typed=[*typed, "fake-model", "", model.key, "", *NO_BOTS])
    assert saved(home) == the_model(model)
    for words in ("Give one of these", "starts with http://", "no spaces"):
        assert words in ran.out
    assert "401" in ran.line("FAILED", model.url)
    assert "sk-wrong-key" not in ran.out


async def test_a_long_list_is_searched(sidegate, home, model):
    model.models = [f"maker/model-{number:03}" for number in range(300)] + ["bad\x1b[2J"]
    ran = await sidegate("setup", typed=["1", model.key, "MODEL-25", "3", *NO_BOTS])
    assert saved(home)["model"] == "maker/model-252"
    assert "model-100" not in ran.out
    assert "\x1b" not in ran.out


async def test_a_model_that_fails_is_not_saved_unasked(sidegate, home, model):
    model.models = ["bad", "good"]
    model.script = lambda asked: (
        Fail(402, "No money") if asked.model == "bad" else Say(calls=[call("glob", pattern="*")])
    )
    ran = await sidegate("setup", typed=["1", model.key, "bad", "", "1", model.key, "good", *NO_BOTS])
    assert "Top up" in ran.out
    assert saved(home)["model"] == "good"


async def test_a_server_with_no_list_takes_a_typed_name(sidegate, home, model):
    model.key, url = "", f"{model.url}/nowhere"
    ran = await sidegate("setup", typed=[ELSEWHERE, url, "", "mine", "y", *NO_BOTS])
    assert f"{url}/models" in ran.out
    assert saved(home) == {"model_url": url, "model": "mine"}


async def test_enter_throughout_changes_nothing(sidegate, home, model, telegram):
    already(home, model, f'# mine\ntelegram_token = "{telegram.token}"\n')
    before = home.config.read_text()
    ran = await sidegate("setup", typed=["", *NO_BOTS])
    assert home.config.read_text() == before
    assert "`sidegate` starts the gateway" in ran.out


async def test_the_old_key_does_not_follow_to_a_new_server(sidegate, home, model):
    already(home, model, "# mine\nmodel_window = 4000\n")
    async with FakeModel(model.script, key="") as other:
        ran = await sidegate("setup", typed=["no", ELSEWHERE, other.url, "", "", *NO_BOTS])
    assert saved(home) == {"model_url": other.url, "model": "fake-model", "model_window": 4000}
    assert "# mine" in home.config.read_text()
    assert ran.line("stay as they were", "model_window")


async def test_a_telegram_token_is_tried_before_it_is_saved(sidegate, home, model, telegram):
    already(home, model)
    ran = await sidegate("setup", typed=["", "half", "1:wrong-token", "", f"“{telegram.token}”", ""])
    assert saved(home)["telegram_token"] == telegram.token
    assert "digits, a colon" in ran.out
    assert ran.line("FAILED", "Telegram")
    assert "sidegate_bot" in ran.out
    assert "wrong-token" not in ran.out
    assert telegram.token not in ran.out
    assert not telegram.called("getUpdates")


async def test_a_discord_token_is_tried_and_gets_its_invite_link(sidegate, home, model, discord):
    already(home, model)
    ran = await sidegate("setup", typed=["", "", "wrong.token", "", f"Bot {discord.token}"])
    assert saved(home) == the_model(model) | {"discord_token": discord.token}
    assert ran.line("FAILED", "Discord", discord.url)
    assert ran.line("invite link", "client_id=")
    assert discord.token not in ran.out


@pytest.mark.parametrize("setting", ["telegram_token", "slack_app_token"])
async def test_a_malformed_token_can_be_left_out(sidegate, home, model, setting):
    already(home, model, f'{setting} = "half"\n')
    await sidegate("setup", typed=["", *NO_BOTS])
    assert saved(home) == the_model(model)


async def test_what_a_variable_sets_is_not_asked_for(sidegate, home, model, telegram):
    home.export(model.env())
    home.write(home.dotenv, f"SIDEGATE_TELEGRAM_TOKEN={telegram.token}")
    ran = await sidegate("setup", typed=[""])
    assert ran.line("SIDEGATE_MODEL_URL in the environment")
    assert ran.line(f"SIDEGATE_TELEGRAM_TOKEN in {home.dotenv}")
    assert not home.config.exists()


async def test_finished_steps_outlast_an_interruption(sidegate, home, model):
    ran = await sidegate("setup", typed=["1", model.key, ""])
    assert ran.status == 1
    assert "in a terminal" in ran.err
    assert saved(home) == the_model(model)


async def test_a_broken_file_is_left_alone(sidegate, home):
    home.write(home.config, "model = unquoted")
    ran = await sidegate("setup")
    assert ran.status == 78
    assert "not valid TOML" in ran.err
    assert home.config.read_text() == "model = unquoted"


@pytest.mark.parametrize(
    ("name", "api"),
    [
        ("DeepSeek", "chat"),
        ("OpenAI", "responses"),
        ("Anthropic", "messages"),
        ("Gemini", "chat"),
        ("OpenRouter", "chat"),
        ("Ollama", "chat"),
        ("llama.cpp", "chat"),
    ],
)
def test_each_preset_is_valid_and_gets_its_protocol(name, api):
    (preset,) = [each for each in PROVIDERS if each.name == name]
    (model,) = Settings(model_url=preset.url, model=preset.model or "any").named_models().values()
    assert (model.url, api_of(model)) == (preset.url, api)
    assert bool(preset.model) == bool(preset.keys_at) == preset.url.startswith("https://")


async def test_a_public_list_does_not_hide_that_a_key_is_needed(sidegate, home, model, front):
    url = await front({"/v1/models": (200, {"data": [{"id": "fake-model"}]})})
    ran = await sidegate("setup", typed=["local", url, "", "", "", model.key, "", *NO_BOTS])
    assert ran.line("FAILED", "401")
    assert saved(home) == the_model(model) | {"model_url": url}


@pytest.mark.parametrize("status", [400, 401, 403, 404, 200])
async def test_a_list_that_refuses_a_good_key_does_not_decide(
    sidegate, home, model, front, monkeypatch, status
):
    url = await front({"/v1/models": (status, {"error": {"message": f"No list for {model.key}"}})})
    monkeypatch.setattr(model_setup, "PROVIDERS", [Provider("Odd", url, "suggested", "https://keys.test")])
    ran = await sidegate("setup", typed=["", model.key, "", *NO_BOTS])
    assert saved(home) == the_model(model, "suggested") | {"model_url": url}
    assert "FAILED" not in ran.out
    assert model.key not in ran.out


async def test_a_prefix_in_the_list_does_not_hide_the_suggested_model(sidegate, home, model):
    model.models = ["models/other", "models/suggested"]
    await sidegate("setup", typed=["", model.key, "", *NO_BOTS])
    assert saved(home)["model"] == "models/suggested"


@pytest.mark.parametrize("typed", ["", "sk-new-key"])
async def test_a_key_that_is_set_can_be_kept_or_replaced(sidegate, home, model, typed):
    already(home, model)
    model.key = typed or model.key
    await sidegate("setup", typed=["n", "hosted", typed, "", *NO_BOTS])
    assert saved(home) == the_model(model)


async def test_the_former_servers_protocol_does_not_follow_to_a_preset(sidegate, home, model):
    home.write(home.config, 'model_url = "http://former.test/v1"\nmodel_api = "messages"')
    await sidegate("setup", typed=["n", "hosted", model.key, "", *NO_BOTS])
    assert saved(home) == the_model(model)


async def test_a_small_window_is_shown_with_how_to_raise_it(sidegate, home, model, front):
    url = await front({"/api/ps": (200, {"models": [{"name": "fake-model:latest", "context_length": 4096}]})})
    ran = await sidegate("setup", typed=["local", url, model.key, "", "", *NO_BOTS])
    assert ran.line("warning", "4,096 tokens")
    assert ran.line("Fix", "OLLAMA_CONTEXT_LENGTH")
    assert saved(home)["model_url"] == url


async def test_ubuntus_refusal_of_bubblewrap_gets_its_cure(sidegate, home, model):
    already(home, model)
    home.bubblewrap_fails("loopback: Failed RTM_NEWADDR: Operation not permitted")
    ran = await sidegate("setup", typed=["", *NO_BOTS])
    assert ran.status == 0
    assert ran.line("Fix", "apparmor-profiles", "bwrap-userns-restrict")
