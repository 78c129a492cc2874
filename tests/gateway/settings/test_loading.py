import tomllib

import pytest

from gateway.settings import Settings, SettingsError, load
from gateway.settings.saving import save

LOCAL = {"model_url": "http://models.test/v1", "model": "local"}


def problems():
    with pytest.raises(SettingsError) as caught:
        load()
    return [problem.text for problem in caught.value.problems]


def test_the_environment_wins_over_dotenv_which_wins_over_the_config(home):
    home.write(home.config, 'model = "config"\nmax_steps = 1\nmax_queued = 1\ngoal_rounds = 1')
    home.write(home.dotenv, "SIDEGATE_MODEL=dotenv\nSIDEGATE_MAX_STEPS=2\nSIDEGATE_MAX_QUEUED=")
    home.export(model="environment", goal_rounds="")
    settings = load(running=False)
    assert settings.model == "environment"
    assert (settings.max_steps, settings.max_queued, settings.goal_rounds) == (2, 1, 1)


def test_a_variable_fills_in_part_of_a_table(home):
    home.write(home.config, '[models.big]\nURL = "http://big.test/v1/"\nmodel = "b"\nownersOnly = true')
    home.export(**LOCAL, models__big__key="sk-big")
    settings = load()
    big = settings.named_models()["big"]
    assert (big.url, big.key, settings.models["big"].owners_only) == ("http://big.test/v1", "sk-big", True)


def test_every_problem_is_listed_at_once_and_the_rest_is_kept(home):
    home.export(**LOCAL, max_steps="many", langauge="en", owners="slack:1", max_queued=7)
    with pytest.raises(SettingsError) as caught:
        load()
    assert {problem.setting for problem in caught.value.problems} == {"max_steps", "language", "owners"}
    assert caught.value.rest.max_queued == 7


def test_with_no_settings_only_the_key_is_missing(home):
    (problem,) = problems()
    assert problem.startswith("SIDEGATE_MODEL_KEY")
    assert "DeepSeek needs a key" in problem


def test_a_key_goes_only_to_its_own_server(home):
    home.export({"DEEPSEEK_API_KEY": "sk-deepseek"})
    assert load().named_models()["deepseek-flash"].key == "sk-deepseek"
    home.export(**LOCAL)
    assert load().named_models()["local"].key == ""
    home.export(model_key="sk-local", speech_url="http://speech.test")
    urls = {"same": "http://models.test/v2", "port": "http://models.test:1/v1"}
    home.write(home.config, "".join(f'[models.{k}]\nurl = "{v}"\nmodel = "m"\n' for k, v in urls.items()))
    settings = load()
    keys = {name: model.key for name, model in settings.named_models().items()}
    assert keys == {"local": "sk-local", "same": "sk-local", "port": ""}
    assert settings.speech_key is None


@pytest.mark.parametrize(
    ("account", "cause"),
    [("telegram:alice", "claim code"), ("telegram:-100", "is a group"), ("discord:role:1", "Only users")],
)
def test_an_owner_must_be_one_account(home, account, cause):
    home.export(**LOCAL, owners=account)
    (problem,) = problems()
    assert cause in problem


@pytest.mark.parametrize(
    ("folder", "cause"),
    [("missing", "not a folder"), ("data", "overlaps the data"), ("cwd", ".env"), ("config", "config.toml")],
)
def test_a_workspace_stays_apart_from_data_and_settings(home, folder, cause):
    home.data.mkdir(parents=True)
    home.export(**LOCAL)
    home.write(home.config, f'[workspaces.w]\npath = "~/{folder}"')
    (problem,) = problems()
    assert problem.startswith("workspaces.w.path in ")
    assert cause in problem


def test_secrets_are_found_wherever_they_are_set():
    settings = Settings(
        telegram_token="1:telegram",
        proxy="socks5://me:p%40ss@proxy.test:1080",
        searxng_url="http://me:searx-password@find.test",
        models={"a": {"url": "http://a.test", "model": "a", "key": "named-key"}},
        mcp_servers={
            "web": {"url": "http://m.test/?api_key=in-query", "headers": {"Authorization": "Bearer header"}},
            "child": {"command": "x", "env": {"TOKEN": "in-env"}},
        },
    )
    found = set(settings.secrets())
    assert found >= {"1:telegram", "p@ss", "searx-password", "named-key", "in-query", "header", "in-env"}
    assert not any("proxy.test" in secret for secret in found)


