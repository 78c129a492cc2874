"""Formatting runs on the event loop, so its work and its output must stay in proportion to the text."""

import cProfile

import pytest

from adapters.discord import format as discord_format
from adapters.markdown import escape, mend, tail
from adapters.markdown.parse import parse
from adapters.markdown.runs import text_of
from adapters.telegram import format as telegram_format
from tests.adapters.markdown.screens import telegram
from tests.adapters.markdown.shapes import SHAPES

ANSWER = (
    "## Plan\n\nHere is **what matters**, with `code` and a [link](https://example.com/a), in a sentence.\n\n"
    "- First point, *stressed* a bit\n- Second point\n\n| Name | Size |\n|---|---|\n| a | 1 |\n\n"
)


def sized(kind, length):
    """Returns about `length` characters of the shape."""
    shape = SHAPES[kind]
    fixed = len(shape(0))
    return shape((length - fixed) * 1000 // (len(shape(1000)) - fixed)) + "END"


def counted(split, markdown):
    """Returns the parts and the number of calls made, a measure that doesn't depend on the machine."""
    with cProfile.Profile(subcalls=False, builtins=False) as profile:
        parts = split(markdown)
    return parts, sum(each.callcount for each in profile.getstats())


@pytest.fixture(scope="module", autouse=True)
def imported():
    telegram_format.split("$x^2$\n\n|名|\n|-|\n\n" + "名" * 5000)


@pytest.mark.parametrize("split", [telegram_format.split, discord_format.split], ids=["telegram", "discord"])
@pytest.mark.parametrize("kind", SHAPES)
def test_20_000_characters_take_bounded_work_and_room(split, kind):
    # A short stretch among plain words is parsed, where a long one may be too dense for that.
    for length in (4000, 20_000):
        parts, calls = counted(split, sized(kind, length) + " word" * ((20_000 - length) // 5))
        assert calls < 250_000
        assert len(parts) <= 50
        assert sum(map(len, parts)) < 12 * 20_000


@pytest.mark.parametrize("kind", SHAPES)
def test_hostile_text_is_shown_to_its_end(show, kind):
    assert "END" in "".join(screen.text for screen in show(sized(kind, 1500)))[-10:]


@pytest.mark.parametrize("kind", SHAPES)
def test_a_long_hostile_text_can_be_escaped_and_previewed(kind):
    text = sized(kind, 60_000) + " $ END"
    assert escape(text).endswith("END")
    assert "END" in mend(text)
    assert "END" in tail(text, 1000)


def test_the_pattern_for_addresses_does_not_hang():
    text = "://" * 80_000 + "*"
    assert "".join(telegram_format.unpack(part)[0] for part in telegram_format.split(text)) == text


@pytest.mark.parametrize("rows", [600, 6300])
def test_a_long_header_is_shown_once(show, rows):
    markdown = SHAPES["long header"](rows)
    text = "".join(screen.text for screen in show(markdown))
    assert (text.count("h"), text.count("a")) == (380, rows)
    assert len(text) < 1.2 * len(markdown)


def test_a_row_of_names_takes_one_entity():
    screens = telegram(escape("@aa " * 7000))
    assert len(screens) == 7
    assert all(screen.of("code") == [screen.text] for screen in screens)


def test_text_too_dense_to_parse_is_shown_as_written():
    markdown = "**a** " * 3000 + "$x^2$"
    assert text_of(parse(markdown)) == markdown


@pytest.mark.parametrize("repeats", [10, 100, 500])
def test_an_ordinary_answer_of_any_length_is_formatted(repeats):
    assert sum(run.style.bold for run in parse(ANSWER * repeats)) == repeats


def test_escaped_text_is_never_too_dense():
    text = "* [a] `b` <c> _d_ | $e$ \\\n" * 1500 + "."
    assert text_of(parse(escape(text))) == text


def test_formulas_past_the_allowance_stay_as_code():
    runs = parse("".join(f"Then we have $x_{{{number}}}^2$. " for number in range(600)))
    assert runs[0].text.startswith("Then we have x₀².")
    assert (runs[-2].text, runs[-2].style.code) == ("$x_{599}^2$", True)
