"""Loading ends, and names what is wrong, whatever is set or missing."""

import random

import pytest

from gateway.settings import Settings, SettingsError, load, loading

SOUND = {
    "matrix_token": "syt_abcdefghijklmnop",
    "matrix_url": "https://matrix.example.org",
    "slack_token": "xoxb-1-abcdefghijklmnop",
    "slack_app_token": "xapp-1-abcdefghijklmnop",
    "telegram_token": "123456:abcdefghijklmnopqrstuvwxyzabcdefghi",
    "telegram_webhook_url": "http://127.0.0.1:8443/hook",
    "fallback_models": "absent",
    "daily_cost_overall": "5",
    "model_key": "sk-abcdefghijklmnop",
}
WRONG = {
    "matrix_url": "not an address",
    "model_url": "ftp://",
    "max_steps": "many",
    "sandbox": "perhaps",
    "timezone": "Mars/Olympus",
    "owners": "nobody",
    "temp_timeout": "-1",
}


@pytest.fixture(autouse=True)
def bounded(monkeypatch):
    """A load that would never end fails instead."""
    tries = iter(range(500))

    def counted(**values):
        assert next(tries, None) is not None, "loading does not end"
        return Settings(**values)

    counted.model_fields = Settings.model_fields
    monkeypatch.setattr(loading, "Settings", counted)


def test_a_matrix_token_without_its_address_is_named_and_the_rest_is_kept(home):
    home.export(matrix_token=SOUND["matrix_token"], max_steps=7)
    with pytest.raises(SettingsError, match=r"SIDEGATE_MATRIX_URL.*homeserver") as caught:
        load(running=False)
    assert (len(caught.value.problems), caught.value.rest.max_steps) == (1, 7)


@pytest.mark.parametrize("seed", range(60))
def test_any_mix_ends_and_names_its_faults(home, seed):
    chance = random.Random(seed)
    sound = {name: value for name, value in SOUND.items() if chance.random() < 0.5}
    wrong = {name: value for name, value in WRONG.items() if chance.random() < 0.3}
    others = sorted(Settings.model_fields.keys() - SOUND.keys() - WRONG.keys())
    odd = {name: chance.choice(["", "0", "x y", "{", "[1]"]) for name in chance.sample(others, 4)}
    home.export(**sound | wrong | odd)
    expected = set(wrong) | (
        {"matrix_url"} if "matrix_token" in sound and "matrix_url" not in sound else set()
    )
    try:
        load(running=chance.random() < 0.5)
        said = ""
    except SettingsError as error:
        said = str(error)
    assert [name for name in expected if f"SIDEGATE_{name.upper()}" not in said] == []
    assert "abcdefghijklmnop" not in said
