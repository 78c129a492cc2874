"""Writing Markdown, and patching it while it streams. Nothing here runs the parser."""

import re

from adapters.markdown import formulas

_SYNTAX = re.compile(
    r"""
      [\\`*~\[\]<|$]
    | (?<![A-Za-z0-9])_ | _(?![A-Za-z0-9])
    | &(?=\#?\w+;)
    | \A[>+=-] | \A\#(?!\w) | \#\Z
    """,
    re.VERBOSE,
)
_LIST_NUMBER = re.compile(r"\A(\d+)([.)])(?!\S)")
_BRACKET = re.compile(r"\\\[(?!\w[\w ]*+\\\])")
_DRIVE = re.compile(r":(?<=\b[A-Za-z]:)(?=\\(?!\\))")
_SPACE = r"[^\S\v\x1c-\x1f\x85]"  # The spaces left out have no character reference.
_FRAGILE_SPACE = re.compile(rf"\n|\A{_SPACE}|{_SPACE}\Z")
_FENCE = re.compile(r"^([ \t>]*+(?:(?:[-*+]|\d{1,9}[.)]) ++)?)(`{3,}+(?!.*`)|~{3,}+)(.*)", re.MULTILINE)
_BLOCK_START = re.compile(r"\n(?:[ \t>]*+(?:\n|[-*+] |\d+[.)] |#+ )|\|)")
_INLINE_MARK = re.compile(r"\\.|`+|\*+|~~|~\Z")
_UNFINISHED_LINK = re.compile(r"!?\[([^\[\]\n]*+)\]\([^()\s]*+\Z")


def escape(text: str) -> str:
    """Returns Markdown that shows the text literally. It is a single line, so it may be quoted or bold."""
    text = _SYNTAX.sub(r"\\\g<0>", text.replace("\r\n", "\n").replace("\r", "\n"))
    # A backslash would make `[` the start of a formula, and `C:` the start of a path.
    text = _DRIVE.sub("&#58;", _BRACKET.sub("&#91;", text))
    text = _LIST_NUMBER.sub(r"\1\\\2", text)
    return _FRAGILE_SPACE.sub(lambda space: f"&#{ord(space[0])};", text)


def fenced(text: str) -> str:
    """Returns a code block that shows the text exactly."""
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"


def mend(partial: str) -> str:
    """Closes what an unfinished answer has left open, so that its preview shows no bare markers."""
    fence, prose = _open_fence(partial)
    if fence:
        code, _, last_line = partial.rpartition("\n")
        if not code or last_line.strip(" >" + fence[2][0]):
            code = partial
        return f"{code}\n{_margin(fence)}{fence[2]}"
    text, found = formulas.set_aside(partial[prose:])
    if found and not found[-1].finished:
        found[-1] = found[-1]._replace(source=f"`{' '.join(found[-1].source.split())}`")
    start = max((block.end() for block in _BLOCK_START.finditer(text)), default=0)
    return partial[:prose] + formulas.put_back(text[:start] + _close_inline(text[start:]), found)


def tail(text: str, limit: int) -> str:
    """Returns about the last `limit` characters, after an ellipsis if that isn't all."""
    if len(text) <= limit:
        return text
    cut = len(text) - limit
    for border in ("\n\n", "\n", " "):
        if (found := text.find(border, cut, cut + limit // 4)) >= 0:
            cut = found + len(border)
            break
    # A cut inside a formula would turn its closing delimiter into an opening one.
    if formula := next((formula for formula in formulas.find(text) if formula.end > cut), None):
        cut = formula.start if cut - limit // 2 <= formula.start < cut else cut
    if not cut:
        return text
    fence, _ = _open_fence(text[:cut])
    if not fence:
        return f"…\n\n{text[cut:]}" if text[cut - 1] == "\n" else f"…{text[cut:]}"
    # The list or quote that held the block is cut off, so its margin goes too.
    rest = re.sub(f"(?m)^{re.escape(_margin(fence))}", "", text[cut:])
    return f"…\n{fence[2]}{fence[3][:32]}\n{rest}"


def _open_fence(text: str) -> tuple[re.Match[str] | None, int]:
    """Returns the opening line of the code block that the text ends in, and where the last one closed."""
    opening, closed = None, 0
    for fence in _FENCE.finditer(text):
        if not opening:
            opening = fence
        elif fence[2].startswith(opening[2]) and not fence[3].strip():
            opening, closed = None, fence.end()
    return opening, closed


def _margin(fence: re.Match[str]) -> str:
    return re.sub(r"[^>\t]", " ", fence[1])


def _close_inline(block: str) -> str:
    text = _UNFINISHED_LINK.sub(r"\1", block).rstrip()
    if (len(text) - len(text.rstrip("\\"))) % 2:  # The backslash would escape a closing marker.
        text = text[:-1].rstrip()
    opened: list[str] = []
    for found in _INLINE_MARK.finditer(text):
        mark, (start, end) = found[0], found.span()
        before, after = text[start - 1 : start], text[end : end + 1]
        in_code = bool(opened) and opened[-1][0] == "`"
        if opened and mark == opened[-1] and (in_code or before.strip()):
            opened.pop()
        elif in_code or mark[0] == "\\":
            continue
        elif mark == "".join(opened[-2:]):
            del opened[-2:]
        elif not after:  # This is half of a closing marker, or an opening one with nothing to hold yet.
            text = text[:start].rstrip()
        elif mark[0] == "`" or (after.strip() and not re.match(r"[A-Za-z0-9()\]/]", before)):
            opened.append(mark)
    return text + "".join(reversed(opened))
