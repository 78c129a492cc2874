import subprocess
import sys

import pytest
from wcwidth import wcswidth

from adapters.discord import format as discord_format
from adapters.markdown.parse import PHONE_WIDTH
from adapters.telegram import format as telegram_format
from tests.adapters.markdown.screens import discord, read_discord, telegram
from tests.fakes.telegram.rules import pings_of


@pytest.mark.parametrize(
    "text",
    [
        "Use List<int> or Map<K, V>, not <b>this</b> <!-- or this -->",
        "<div>\nhello\n</div>",
        "a_b_c, __init__.py, _private and _other",
        "2*3*4 = 24, 2**8 and x**2 + y**2, a * b * c",
        "src/*.py and tests/**/*.py, *.md or *.txt",
        "def f(*args, **kwargs)",
        r"C:\Users\me and \d+",
        r"C:\Users\me\.ssh\_old\#1, \\server\share\$x and ..\..\src",
        r"D:\*.txt, C:\Program Files\.cache, %APPDATA%\Code\(x86) and \d+\.\d+",
        "C:\\temp\\\nnext",
        "a\n=\nb\n===",
        "12\n-\n5",
        "Claim[^1].\n\n[^1]: Source",
        "<think>aside</think> and the <details> tag",
        "handlers[0](event) and grid[i][j]",
        "[1]: https://example.com/a_b_c",
        "https://example.com/_a_/~b~/c?x=1&copy=2",
        "https://en.wikipedia.org/wiki/Python_(programming_language).",
        "~5 to ~10 minutes || never, at 12:30:45 :smile:",
        "AT&T, $5 and $10, #hashtag",
        "你好，世界。👨‍👩‍👧 🇨🇳 é",
        "one\ntwo\n\nthree",
        "2024. A year",
        "<*https://example.com/",
    ],
)
def test_prose_keeps_every_character(show, text):
    assert [screen.text for screen in show(text)] == [text]


@pytest.mark.parametrize(
    ("markdown", "span"),
    [
        ("😀 **bold** x", ("bold", "bold", "")),
        ("an *aside*.", ("italic", "aside", "")),
        ("an _aside_.", ("italic", "aside", "")),
        ("~~gone~~", ("strikethrough", "gone", "")),
        ("**注意：**这是重点", ("bold", "注意：", "")),
        ("这是**“重点”**内容", ("bold", "“重点”", "")),
        ("**내용(설명)**은", ("bold", "내용(설명)", "")),
        ("これは**「重要」**です", ("bold", "「重要」", "")),
        (r"in **C:\temp\** now", ("bold", "C:\\temp\\", "")),
        ("**Note:**text", ("bold", "Note:", "")),
        ("run `a_b *c*`", ("code", "a_b *c*", "")),
        ("run `` `x` ``", ("code", "`x`", "")),
        ("[docs](https://example.com/a)", ("text_link", "docs", "https://example.com/a")),
        ("> one\n>\n> two", ("blockquote", "one\n\ntwo", "")),
        ("```c++\n  a<b>\n```", ("pre", "  a<b>", "c++")),
        ("````md\n```\nx\n```\n````", ("pre", "```\nx\n```", "md")),
        ("1. Run:\n   ```sh\n   make\n   ```", ("pre", "make", "sh")),
    ],
)
def test_formatting_becomes_the_platforms_own(show, markdown, span):
    (screen,) = show(markdown)
    assert span in screen.spans


@pytest.mark.parametrize(
    ("markdown", "text"),
    [
        ("- a\n  - b\n- c\n\nend", "• a\n  ◦ b\n• c\n\nend"),
        ("1. a\n1. b", "1. a\n2. b"),
        ("3. a\n7. b", "3. a\n7. b"),
        ("# Title\ntext", "Title\n\ntext"),
        ("[notes](docs/notes.md)", "notes (docs/notes.md)"),
        ("half \ud83d a pair", "half \ufffd a pair"),
        ("a\r\nb", "a\nb"),
        ("- [ ] a\n- [x] **b**", "• ☐ a\n• ☑ b"),
        ("+ fast\n- dear", "+ fast\n\n• dear"),
        ("Total\n---\n5", "Total\n\n────────────\n\n5"),
        ("<details>\n<summary><b>Why</b></summary>\nSo.\n</details>\nEnd", "▸ Why\n\nSo.\n\nEnd"),
        ("a|b\n-|-\n1<br>2|3<BR/>4", "a: 1\n2\n• b: 3\n4"),
        ("-", "•"),
        ("", ""),
        (" \n\t\n", ""),
    ],
)
def test_layout(show, markdown, text):
    assert [screen.text for screen in show(markdown)] == [text]


