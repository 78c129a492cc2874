"""CommonMark as models write it. The rules of markdown-it that would drop characters are replaced."""

import re
from unicodedata import east_asian_width

from markdown_it import MarkdownIt, rules_block
from markdown_it.rules_block import StateBlock
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline, emphasis
from markdown_it.token import Token

_DEEPEST = 24
_STEPS = 12_000
_STEPS_PER_CHARACTER = 0.6
"""Parsing may take `_STEPS` steps of a few microseconds each, or more in proportion to a long text."""
_PRICES = {"[": 8, "!": 8, "<": 3, "*": 1, "_": 1, "~": 1, "`": 3, "\n": 1}
"""The rules for these characters cost so many steps more."""
_INLINE_MARKUP = re.compile(r"[\n\\`*_~\[<&]")
_MARKS = re.compile(r"\*+|_+")
_OPERAND = re.compile(r"[A-Za-z0-9)\]]")
_NEXT_OPERAND = re.compile(r"[A-Za-z0-9(]")
_DUNDER = re.compile(r"__[A-Za-z0-9]\w{0,60}__(?!\w)")
_ADDRESS = re.compile(r"://(?:[_./~%?=#:@+-]{0,16}+[^\W_]++)++")
_ESCAPE = r"\\[!-/:-@\[-`{-~]"
_PATH_START = rf"""
      (?<=\b[A-Za-z]:)(?=\\(?!\\))                        # A drive letter comes before it,
    | (?=(?:{_ESCAPE}[^\s\\]{{0,64}}+){{0,8}}+\\[^\W_])   # or the word has a backslash before a letter,
    | (?<=[^\W\d])(?=\\\.\w)                              # or a hidden file's name follows it.
"""
_PATH = re.compile(
    rf"(?=\\)(?:{_PATH_START})(?:[^\s`*\[\]_~]|[_~]++(?=[^\s.,])|(?<=\\)\*(?!\*))++", re.VERBOSE
)
_PROSE = re.compile(
    rf"""(?:
      [^\n\\`*_~\[\]!<&:]++ | :(?!//) | !(?!\[) | ~(?!~) | <(?=\s) | (?<=[^\W_])_++(?=[^\W_])
    | &\#(?:10|58|91); | &(?![\#\w]) | (?=\\)(?!{_PATH_START}){_ESCAPE}
    )++""",
    re.VERBOSE,
)
_ENCODED = re.compile(r"\\(.)|&#(\d+);")
_DETAILS = re.compile(
    r"(?:<details(?: open)?>\s*+)?(?:<summary>(?:<b>|<strong>)?(.*?)(?:</b>|</strong>)?</summary>)?"
    r"|</details>"
)
_CELL = re.compile(r"((?:\\.|`[^`]*+`|[^|])*+)(?:\||\Z)")


class _TooDense(Exception):
    """The text has used up its steps."""


def _spend(state: StateBlock | StateInline, steps: int) -> None:
    state.env["steps"] -= steps
    if state.env["steps"] < 0:
        raise _TooDense


class _Dialect(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Accepts any target. One that can't be a link is shown as text."""
        return True

    def normalizeLinkText(self, link: str) -> str:
        return link


def _emphasis(state: StateInline, silent: bool) -> bool:
    """Parses emphasis, but leaves `2*3*4`, `src/*.py` and `__init__` alone.

    It lets Chinese bold end at punctuation.
    """
    start = state.pos
    if not silent and (name := _DUNDER.match(state.src, start, state.posMax)):
        state.push("text", "", 0).content = name[0]
        state.pos = name.end()
        return True
    if not silent and (marks := _MARKS.match(state.src, start)):
        _spend(state, marks.end() - start)
    if not emphasis.tokenize(state, silent):
        return False
    if state.src[start] == "_":
        return True
    length = state.pos - start
    before, after = state.src[start - 1 : start] or " ", state.src[state.pos : state.pos + 1] or " "
    opens, closes = state.delimiters[-1].open, state.delimiters[-1].close
    if any(east_asian_width(neighbour) in "WF" for neighbour in (before, after)):
        opens, closes = not after.isspace(), not before.isspace()
    if before == ":" and length > 1:
        closes = True
    if _OPERAND.match(before):
        opens = False
        closes = closes and (length > 1 or not _NEXT_OPERAND.match(after))
    if before == "/" and (length == 1 or after == "/"):
        opens = closes = False
    for delimiter in state.delimiters[-length:]:
        delimiter.open, delimiter.close = opens, closes
    return True


def _address(state: StateInline, silent: bool) -> bool:
    """Takes a bare URL as text, so that its underscores and tildes stay part of it."""
    if silent or not (address := _ADDRESS.match(state.src, state.pos, state.posMax)):
        return False
    state.push("text", "", 0).content = address[0]
    state.pos = address.end()
    return True


def _text(state: StateInline, silent: bool) -> bool:
    """Takes all the text up to the next markup in one step. Backslashes in a Windows path escape nothing."""
    _spend(state, 1)
    if found := _PROSE.match(state.src, state.pos, state.posMax):
        text = _ENCODED.sub(lambda code: code[1] or chr(int(code[2])), found[0])
    elif found := _PATH.match(state.src, state.pos, state.posMax):
        text = found[0]
    else:
        _spend(state, _PRICES.get(state.src[state.pos], 0))
        return False
    if not silent:
        state.pending += text
    state.pos = found.end()
    return True


def _details(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Turns a `<details>` section's summary into a title above its content, since no chat folds one."""
    line = _line(state, start)
    if not line.startswith("<") or state.is_code_block(start) or not (tags := _DETAILS.fullmatch(line)):
        return False
    if not silent:
        if tags[1]:
            state.push("summary", "", 0)
            state.push("inline", "", 0).content = tags[1]
        state.line = start + 1
    return True


def _line(state: StateBlock, line: int) -> str:
    return state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]].strip()


