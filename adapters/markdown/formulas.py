"""Finding LaTeX in Markdown. It is set aside before parsing, because Markdown would misread its syntax."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_ENVIRONMENTS = (
    "equation|align|aligned|alignat|gather|gathered|multline|eqnarray|split|displaymath|math"
    "|cases|array|[pbBvV]?matrix"
)
# Each body stops at the next opener of its kind, so openers that never close are read in linear time.
_CANDIDATE = re.compile(
    rf"""
      ^[ \t>]*+(?:(?:[-*+]|\d{{1,9}}[.)])[ ]++)?(?P<fence>```++|~~~++)[^`\n]*+
        (?:\Z|\n(?s:.*?)(?:^[ \t>]*+(?P=fence)[`~]*+[ \t\r]*+$|\Z))
    | (?P<ticks>`{{1,3}}+)(?:(?:[^`\n]++|\n(?!\n)|(?!(?P=ticks))`)*+(?P=ticks))?
    | ://[!-~]*+ | \]\(<[^<>\n]*+>
    | \\\( (?P<round>(?:[^\\`\n]++|\n(?!\n)|\\[^()`]|\\\Z)*+) (?:\\\)|(?P<open_round>\Z))
    | \\\[ (?P<square>(?:[^\\`]++|\\[^\[\]`]|\\\Z)*+) (?:\\\]|(?P<open_square>\Z))
    | (?P<environment>\\begin\{{(?P<name>(?:{_ENVIRONMENTS})\*?)\}}
        (?:[^\\`]++|\\(?!(?:begin|end)\{{(?P=name)\}})[^`]?)*+ (?:\\end\{{(?P=name)\}}|(?P<open_name>\Z)))
    | \\.
    | \$\$(?!\$) (?P<double>(?:[^\\`$]++|\\[^`]?)*+) (?:\$\$(?!\$)|(?P<open_double>\$?\Z))
    | \$(?<![A-Za-z0-9$]\$) (?P<single>(?:[^\\`$\n]++|\\[^`\n]?)++)
        (?:\$(?!(?!th\b)[A-Za-z0-9{{@\#]|_\w|\([a-z]{{2}})|(?P<open_single>\Z))
    """,
    re.VERBOSE | re.MULTILINE,
)
_KINDS = ("single", "round", "double", "square", "environment")
_OPENER = re.compile(r"\$|\\[(\[b]")
_COMMAND = re.compile(r"\\[A-Za-z]{2}|\\[{,;]|[\w)}]\^[\w{(-]|_\{")
_WORDS = re.compile(r"[a-z]{4}|[A-Za-z]{2} +\w|\w +[A-Za-z]{2,}+(?!\()|[\u2e80-\uffef\"]|\*\*|\n\n")
_SHELL_OR_MONEY = re.compile(
    r"""
      \A[ ]*\|[ ] | \A\d[\d.,]*\|\Z               # The sign stands in a table's cell,
    | \A\{?[A-Z_]{3,}\}?[/:\\] | \A\w+:\w+\\      # or starts a path,
    | \A\d[\d.,]*+[ ]++[A-Za-z]{2,}[ ]            # or starts a price in a sentence.
    """,
    re.VERBOSE,
)
_DANGLING = re.compile(r"(?<![\\^_])[/:,;=(\[+*_~-]\Z")
_QUOTE_MARGIN = re.compile(r"\n[ \t]*+>[ \t>]*+")
_SLOT = re.compile("\ufdd0([0-9]+)\ufdd1")
"""A slot stands for a formula during parsing. Unicode reserves its two marks for a program's internal use."""


class Formula(NamedTuple):
    start: int
    end: int
    source: str
    """The formula with its delimiters."""
    latex: str
    finished: bool


def find(markdown: str) -> Iterator[Formula]:
    """Yields the formulas outside code. The last is unfinished if the text ends inside it."""
    position = 0 if _OPENER.search(markdown) else len(markdown)
    while found := _CANDIDATE.search(markdown, position):
        position = found.end()
        if found[0][0] not in "$\\" or not found.lastgroup:
            continue
        kind = next(kind for kind in _KINDS if found[kind] is not None)
        latex, finished = found[kind], not found.lastgroup.startswith("open") and found["open_name"] is None
        if "\n" in latex and _is_quoted(markdown, found.start()):
            latex = _QUOTE_MARGIN.sub("\n", latex)
        if _is_mathematics(kind, latex, finished):
            yield Formula(*found.span(), found[0], latex, finished)
        else:  # The closing dollar sign may open a real formula.
            position = found.start() + (1 if kind == "single" else 2)


def _is_quoted(markdown: str, position: int) -> bool:
    return markdown[max(0, position - 500) : position].rpartition("\n")[2].lstrip().startswith(">")


def _is_mathematics(kind: str, latex: str, finished: bool) -> bool:
    """Whether delimited text is a formula.

    The same delimiters also write prices, shell variables and escaped brackets.
    """
    if (finished and not latex.strip()) or (kind == "single" and _SHELL_OR_MONEY.search(latex)):
        return False
    if not finished:
        if kind in ("single", "double"):
            return "\n\n" not in latex and (latex[:1] == "\n" or bool(_COMMAND.search(latex)))
        return "\n\n" not in latex
    padded = latex[0].isspace() and latex[-1].isspace()
    if kind == "single" and not padded and (latex != latex.strip() or _DANGLING.search(latex, 1)):
        return False
    if kind == "environment" or (latex[0] == "\n" and padded):
        return True
    if _COMMAND.search(latex):
        return kind != "double" or "\n\n" not in latex
    if kind in ("round", "square") and (padded or "=" in latex):
        return True
    if kind == "square":
        return bool(re.search(r"[+<>]", latex))
    if kind == "double" and "=" in latex and "\n\n" not in latex and not re.search("[;&]", latex):
        return True
    operand = re.search("[A-Za-z=]" if padded else r"[^\W_]|\A[-+=<>]\Z", latex)
    return bool(operand) and not _WORDS.search(latex)


def set_aside(markdown: str) -> tuple[str, list[Formula]]:
    """Returns the text with a numbered slot in place of each formula, and the formulas."""
    markdown = markdown.replace("\ufdd0", "\ufffd")
    formulas = list(find(markdown))
    pieces, done = [], 0
    for number, formula in enumerate(formulas):
        pieces += [markdown[done : formula.start], f"\ufdd0{number}\ufdd1"]
        done = formula.end
    return "".join(pieces) + markdown[done:], formulas


def pieces(text: str, formulas: list[Formula]) -> list[str | Formula]:
    """Splits the text at its slots, and puts each slot's formula in its place."""
    return [formulas[int(piece)] if index % 2 else piece for index, piece in enumerate(_SLOT.split(text))]


def put_back(text: str, formulas: list[Formula]) -> str:
    return _SLOT.sub(lambda slot: formulas[int(slot[1])].source, text) if formulas else text
