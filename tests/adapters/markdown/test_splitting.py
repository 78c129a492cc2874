import pytest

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