@pytest.mark.parametrize("markdown", ["```", "```\n```", ">", "#", "[]()", "---", "|\n|-|"])
def test_bare_markers_are_not_an_empty_message(show, markdown):
    assert show(markdown)[0].text.strip()


def test_a_table_is_aligned_by_display_width(show):
    (screen,) = show("| 名称 | n |\n|---|--:|\n| abcd | 1 |\n| ✅ | 22 |\n| ⚠️ | 333 |")
    (grid,) = screen.of("pre")
    assert grid.split("\n") == ["名称    n", "----  ---", "abcd    1", "✅     22", "⚠️    333"]
    assert {wcswidth(line) for line in grid.split("\n")} == {9}


def test_a_wide_table_becomes_records(show):
    rows = ["|".join(f"{word}{column}" for column in range(10)) for word in ("name", "ann", "bob")]
    (screen,) = show("\n".join([rows[0], "|-" * 10, *rows[1:]]))
    assert screen.of("bold") == ["name0: ann0", "name0: bob0"]
    assert "• name9: bob9" in screen.text
    assert not screen.of("pre")
    assert max(map(wcswidth, screen.text.split("\n"))) <= PHONE_WIDTH


def test_a_table_keeps_surplus_cells_pipes_and_links(show):
    (screen,) = show("a|b\n-|-\n`x|y`|1\\|2|surplus\n[site](https://example.com)|z")
    assert all(cell in screen.text for cell in ("x|y", "1|2", "surplus"))
    assert screen.of("text_link") == ["site"]


@pytest.mark.parametrize(
    "markdown",
    [
        "@everyone @here <@&1> <@2> <#3>",
        "@durov, **@durov**, @du**rov**, 你好@durov, &#64;durov",
        "[you](tg://user?id=1) <tg://user?id=1> ![you](TG://user?id=1)",
        "> # @everyone\n\n| @durov |\n|-|\n| [@everyone](https://example.com) |",
        "@https://example.com/",
        "@every[one]() xhttps://example.com/@durov",
    ],
)
def test_nobody_is_pinged(show, markdown):
    (screen,) = show(markdown)
    assert not any(detail.lower().startswith("tg:") for _, _, detail in screen.spans)


def test_addresses_with_an_at_sign_still_open():
    url = "https://example.com/@writer/post"
    (screen,) = telegram(f"me@example.com, {url}.")
    assert screen.spans == [("text_link", url, url)]
    assert discord(f"See {url}.")[0].of("url") == [url]


@pytest.mark.parametrize("label", ["Side · *a* _b_ `c`", "@everyone @durov", "😀 https://example.com"])
def test_a_label_is_plain_text_above_the_body(label):
    text, entities = telegram_format.unpack(telegram_format.split("**hi**")[0], label)
    assert text == f"{label}\nhi"
    assert text.encode("utf-16-le")[2 * entities[-1]["offset"] :].decode("utf-16-le") == "hi"
    assert not pings_of(text, entities)
    assert read_discord(discord_format.content(discord_format.split("**hi**")[0], label)).text == text


def test_preloading_leaves_nothing_for_an_ordinary_answer_to_import():
    code = """
import sys
from adapters.markdown.parse import preload
from adapters.telegram.format import split
preload()
before = set(sys.modules)
split("# A\\n**b** [c](https://example.com) costs $5\\n\\n|d|e|\\n|-|-|\\n|1|2|")
print(*{name for name in sys.modules.keys() - before if not name.startswith("encodings")})
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "\n"


def test_a_plain_answer_loads_no_library():
    code = """
import sys
from adapters.discord.format import split as discord
from adapters.telegram.format import split as telegram
assert discord("Hello! It's 5 o'clock.") and telegram("你好。")
print(*{"markdown_it", "pylatexenc", "regex", "wcwidth"} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "\n"
