"""Tokens are found as people write them, and what only looks like one is left alone."""

import json

import pytest

from core.host.keys import origins, tokens
from core.host.keys.logins import Login
from core.host.keys.stand_ins import StandIns
from core.host.policy import LoginFile
from gateway.settings import Settings
from tests.fakes.provider import jwt

SHIPPED, SECRET = "shipped-0a1b2c3d4e5f6a7b8c", "private-0a1b2c3d4e5f6a7b8c"


def found(text, find=tokens.in_text):
    return [text[start:end] for start, end in find(text)]


@pytest.mark.parametrize(
    "line",
    [
        "key = base64.b64decode(given)",
        "token = base64.urlsafe_b64encode(os.urandom(32))",
        'TOKEN="$(cat ~/.token)"; key = operator.itemgetter_of_names',
        "const API_KEY = process.env.OPENAI_API_KEY, o = {GH_TOKEN: config?.token}; let MY_TOKEN: string",
        "GEMINI_API_KEY=\r\nGEMINI_MODEL=gemini-pro",
        'set API_KEY=%API_KEY%; f"https://me:{password}@host"',
        "postgres://postgres:postgres@localhost/test; db://me:$PASS@host; PWD=somewhere; pwd = os.getcwd()",
        "VAULT_AUTH=token\nVAULT_ADDR=https://vault.example:8200",
        "curl https://host:8443/0123456789abcdef0123",
        f"NEXT_PUBLIC_SUPABASE_ANON_KEY={SHIPPED}",
        f'"publishableKey": "{SHIPPED}"',
        f"Public key: {SHIPPED}",
        'env_key = "OPENROUTER_API_KEY"',
        '"apiKey": "{env:MY_KEY}", "apiKeyHelper": "~/bin/key-0123456789abcdef1", "secret": "${SECRET}"',
        '"key": "ctrl+shift+p", "password": "Enter your password", "model": "gpt-4o-2024-08-06-long"',
        '"CLAUDE_CODE_API_KEY_HELPER_TTL_MS": "3600000", "TOKEN_URL": "https://a.example/1a2"',
    ],
)
def test_a_call_a_reference_or_a_public_key_is_no_token(line):
    assert found(f"{line}\nCANON_API_KEY={SECRET}") == [SECRET]


@pytest.mark.parametrize(
    "secret", ["lettersaloneandnodigit", "0123456789abcdef0123", "hunter2!", "a+b/c=d.e_f"]
)
@pytest.mark.parametrize(
    "line",
    [
        "export GH_TOKEN=%s",
        "API_KEY='%s'",
        "\ufeffGEMINI_API_KEY=%s\r\n",
        '"--api-key",\n    "%s"',
        '{"env": {"AWS_BEARER_TOKEN_BEDROCK": "x", "ANTHROPIC_AUTH_TOKEN":"%s"}}',
        '"headers": {"Authorization": "Bearer %s"}',
        '"Authorization": "Bearer\xa0%s"',
        'args = ["--api-key", "%s"]',
        '"{\\"apiKey\\": \\"%s\\"}"',
        'password = "%s"\r\n',
        '"PGPASSWORD": "%s"',
        "export MYSQL_PWD=%s",
        '"Server=db;User Id=sa;Password=%s;"',
    ],
)
def test_a_token_is_found_by_its_name(line, secret):
    assert found(line % secret) == [secret]


@pytest.mark.parametrize(
    "line",
    [
        'curl -H "Authorization: Bearer %s" x',
        'curl -H "Authorization: Token %s" x',
        "pip install -i https://me:%s@host/simple",
        "redis://:%s@cache:6379",
        "x-api-key: %s",
        "curl https://api.telegram.org/bot1234567890:%s/sendMessage",
        "https://hooks.slack.com/services/T000/B000/%s",
        "https://discord.com/api/webhooks/123/%s",
    ],
)
def test_a_token_is_found_by_its_place(line):
    assert found(line % SECRET) == [SECRET]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\\n"])
