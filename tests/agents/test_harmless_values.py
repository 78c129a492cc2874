"""What only looks like a key or a login is left alone."""

import pytest

from core.host.sandbox import tokens
from core.host.sandbox.logins import Login
from gateway.settings import Settings

SHIPPED, SECRET = "shipped-0a1b2c3d4e5f6a7b8c", "private-0a1b2c3d4e5f6a7b8c"


@pytest.mark.parametrize(
    "line",
    [
        "key = base64.b64decode(given)",
        "token = base64.urlsafe_b64encode(os.urandom(32))",
        f"NEXT_PUBLIC_SUPABASE_ANON_KEY={SHIPPED}",
        f'"publishableKey": "{SHIPPED}"',
        f"Public key: {SHIPPED}",
    ],
)
def test_a_call_or_a_public_key_is_no_token(line):
    assert tokens.in_text(f"{line}\nCANON_API_KEY={SECRET}".encode()) == {SECRET}


def test_a_public_key_in_the_settings_keeps_no_file_from_being_sent_or_pushed():
    env = {"SUPABASE_ANON_KEY": SHIPPED, "SUPABASE_SERVICE_KEY": SECRET}
    settings = Settings(mcp_servers={"db": {"command": "db", "env": env}})
    assert SECRET in settings.credentials() and SHIPPED not in settings.credentials()


def test_a_large_file_that_is_named_like_a_login_is_not_cut_short(tmp_path):
    whole = f'{{"key": "{SECRET}", "used": 12}}\n'.encode() * 30_000
    (desk := tmp_path / "token_usage.jsonl").write_bytes(whole)
    (home := tmp_path / "home").mkdir()
    login = Login(desk, home, desk.relative_to(tmp_path))
    login.begin()
    login.end()
    assert desk.stat().st_size == len(whole)
