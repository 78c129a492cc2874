import pytest

from core.support.errors import ToolError
from core.web import search
from gateway.parts.backends import search_for
from gateway.settings import load


@pytest.fixture(autouse=True)
def model(home):
    home.export(model_url="http://models.test/v1")


@pytest.fixture
def given_to_ddgs(monkeypatch):
    """The real keyless search would ask public search engines."""
    given = []

    async def nothing(query):
        return []

    monkeypatch.setattr(search, "keyless", lambda proxy: given.append(proxy) or nothing)
    return given


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("socks://Proxy.test:7891/", "socks5://proxy.test:7891"),
        ("SOCKS5H://me:P%40ss@proxy.test", "socks5://me:P%40ss@proxy.test:1080"),
        ("socks4://[::1]", "socks4://[::1]:1080"),
        ("http://proxy.test/", "http://proxy.test"),
    ],
)
def test_the_setting_has_one_spelling_which_the_platforms_libraries_take(home, typed, meant):
    home.export(proxy=typed)
    assert load().proxy.get_secret_value() == meant


@pytest.mark.parametrize("variable", ["ALL_PROXY", "SIDEGATE_PROXY"])
async def test_keyless_search_is_told_the_proxy_in_its_own_spelling(home, given_to_ddgs, variable):
    home.export({variable: "socks://proxy.test:7891"})
    await search_for(load(), None)("weather")
    assert given_to_ddgs == ["socks5h://proxy.test:7891"]


async def test_keyless_search_does_not_go_around_a_proxy_that_cannot_be_used(home, given_to_ddgs):
    home.export({"ALL_PROXY": "gopher://proxy.test"})
    with pytest.raises(ToolError, match="the proxy in ALL_PROXY can't be used"):
        await search_for(load(), None)("weather")
    assert not given_to_ddgs
