import sys
from types import SimpleNamespace

import pytest

from gateway.settings import Settings, SettingsError, load


@pytest.fixture(autouse=True)
def model(home):
    home.export(model_url="http://models.test/v1")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("Slack:U01ABC", "slack:U01ABC"),
        ("matrix:@Ann:example.org", "matrix:@ann:example.org"),
        ("Matrix : @ann:example.org:8448", "matrix:@ann:example.org:8448"),
        ("Telegram:123", "telegram:123"),
        ("discord: Role :789", "discord:role:789"),
        ("TERMINAL:LOCAL", "terminal:local"),
    ],
)
def test_an_id_is_spelt_by_its_platform_or_left_alone(typed, meant):
    settings = Settings(users=typed, workspaces={"site": {"path": "/", "allow": typed}})
    assert settings.users == settings.workspaces["site"].allow == [meant]


@pytest.mark.parametrize(
    ("setting", "typed", "cause"),
    [
        ("owners", "discord:role:1", "Only users can be allowed by a role"),
        ("users", "telegram:Role:1", "only on Discord"),
        ("users", "terminal:role:1", "only on Discord"),
        ("users", "telegram:-100123", "telegram:-100123 is a group"),
        ("users", "telegram:ann", "names change hands"),
        ("users", "telegram:١٢٣", "names change hands"),
        ("users", "discord:@ann", "names change hands"),
        ("users", "discord:ann#1234", "names change hands"),
        ("users", "discord:role:admins", "names change hands"),
        ("users", "telegarm:1", "No platform is named telegarm"),
        ("users", "markdown:1", "No platform is named markdown"),
        ("users", "contract:1", "No platform is named contract"),
    ],
)
def test_each_platform_objects_to_what_is_not_its_id(home, setting, typed, cause):
    home.export(**{setting: typed})
    with pytest.raises(SettingsError, match=cause):
        load()


def test_a_new_platform_needs_only_a_module_in_its_own_folder(home, monkeypatch):
    rules = SimpleNamespace(
        canonical=lambda user: user, objection=lambda user, as_owner: None if user[0] == "@" else "Needs an @"
    )
    monkeypatch.setitem(sys.modules, "adapters.pigeon.accounts", rules)
    home.export(owners="Pigeon:@Ann:example.org")
    assert load().owners == ["pigeon:@Ann:example.org"]
    home.export(owners="pigeon:Ann")
    with pytest.raises(SettingsError, match="Needs an @"):
        load()
