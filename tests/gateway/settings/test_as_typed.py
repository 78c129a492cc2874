"""Settings as people really save them, in each of the three sources."""

import json

import pytest
from pydantic import SecretStr

from gateway.settings import SettingsError, load

CLEAN = {
    "telegram_token": "123:AbC-def_ghi",
    "model_url": "http://models.test:8000/v1",
    "model": "Qwen/Qwen3",
    "owners": "telegram:1,discord:2",
}


@pytest.fixture(params=["environment", ".env", "config.toml"])
def given(request, home):
    def given(name, text):
        match request.param:
            case "environment":
                home.export(**{name: text})
            case ".env":
                home.write(home.dotenv, f"SIDEGATE_{name.upper()}={text}\n")
            case _:
                home.write(home.config, f"{name} = {json.dumps(text, ensure_ascii=False)}\n")
        return name if request.param == "config.toml" else f"SIDEGATE_{name.upper()}"

    return given


def refusal():
    with pytest.raises(SettingsError) as caught:
        load(running=False)
    return str(caught.value)


@pytest.mark.parametrize(
    ("name", "typed", "meant"),
    [
        ("model_url", "http://models.test/v1/", "http://models.test/v1"),
        ("model_url", "http://models.test/v1/chat/completions", "http://models.test/v1"),
        ("model_url", "HTTP://Models.Test/Api/Chat/Completions/", "http://models.test/Api"),
        ("model_url", "  'http://models.test/v1'  ", "http://models.test/v1"),
        ("searxng_url", "http://find.test/search/", "http://find.test"),
        ("telegram_api_url", "http://bots.test:8081/", "http://bots.test:8081"),
        ("telegram_token", '"123:AbC"', "123:AbC"),
        ("telegram_token", "“123:AbC”", "123:AbC"),
        ("telegram_token", "bot123:AbC\u200b", "123:AbC"),
        ("discord_token", "Bot Ab.Cd.Ef", "Ab.Cd.Ef"),
        ("model_key", "Bearer sk-AbC", "sk-AbC"),
        ("model_key", "sk-AbC\u00a0", "sk-AbC"),
        ("model_key", "  ", None),
        ("owners", "Telegram: 1 ; DISCORD:2,", ["telegram:1", "discord:2"]),
        ("owners", "telegram：1，discord：2", ["telegram:1", "discord:2"]),
        ("owners", '["telegram:1", "discord:2"]', ["telegram:1", "discord:2"]),
        ("users", "Discord:Role:7", ["discord:role:7"]),
        ("user_tools", "Read, GREP", ["read", "grep"]),
        ("sandbox", "No", False),
        ("sandbox_network", " TRUE ", True),
        ("language", "ZH", "zh"),
        ("log_level", "warn", "WARNING"),
        ("log_format", "JSON", "json"),
        ("timezone", "america/new york", "America/New_York"),
        ("http_listen", "9090", "127.0.0.1:9090"),
        ("http_listen", "[::1]:9090", "[::1]:9090"),
        ("question_wait", "'0.5'", 0.5),
        ("fetch_hosts", "https://Wiki.Test/page, NAS.test", ["wiki.test", "nas.test"]),
    ],
)
def test_a_value_means_what_was_meant(given, name, typed, meant):
    given(name, typed)
    value = getattr(load(running=False), name)
    assert (value.get_secret_value() if isinstance(value, SecretStr) else value) == meant


@pytest.mark.parametrize(
    ("name", "typed", "cause"),
    [
        ("owners", "@alice", "claim code"),
        ("users", "telegram:@alice", "/invite"),
        ("owners", "12345", "telegram:123"),
        ("owners", "telegram:1 discord:2", "commas"),
        ("model_url", "models.test:8000/v1", "http://"),
        ("model_url", "http://models.test:port", "port"),
        ("telegram_token", "only-the-second-half", "@BotFather"),
        ("model_key", "two words", "no spaces"),
        ("daily_tokens_overall", "100.000", "no point or comma"),
        ("daily_tokens_overall", "100k", "no unit"),
        ("question_wait", "60s", "no unit"),
        ("question_wait", "0,5", "comma"),
        ("temp_timeout", "-1", "greater than 0"),
        ("temp_timeout", "nan", "Should be"),
        ("language", "french", "'auto', 'en' or 'zh'"),
        ("sandbox", "maybe", "true or false"),
        ("timezone", "../../etc/passwd", "IANA"),
        ("http_listen", "99999", "port"),
        ("model_options", "effort=high", "JSON"),
        ("fallback_models", "spare", "No model is named spare"),
        ("daily_cost_overall", "5", "needs prices"),
        ("telegram_webhook_url", "http://bot.test/hook", "https://"),
    ],
)
def test_a_wrong_value_names_itself_and_the_cause(given, name, typed, cause):
    spelling = given(name, typed)
    (line,) = refusal().splitlines()
    assert line.startswith(f"{spelling} in ")
    assert cause in line