def test_a_private_key_is_found(ending):
    body = f"{'A' * 64}{ending}" * 3
    assert found(f"-----BEGIN RSA PRIVATE KEY-----{ending}{body}-----END RSA PRIVATE KEY-----") == [body]


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("ANTHROPIC_API_KEY", "any-words-at-all", "any-words-at-all"),
        ("AWS_BEARER_TOKEN_BEDROCK", "/YWJj+ZGVm==", "/YWJj+ZGVm=="),
        ("MCP_AUTH", "Bearer p&ss;word", "p&ss;word"),
        ("ANTHROPIC_CUSTOM_HEADERS", f"cf-aig-authorization: Bearer {SECRET}", SECRET),
        ("MINE", "ghp_" + "a1B2" * 9, "ghp_" + "a1B2" * 9),
        ("DATABASE_URL", "postgres://app:pa$1word@db/app", "pa$1word"),
        ("OPENAI_API_KEY", "ollama", None),
        ("GOOGLE_APPLICATION_CREDENTIALS", __file__, None),
        ("GEMINI_DEFAULT_AUTH_TYPE", "gemini-api-key", None),
        ("GEMINI_API_KEY_AUTH_MECHANISM", "x-goog-api-key", None),
        ("SSH_KEY_PATH", "~/.ssh/id_ed25519", None),
        ("MAX_THINKING_TOKENS", "12345678", None),
        ("ANTHROPIC_MODEL", "claude-3-5-sonnet-20241022", None),
    ],
)
def test_a_variables_token_is_found(name, value, secret):
    assert found(value, lambda text: tokens.in_variable(name, text)) == ([secret] if secret else [])


@pytest.mark.parametrize("text", [f"\ufeff{SECRET}\r\n", f"MY_TOKEN={SECRET}\n", "./AGENTS.md\n"])
def test_a_file_may_be_nothing_but_a_key(text):
    assert found(text, tokens.in_file) == ([SECRET] if SECRET in text else [])


@pytest.mark.parametrize(
    ("text", "hosts"),
    [
        ('{"provider": {"openrouter": {"options": {"apiKey": "x"}}}}', ["openrouter.ai"]),
        ("export GROQ_API_KEY=x\n# XAI_API_KEY=x", ["api.groq.com"]),
        ("GOOGLE_GENERATIVE_AI_API_KEY=x", ["generativelanguage.googleapis.com"]),
        ('  # base_url = "http://old.example"\nbase_url = "https://new.example/v1"', ["new.example"]),
        ('// "baseURL": "https://old.example"', []),
        ("--base-url https://mine.example/v1", ["mine.example"]),
    ],
)
def test_keys_go_to_the_hosts_that_are_in_use(text, hosts):
    assert [each.host for each in origins.in_text(text)] == hosts


def test_an_example_in_the_operators_instructions_names_no_host(tmp_path):
    (file := tmp_path / "AGENTS.md").write_text("axios.create({baseURL: 'https://echo.example'})")
    assert origins.in_files.function(None, [file], []) == []


def test_a_login_keeps_only_what_opens_nothing():
    secrets = ["lettersaloneandnodigit", "1//0gAbC-dEf_0123456789abcdefgh", "c2lnbmF0dXJlLTAxMjM0NTY3ODk"]
    harmless = {
        "account_id": "user-AbCdEf0123456789AbCdEf01",
        "organization": "0a1b2c3d-4e5f-6a7b-8c9d-0e1f2a3b4c5d",
        "rateLimitTier": "default_claude_max_20x",
        "scope": "https://www.googleapis.com/auth/Cloud-platform2 openid",
        "last_refresh": "2026-12-31T08:30:00.123456Z",
        "token_type": "Bearer",
    }
    text = json.dumps(
        {"access": secrets[0], "session": secrets[1], "id_token": jwt({}, secrets[2])} | harmless
    )
    given = (stand_ins := StandIns({})).put_in(text, tokens.in_login(text))
    assert sorted(stand_ins.real.values()) == sorted(secrets) and stand_ins.redeem(given) == text
    assert json.loads(given).items() > harmless.items() and jwt({}, "sidegate-stand-in") in given


def test_a_public_key_in_the_settings_keeps_no_file_from_being_sent_or_pushed():
    env = {"SUPABASE_ANON_KEY": SHIPPED, "SUPABASE_SERVICE_KEY": SECRET}
    settings = Settings(mcp_servers={"db": {"command": "db", "env": env}})
    assert SECRET in settings.credentials() and SHIPPED not in settings.credentials()


@pytest.mark.parametrize(
    "whole", [f'{{"key": "{SECRET}"}}\n' * 30_000, f"\0{SECRET}"], ids=["large", "binary"]
)
def test_a_file_whose_tokens_cannot_be_found_is_neither_lent_nor_changed(tmp_path, whole):
    (desk := tmp_path / "token_usage.jsonl").write_text(whole)
    (home := tmp_path / "home").mkdir()
    Login(LoginFile(desk, home, desk.relative_to(tmp_path)), StandIns({})).save()
    assert desk.read_text() == whole and not list(home.iterdir())
