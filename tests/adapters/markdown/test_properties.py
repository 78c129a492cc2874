import re
from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from adapters.markdown import escape, fenced, mend, tail
from adapters.markdown.parse import parse
from adapters.markdown.runs import text_of

PIECES = [
    *"*_~`[]()<>|#-+=!&;:@/\\.\"' \n\t",
    *["**", "__", "~~", "```", "\n\n", "\n> ", "\n- ", "\n# ", "\n    ", "\n|-|-|\n", "](", "||", "\u3000"],
    *["a", "word", "py", "7. ", "名称", "。", "😀", "@everyone", "@durov", "<@1>", "https://example.com/"],
    *["[label](https://example.com/x)", "[you](tg://user?id=1)", "**bold**", "*it*", "`code`"],
]
soup = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)
anything = soup | st.text(st.characters(codec="utf-8", exclude_characters="\0\r\u200b"))
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)


def letters(text):
    return Counter(re.findall(r"[^\W\d_]|😀", text))


@seeded
@given(soup)
def test_no_letter_is_lost_in_parsing(markdown):
    runs = parse(markdown)
    kept = text_of(runs) + "".join(run.style.url + (run.style.language or "") for run in runs)
    # A link whose label repeats its target shows it once.
    assert letters(markdown).keys() <= letters(kept).keys()
    assert "](" in markdown or not letters(markdown) - letters(kept)


@seeded
@given(soup)
def test_platforms_show_all_that_was_parsed(show, markdown):
    # Discord writes a link's target out where the label would need escapes.
    runs = parse(markdown)
    seen = "".join("".join(screen.text for screen in show(markdown)).split())
    wanted = "".join(text_of(runs).split())
    if any(run.style.url for run in runs):
        remaining = iter(seen)
        assert all(character in remaining for character in wanted)
    else:
        assert seen == wanted


@settings(seeded, max_examples=15)
@given(soup.filter(lambda text: len(text) > 20))
def test_long_text_is_split_into_valid_parts_without_loss(show, piece):
    markdown = piece * (4500 // len(piece))
    remaining = iter("".join(screen.text for screen in show(markdown)))
    assert all(character in remaining for character in "".join(text_of(parse(markdown)).split()))


@seeded
@given(anything, st.sampled_from(["{}", "> {}", "**{}**", "~~{}~~"]))
def test_escaped_text_shows_as_it_is(show, text, template):
    text = text.strip() or "blank"
    assert [screen.text for screen in show(template.format(escape(text)))] == [text]


@seeded
@given(anything)
def test_escaped_text_keeps_the_space_around_it(text):
    assert text_of(parse(f"名{escape(text)}称")) == f"名{text}称"


@seeded
@given(anything.filter(str.strip))
def test_fenced_text_shows_as_it_is(show, text):
    (screen,) = show(fenced(text))
    assert screen.of("pre") == [screen.text]
    assert screen.text == re.sub(r"\A\s*\n", "", text).rstrip()


@seeded
@given(st.text("ab1 .,:()!#>+=-\n\t\u3000名", max_size=12))
def test_the_shortcut_for_plain_text_agrees_with_the_parser(text):
    assert "." + text_of(parse(f"a{text}z")) == text_of(parse(f"\\.a{text}z"))


@seeded
@given(soup, st.integers(1, 60))
def test_a_preview_keeps_the_end_of_the_text(markdown, limit):
    preview = mend(tail(f"{markdown} Z", limit))
    assert "Z" in preview
    assert len(tail(markdown, limit)) <= 2 * limit + 100
