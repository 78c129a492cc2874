"""`sidegate setup` and `doctor` try a forge's token."""

import pytest

from gateway.settings import load
from tests.fakes.forges import FakeGitLab
from tests.gateway.cli.test_setup import NO_BOTS, already, servers

__all__ = ["servers"]


@pytest.fixture
async def site(tmp_path):
    async with FakeGitLab(tmp_path) as site:
        yield site
    assert site.violations == []


async def test_setup_tries_a_token_and_keeps_the_other_forges(sidegate, home, model, site):
    already(
        home,
        model,
        '[forges.old] # Ours.\nkind = "Forgejo"\nurl = "https://git.example"\ntoken = "an-old-token"\n',
    )
    tries = ["gitlab", site.url, "a-wrong-token", "n", "gitlab", site.url, site.token]
    ran = await sidegate("setup", typed=["", *NO_BOTS, "y", *tries])
    assert "knows the token as bot" in ran.out and site.token not in ran.out
    settings = load()
    assert [(each.kind, each.url) for each in settings.forges.values()] == [
        ("gitea", "https://git.example"),
        ("gitlab", site.url),
    ]
    assert {site.token, "an-old-token"} <= set(settings.secrets()) and "# Ours." in home.config.read_text()


async def test_doctor_names_the_token_that_is_refused(sidegate, home, model, site, web):
    home.export(searxng_url=web.url)
    entries = {"good": site.token, "bad": "an-expired-token"}.items()
    already(
        home,
        model,
        "".join(f'[forges.{k}]\nkind = "gitlab"\nurl = "{site.url}"\ntoken = "{v}"\n' for k, v in entries),
    )
    ran = await sidegate("doctor")
    assert ran.status == 1 and ran.line("Forge good", "as bot")
    assert "forges.bad.token" in ran.out and "an-expired-token" not in ran.out
