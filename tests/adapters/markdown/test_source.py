import pytest

from adapters.markdown import escape, mend, tail
from tests.adapters.markdown.screens import telegram


@pytest.mark.parametrize(
    ("partial", "mended"),
    [
        ("plain", "plain"),
        ("a **bo", "a **bo**"),
        ("a **bold*", "a **bold**"),
        ("a **", "a"),
        ("**a *b ", "**a *b***"),
        ("run `a*b", "run `a*b`"),
        ("2*3 and src/*.py", "2*3 and src/*.py"),
        ("see [docs](https://exa", "see docs"),
        ("*stray\n\nnext", "*stray\n\nnext"),
        ("```py\nx = 1", "```py\nx = 1\n```"),
        ("```py\nx = 1\n``", "```py\nx = 1\n```"),
        ("```py\nx = 1\n```", "```py\nx = 1\n```"),
        ("- a\n  ```\n  x", "- a\n  ```\n  x\n  ```"),
    ],
)
def test_mend_closes_what_is_open(partial, mended):
    assert mend(partial) == mended


def test_no_moment_of_a_stream_shows_bare_markers():
    answer = "Use **bold, *both* and `code`** or ~~not~~.\n\n```py\nx = 1\n```\n\n**注意：**完成"
    for end in range(1, len(answer) + 1):
        (screen,) = telegram(mend(answer[:end]))
        assert not set(screen.text) & set("*`~"), answer[:end]


def test_tail_starts_at_a_word():
    assert tail("short", 5) == "short"
    assert tail("one two three four five six", 16) == "…four five six"


def test_tail_reopens_the_code_block_that_it_starts_in():
    (screen,) = telegram(tail("Intro\n\n```py\n" + "    x = 1\n" * 100 + "```\n\nDone", 60))
    assert screen.spans == [("pre", "\n".join(["    x = 1"] * 5), "py")]
    assert screen.text.endswith("Done")


def test_escape_leaves_ordinary_text_alone():
    assert escape("Read my_notes.txt (2 pages) - #12, 你好!") == "Read my_notes.txt (2 pages) - #12, 你好!"