@pytest.mark.parametrize(("typed", "meant"), [("telegram_tokn", "telegram_token"), ("owner", "owners")])
def test_a_misspelt_name_gets_the_nearest(given, typed, meant):
    spelling = given(typed, "123:secret-value")
    text = refusal()
    assert text.startswith(spelling)
    assert text.lower().endswith(f"{meant}?")
    assert "secret-value" not in text


@pytest.mark.parametrize("name", ["model_url", "owners", "telegram_token", "max_steps", "proxy", "language"])
def test_a_key_pasted_into_the_wrong_setting_is_not_repeated(given, name):
    given(name, "sk-0123456789abcdef")
    assert "0123456789" not in refusal()


@pytest.mark.parametrize("start", ["", "\ufeff"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "  \n\n"])
@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("dotenv", "SIDEGATE_{NAME}={value}"),
        ("dotenv", "export SIDEGATE_{NAME}='{value}'"),
        ("dotenv", '  sidegate_{name} = "{value}"  # why'),
        ("config", '{name} = "{value}"'),
        ("config", "{NAME}=' {value} ' # why"),
        ("config", 'SIDEGATE_{NAME} = "{value}"'),
        ("config", '{dashed} = "{value}"'),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(home, file, line, start, end):
    lines = [
        line.format(name=k, NAME=k.upper(), dashed=k.replace("_", "-"), value=v) for k, v in CLEAN.items()
    ]
    home.write(getattr(home, file), start + end.join(lines))
    settings = load()
    assert settings.telegram_token.get_secret_value() == "123:AbC-def_ghi"
    assert (settings.model_url, settings.model) == ("http://models.test:8000/v1", "Qwen/Qwen3")
    assert settings.owners == ["telegram:1", "discord:2"]


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("dotenv", "SIDEGATE_MODEL=a".encode("utf-16"), "UTF-8"),
        ("config", 'model = "a"'.encode("utf-16"), "UTF-8"),
        ("dotenv", '# one\n\nSIDEGATE_MODEL_KEY="sk-unclosed\n', "Line 3"),
        ("dotenv", "SIDEGATE_MODEL_KEY: sk-unclosed\n", "Line 1"),
        ("dotenv", "SIDEGATE_MODEL_KEY:sk-unclosed\n", "Line 1"),
        ("dotenv", "SIDEGATE_MODEL_KEY:sk-unclosed==\n", "Line 1"),
        ("config", "model_key = sk-unclosed", "line 1"),
        ("config", 'model = "a"\nMODEL = "b"', "twice"),
        ("config", '[models.a]\nurl = "http://a.test"\nmodel = "a"\nowners = []', "above the first [table]"),
        ("config", '[models.a]\nurl = "http://a.test"\nmodel = "a"\nwindo = 1', "Did you mean window?"),
        ("config", '[telegram]\ntoken = "1:sk-unclosed"', "telegram_token"),
        ("config", "x = " + "[" * 5000, "not valid TOML"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_file_that_cannot_be_read_says_where_and_why(home, file, content, cause):
    home.write(getattr(home, file), content)
    text = refusal()
    assert str(getattr(home, file)) in text
    assert cause in text
    assert "sk-unclosed" not in text


def test_dotenv_may_hold_other_programs_lines(home):
    home.write(home.dotenv, "PORT=1\nPORT=2\nnot a line at all\nSIDEGATE_MODEL=mine\n")
    assert load(running=False).model == "mine"


def test_in_dotenv_the_last_line_wins_and_a_comment_is_no_value(home):
    home.write(home.dotenv, "SIDEGATE_MODEL=a\nSIDEGATE_MODEL=b\nSIDEGATE_PERSONA= # fill in\n")
    settings = load(running=False)
    assert (settings.model, settings.persona) == ("b", None)


def test_a_virtual_environment_named_dotenv_is_passed_over(home):
    home.dotenv.mkdir()
    assert load(running=False).model == "deepseek-flash"