def test_saving_keeps_comments_spellings_and_tables(home):
    before = '\ufeff# mine\r\nMODEL = "old" # why\r\nmodel-key = "old"\r\n[models.a]\r\nmodel = "a"\r\n'
    home.write(home.config, before)
    home.config.chmod(0o644)
    save({"model": 'new "one"\n', "model_key": None, "discord_token": "t", "telegram_token": None})
    text = home.config.read_text()
    assert tomllib.loads(text) == {
        "MODEL": 'new "one"\n',
        "discord_token": "t",
        "models": {"a": {"model": "a"}},
    }
    assert "# mine" in text
    assert "# why" in text
    assert home.config.stat().st_mode & 0o777 == 0o600
    assert list(home.config.parent.iterdir()) == [home.config]


def test_saving_follows_a_link(home):
    home.write(real := home.root / "dotfiles" / "sidegate.toml", "")
    home.config.parent.mkdir(parents=True)
    home.config.symlink_to(real)
    save({"model": "m"})
    assert home.config.is_symlink()
    assert real.read_text() == 'model = "m"\n'


def test_what_is_unset_is_left_for_the_model_client_to_work_out(home):
    home.export(**LOCAL)
    model = load().named_models()["local"]
    assert (model.api, model.timeout, model.window_is_set) == (None, None, False)


def test_each_model_has_its_own_protocol_and_window_but_one_timeout(home):
    home.write(home.config, '[models.big]\nurl = "http://big.test/v1/"\nmodel = "b"\nAPI = "Messages"')
    home.export(**LOCAL, model_api=" RESPONSES ", model_window=128_000, model_timeout=120)
    local, big = load().named_models().values()
    assert (local.api, local.timeout, local.window_is_set) == ("responses", 120, True)
    assert (big.api, big.timeout, big.window_is_set, big.url) == (
        "messages",
        120,
        False,
        "http://big.test/v1",
    )


def test_an_unknown_protocol_is_answered_with_the_known_ones(home):
    home.export(**LOCAL, model_api="anthropic")
    assert problems() == [
        "SIDEGATE_MODEL_API in the environment: Should be 'chat', 'responses' or 'messages'."
    ]


@pytest.mark.parametrize(
    ("model", "given", "price"),
    [
        ("claude-opus-5", "", 5),
        ("anthropic/claude-opus-5", "", 5),
        ("us.anthropic.Claude-opus-5", "", 5),
        ("claude-opus-5", "8", 8),
        ("claude-opus-5", "0", 0),
        ("qwen3", "", 4),
    ],
)
def test_the_price_of_writing_to_the_cache(home, model, given, price):
    home.export(**LOCAL | {"model": model}, model_input_price=4, model_cache_write_price=given)
    assert load().named_models()[model].cache_write_price == price


def site(home, more):
    (home.root / "site").mkdir()
    home.data.mkdir(parents=True)
    home.export(**LOCAL)
    home.write(home.config, f'[workspaces.site]\npath = "~/site"\n{more}')


def test_a_workspaces_variables_keep_their_case_and_become_text(home):
    site(home, 'env = { CI = true, npm_jobs = 4, Path = "$PATH:/Opt" }')
    assert load().workspaces["site"].env == {"CI": "true", "npm_jobs": "4", "Path": "$PATH:/Opt"}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('read = "~/absent"', "does not exist"),
        ('write = ["~/absent"]', "is not a folder"),
        ('write = ["~/data"]', "overlaps the data folder"),
        ('write = ["~/config"]', "which settings are read from"),
        ('env = { "A=B" = "c" }', "letters, digits and _"),
        ('env = { A = "\\u0000" }', "NUL"),
    ],
)
def test_what_a_workspace_adds_is_checked(home, line, cause):
    site(home, line)
    (problem,) = problems()
    assert problem.startswith(f"workspaces.site.{line.split()[0]} in ") and cause in problem
