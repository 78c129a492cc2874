"""Slack shows every character that Sidegate means, and pings nobody."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapters.contract import Outgoing
from adapters.markdown.parse import parse
from adapters.markdown.runs import text_of
from adapters.slack import blocks, format
from tests.fakes.slack import rules

TABLE = "| a | b |\n|---|--:|\n| 1 | **2** |"


def posted(markdown):
    return [blocks.content(Outgoing(body=part), "") for part in format.split(markdown)]


def shown(markdown):
    return "\n".join(rules.shown(rules.stored(each["blocks"])) for each in posted(markdown))


@pytest.mark.parametrize(
    "markdown",
    [
        f"# Title\n\n{TABLE}",
        "- **one**: see [it](https://a.org)\n- `a_b`",
        "```py\nif a < b: print('$x\\n')\n```",
    ],
)
def test_ordinary_markdown_is_left_to_slack(markdown):
    assert [each["blocks"] for each in posted(markdown)] == [[{"type": "markdown", "text": markdown}]]


@pytest.mark.parametrize(
    "text",
    [
        "2*3*4",
        "__init__",
        "List<int>",
        r"C:\Users\_x",
        "<@U1> <!here> @channel",
        ":tada:",
        "[1]: https://a.org",
    ],
)
def test_what_slack_might_misread_goes_as_literal_text(text):
    (message,) = posted(f"**So**\n\n{text}")
    assert [each["type"] for each in message["blocks"]] == ["rich_text"]
    assert rules.shown(message["blocks"]) == f"So\n\n{text}"


@pytest.mark.parametrize(
    "markdown",
    [
        f"{TABLE}\n\n{TABLE} extra |",
        f"{TABLE} extra |",
        TABLE + "\n| 3 | 4 |" * 150 + "\nextra",
        "# h\nextra\n" * 40,
    ],
)
def test_what_exceeds_slacks_tables_or_blocks_still_shows_whole(markdown):
    assert shown(markdown).count("extra") == markdown.count("extra")


PIECES = [
    "word",
    "你好",
    " ",
    "\n",
    "\n\n",
    "*",
    "**",
    "_",
    "`",
    "```\n",
    "~~",
    "> ",
    "# ",
    "|",
    "<@U1>",
    "<!here>",
]
PIECES += ["&amp;", "\\", "[", "](https://a.org)", "<b>", "😀", "=", "(", ")", ".", "    ", "- ", TABLE]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_no_word_is_lost_and_nobody_is_pinged(markdown):
    def words(text):
        return Counter({each: text.count(each) for each in ("word", "你好", "U1", "here", "😀", "<b>")})

    assert words(shown(markdown)) >= words(text_of(parse(markdown)))
    assert not any(rules.pings(each["text"], each["blocks"]) for each in posted(markdown))
