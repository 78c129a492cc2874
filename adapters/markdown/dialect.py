"""CommonMark as models write it: markdown-it with the rules changed that would drop characters."""

import re
from unicodedata import east_asian_width

from markdown_it import MarkdownIt, rules_block
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline, emphasis
from markdown_it.token import Token

_DEEPEST = 24
_OPERAND = re.compile(r"[A-Za-z0-9)\]]")
_NEXT_OPERAND = re.compile(r"[A-Za-z0-9(]")
_DUNDER = re.compile(r"__[A-Za-z0-9]\w{0,60}__(?!\w)")
_ADDRESS = re.compile(r"://(?:[_./~%?=#:@+-]{0,16}+[^\W_]++)++")
_PATH = re.compile(
    r"""
    (?: (?<=\b[A-Za-z]:)(?=\\(?!\\))                     # A drive letter comes before it,
      | (?=(?:\\[!-/:-@\[-`{-~][^\s\\]{0,64}+){0,8}+\\[^\W_])  # or the word has a backslash before a letter,
      | (?<=[^\W\d])(?=\\\.\w)                           # or a hidden file's name follows it.
    ) (?:[^\s`*\[\]_~]|[_~]++(?=[^\s.,])|(?<=\\)\*(?!\*))++
    """,
    re.VERBOSE,
)
_DETAILS = re.compile(
    r"(?:<details(?: open)?>\s*+)?(?:<summary>(?:<b>|<strong>)?(.*?)(?:</b>|</strong>)?</summary>)?"
    r"|</details>"
)
_CELL = re.compile(r"((?:\\.|`[^`]*+`|[^|])*+)(?:\||\Z)")


class _Dialect(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Any target parses. One that can't be a link is shown as text."""
        return True

    def normalizeLinkText(self, link: str) -> str:
        return link


def _emphasis(state: StateInline, silent: bool) -> bool:
    """Leave `2*3*4`, `src/*.py` and `__init__` alone, and let bold end at punctuation in Chinese."""
    start = state.pos
    if not silent and (name := _DUNDER.match(state.src, start, state.posMax)):
        state.push("text", "", 0).content = name[0]
        state.pos = name.end()
        return True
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
    """Underscores and tildes in a bare URL are part of it."""
    if silent or not (address := _ADDRESS.match(state.src, state.pos, state.posMax)):
        return False
    state.push("text", "", 0).content = address[0]
    state.pos = address.end()
    return True


def _path(state: StateInline, silent: bool) -> bool:
    """Backslashes in a Windows path or a regular expression escape nothing."""
    if state.src[state.pos] != "\\" or not (path := _PATH.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.pending += path[0]
    state.pos = path.end()
    return True


def _details(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """No chat folds a `<details>` section, so its summary becomes a title above the content."""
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


def _too_deep(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Read as prose what is nested so deep that the library would skip the rest of the text."""
    return state.level >= _DEEPEST and rules_block.paragraph(state, start, end, silent)


def _table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A table whose rows keep the cells they have. The library's would cut or pad them to the header."""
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
    state.push("row", "", 0)
    for cell in _cells(state, line):
        state.push("inline", "", 0).content = cell


def _cells(state: StateBlock, line: int) -> list[str]:
    row = _line(state, line).removeprefix("|")
    return [cell.strip().replace("\\|", "|") for cell in _CELL.findall(row)[:-1]]


# Without HTML, `List<int>` is text. Without references, `[1]: https://…` stays on the page as a footnote.
# Without underlined headings, a line of `=` or `-` is never dropped.
_parser = _Dialect("commonmark", {"html": False, "maxNesting": _DEEPEST + 3})
_parser.enable(["table", "strikethrough"]).disable(["reference", "html_block", "html_inline", "lheading"])
_parser.inline.ruler.before("escape", "path", _path)
_parser.block.ruler.before("paragraph", "details", _details, {"alt": ["paragraph", "blockquote"]})
_parser.inline.ruler.at("emphasis", _emphasis)
_parser.inline.ruler.after("text", "address", _address)
_parser.block.ruler.at("table", _table, {"alt": ["paragraph"]})
_parser.block.ruler.before("blockquote", "too_deep", _too_deep)


def tokens(markdown: str) -> list[Token]:
    return _parser.parse(markdown)
