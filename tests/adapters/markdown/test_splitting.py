import sys

import pytest

from adapters.discord import format as discord_format
from adapters.markdown import escape, mend, tail
from adapters.telegram import format as telegram_format
from tests.adapters.markdown.screens import discord, telegram


def code_of(lines):
    return "\n".join(f"    total += weigh(item_{number:03})" for number in range(lines))


def test_a_code_block_that_fits_a_message_is_not_cut(show):
    prose, code = ("Thirty characters, all prose. " * 130).strip(), code_of(21)
    screens = show(f"{prose}\n\n```python\n{code}\n```")
    assert [span for screen in screens for span in screen.spans] == [("pre", code, "python")]
    assert " ".join(screen.text for screen in screens).split() == f"{prose} {code}".split()


def test_a_long_code_block_keeps_language_and_indentation_in_each_part(show):
    screens = show(f"```python\n{code_of(400)}\n```")
    assert len(screens) > 2
    assert all(screen.spans == [("pre", screen.text, "python")] for screen in screens)
    assert "\n".join(screen.text for screen in screens) == code_of(400)


@pytest.mark.parametrize("length", [1816, 1817, 2000, 2001, 4005, 4006, 4096, 4097])
def test_the_last_character_arrives(show, length):
    text = "a" * (length - 1) + "Z"
    assert "".join(screen.text for screen in show(text)) == text


@pytest.mark.parametrize("unit", ["👨‍👩‍👧", "🇨🇳", "e\u0301", "这是一个句子。"])
def test_cuts_fall_between_graphemes_and_sentences(show, unit):
    texts = [screen.text for screen in show(unit * 2100)]
    assert len(texts) > 1
    assert "".join(texts) == unit * 2100
    assert not any(text.replace(unit, "") for text in texts)


def test_a_heading_stays_with_its_section(show):
    screens = show(f"## Heading\n\n{'word ' * 150}\n\n" * 20)
    assert all(screen.text.startswith("Heading") for screen in screens)


def test_bold_goes_on_in_the_next_part(show):
    screens = show(f"**{'word ' * 1000}end**")
    assert len(screens) > 1
    assert all(screen.of("bold") == [screen.text] for screen in screens)


def test_many_entities_take_several_messages():
    screens = telegram("**b** @name " * 150)
    assert len(screens) == 4
    assert sum(len(screen.of("bold")) for screen in screens) == 150


def test_links_are_not_cut():
    screens = discord(" ".join(f"[the page {n}](https://example.com/{n})" for n in range(200)))
    assert [text for s in screens for text in s.of("text_link")] == [f"the page {n}" for n in range(200)]


HOSTILE = {
    "quotes": lambda n: "> " * n,
    "lists": lambda n: "- " * n,
    "stairs": lambda n: "".join(f"{'  ' * (step % 50)}- a\n" for step in range(n // 20)),
    "brackets": lambda n: "[" * n,
    "images": lambda n: "![" * n + "a" + "](b)" * n,
    "open links": lambda n: "[a](" * n,
    "emphasis": lambda n: "*a **b " * n + "c** d* " * n,
    "ticks": lambda n: "` `` " * n,
    "schemes": lambda n: "://" * n + "*",
    "angles": lambda n: "<a" * n,
    "entities": lambda n: "&a" * n,
    "columns": lambda n: "|a" * n + "\n" + "|-" * n + "\n" + "|b\n" * n,
    "names": lambda n: "@ab " * n,
    "blank code": lambda n: "```\na" + " " * 10 * n + "\n" * n + "b\n```\n",
    "marks": lambda n: "a" + "\u0301" * 10 * n,
}


def steps(markdown):
    """Function calls made, a measure of work that doesn't depend on the machine."""
    count = 0

    def tally(frame, event, arg):
        nonlocal count
        count += event == "call"

    sys.setprofile(tally)
    try:
        telegram_format.split(markdown)
        discord_format.split(markdown)
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.parametrize("kind", HOSTILE)
def test_hostile_text_is_shown_to_its_end(show, kind):
    assert show(HOSTILE[kind](300) + "END")[-1].text.endswith("END")


@pytest.mark.parametrize("kind", HOSTILE)
def test_work_grows_in_proportion(kind):
    small, large = (HOSTILE[kind](size) for size in (500, 1500))
    assert steps(large) < 5 * steps(small) + 1000


def test_the_pattern_for_addresses_does_not_hang():
    text = HOSTILE["schemes"](80_000)
    assert "".join(telegram_format.unpack(part)[0] for part in telegram_format.split(text)) == text


@pytest.mark.parametrize("kind", HOSTILE)
def test_hostile_text_can_be_escaped_and_previewed(kind):
    text = HOSTILE[kind](20_000) + " END"
    assert escape(text).endswith("END")
    assert "END" in mend(text)
    assert "END" in tail(text, 1000)