def _meter(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Counts the parser's steps, and matches nothing.

    It is tried first on every line, at every level of nesting.
    """
    _spend(state, 2 if silent else 5)
    return False


def _too_deep(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Reads a block that is nested too deeply as prose, since the library would skip the rest of the text."""
    return state.level >= _DEEPEST and rules_block.paragraph(state, start, end, silent)


def _table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Parses a table whose rows keep the cells they have.

    The library's rule would cut or pad them to the header.
    """
    if not rules_block.table(state, start, end, True):
        return False
    if silent:
        return True
    enders = state.md.block.ruler.getRules("blockquote")
    state.push("table_open", "", 0).meta["rules"] = _cells(state, start + 1)
    _push_row(state, start)
    line = start + 2
    while (
        line < end
        and state.sCount[line] >= state.blkIndent
        and "|" in state.src[state.bMarks[line] : state.eMarks[line]]
        and not any(ender(state, line, end, True) for ender in enders)
    ):
        _push_row(state, line)
        line += 1
    state.push("table_close", "", 0)
    state.line = line
    return True


def _push_row(state: StateBlock, line: int) -> None:
    cells = _cells(state, line)
    _spend(state, len(cells))
    state.push("row", "", 0).children = [Token("inline", "", 0, content=cell) for cell in cells]


def _cells(state: StateBlock, line: int) -> list[str]:
    row = _line(state, line).removeprefix("|")
    return [cell.strip().replace("\\|", "|") for cell in _CELL.findall(row)[:-1]]


def _inlines(state: StateCore) -> None:
    """Parses inline markup.

    Unlike the library's rule, this one reaches table cells, and skips the parser for plain words.
    """
    for block in state.tokens:
        for token in block.children or [block]:
            if token.type == "inline" and _INLINE_MARKUP.search(token.content):
                token.children = state.md.inline.parse(token.content, state.md, state.env, [])


# Without HTML, `List<int>` is text. Without references, `[1]: https://…` stays on the page as a footnote.
# Without underlined headings, a line of `=` or `-` is never dropped.
_parser = _Dialect("commonmark", {"html": False, "maxNesting": _DEEPEST + 3})
_parser.enable(["table", "strikethrough"])
_parser.disable(["reference", "html_block", "html_inline", "lheading", "text_join"])
_parser.core.ruler.at("inline", _inlines)
_parser.inline.ruler.at("text", _text)
_parser.inline.ruler.at("emphasis", _emphasis)
_parser.inline.ruler.after("text", "address", _address)
_parser.block.ruler.at("table", _table, {"alt": ["paragraph"]})
_parser.block.ruler.before("table", "meter", _meter, {"alt": ["paragraph", "blockquote", "list"]})
_parser.block.ruler.before("blockquote", "too_deep", _too_deep)
_parser.block.ruler.before("paragraph", "details", _details, {"alt": ["paragraph", "blockquote"]})


def tokens(markdown: str, spent: int) -> list[Token] | None:
    """Parses Markdown, or returns None if its markup is so dense that this would hold up the event loop.

    `spent` counts the steps that are owed for work outside the parser.
    """
    steps = max(_STEPS, int(len(markdown) * _STEPS_PER_CHARACTER))
    steps -= spent + markdown.count("\n") // 2
    try:
        return _parser.parse(markdown, {"steps": steps}) if steps > 0 else None
    except _TooDense:
        return None
