import pytest

from core.web import links


def holds(text, address):
    return links.key_of(links.parse(address)) in links.find(text, bare=True)


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("See https://a.test/x.", "https://a.test/x"),
        ("(see https://a.test/x), then", "http://A.test/x/#top"),
        ("[https://a.test/x](https://b.test/y)[z](https://c.test/)", "https://b.test/y"),
        ("[one](https://a.test/x)[two](https://c.test/z)", "https://c.test/z"),
        ("[w](https://a.test/Mole_(unit)).", "https://a.test/Mole_(unit)"),
        ("看看https://a.test/x这个页面", "https://a.test/x"),
        ("https://a.test/水獭。", "https://a.test/%E6%B0%B4%E7%8D%AD"),
        ("what is on a.test/x?", "https://www.a.test:443/x"),
    ],
)
def test_an_address_is_found_as_people_write_it(text, address):
    assert holds(text, address)


@pytest.mark.parametrize(
    "address", ["s.a.test/x", "a.test/x?s", "a.test/x/s", "a.test/X", "a.test:81/x", "a.test.b.test/x"]
)
def test_anything_more_is_another_address(address):
    assert not holds("https://a.test/x", address)
