"""LaTeX as a line of Unicode text, such as `(a + b)/2 ≤ x²`.

pylatexenc reads the formula and knows the symbols. Its own conversion is not used, because that drops
unknown commands and writes both `\\frac{a+b}{c}` and `a+\\frac{b}{c}` as `a+b/c`.
"""

import re
import unicodedata
from collections import deque
from functools import lru_cache
from typing import Any

from pylatexenc import latex2text, latexwalker, macrospec  # type: ignore[import-untyped]

_KNOWN = latex2text.get_default_latex_context_db()
_NO_ARGUMENTS = macrospec.LatexContextDb()
_DEEPEST = 30

_FUNCTION = re.compile(
    r"(?:arc)?(?:sin|cos|tan|cot|sec|csc)h?|arg|deg|det|dim|exp|gcd|hom|ker|lg|ln|log|lim(?:inf|sup)?"
    r"|inf|sup|max|min|mod|Pr"
)
_INVISIBLE = re.compile(
    r"[bB]igg?[lrm]?|(?:display|text|script)style|(?:no)?limits|nonumber|notag|hline|rm|!"
)
_TEXT = re.compile(r"text(?:rm|bf|it|tt|sf|normal)?|mbox")
_TYPEFACE = re.compile(r"math(?:rm|bf|it|tt|sf|op)|boldsymbol|bm|operatorname")
_SYMBOLS = {
    **{name: name for name in "{}%$&#_"},
    **dict.fromkeys([",", ";", ":", " ", "\n"], " "),
    **dict.fromkeys(["quad", "qquad"], "\u2003"),
    **dict.fromkeys(["vert", "lvert", "rvert"], "|"),
    **dict.fromkeys(["|", "Vert", "lVert", "rVert"], "‖"),
    "\\": "\n", "bmod": " mod ", "implies": "⇒", "impliedby": "⇐", "iff": "⇔", "gets": "←", "colon": ":",
    "ne": "≠", "neq": "≠", "lt": "<", "gt": ">", "land": "∧", "lor": "∨", "neg": "¬", "lnot": "¬",
    "cdot": "⋅", "degree": "°", "bot": "⊥", "triangle": "△", "square": "□", "checkmark": "✓",
}  # fmt: skip
"""These are the symbols that pylatexenc lacks, or writes as it would in prose."""
_ACCENTS = {
    "hat": "\u0302", "widehat": "\u0302", "tilde": "\u0303", "widetilde": "\u0303", "bar": "\u0304",
    "dot": "\u0307", "ddot": "\u0308", "vec": "\u20d7", "not": "\u0338",
}  # fmt: skip
_LINES = {"overline": "\u0305", "underline": "\u0332", "cancel": "\u0336"}
_ENCLOSING = {"boxed": "[ {} ]", "pmod": " (mod {})", "tag": "\u2003({})"}
_SCRIPTS = {
    "^": dict(
        zip(
            "0123456789+-=()abcdefghijklmnoprstuvwxyzT⊤∘′*",
            "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁼⁽⁾ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻᵀᵀ°′*",
            strict=True,
        )
    ),
    "_": dict(zip("0123456789+-=()aehijklmnoprstuvx", "₀₁₂₃₄₅₆₇₈₉₊₋₌₍₎ₐₑₕᵢⱼₖₗₘₙₒₚᵣₛₜᵤᵥₓ", strict=True)),
}
_SCRIPT_STARTS = {"^", "_", *_SCRIPTS["^"].values(), *_SCRIPTS["_"].values()} - {"*"}
_ROOTS = {"": "√", "3": "∛", "4": "∜"}
_MATRICES = {"pmatrix": "()", "vmatrix": "||", "Vmatrix": "‖‖", "Bmatrix": "{}", "cases": "{}"}
_MARKS = f"[{''.join(_SCRIPTS['^'].values())}{''.join(_SCRIPTS['_'].values())}!\u0300-\u036f\u20d7]*"
_ONE_TERM = re.compile(rf"[√∂d]?(?:[\d.]+|\w|∞|[A-Za-z]?\([^()]*\)){_MARKS}")
_OPERATORS = "×÷±⋅≤≥≠≈≡∈∉⊂⊆∪∩→←⇒⇐⇔↔↦∧∨∣"
_FRACTION_START, _FRACTION_END = "\ufdd2", "\ufdd3"
"""These marks surround a fraction until its neighbours show whether it needs brackets."""
_FRACTION = re.compile(f"{_FRACTION_START}([^{_FRACTION_START}]*?){_FRACTION_END}")

Atoms = deque[Any]
"""Each atom is one character or one of pylatexenc's nodes."""


class _Unreadable(Exception):
    """The formula holds something that a line of text can't show faithfully."""


@lru_cache(maxsize=512)  # A streamed answer is formatted again for every preview.
def readable(latex: str) -> str | None:
    """Turns LaTeX into plain text, or returns None unless every part of the formula can be shown."""
    latex = re.sub(r"(?<!\\)%", r"\\%", re.sub(r"(?<=\\\\)\[[\d.]+(?:pt|em|ex|mm)\]", "", latex))
    try:
        walker = latexwalker.LatexWalker(latex, _NO_ARGUMENTS, tolerant_parsing=False)
        text = _row(_atoms(walker.get_latex_nodes()[0]), 0)
    except (_Unreadable, latexwalker.LatexWalkerError, RecursionError):
        return None
    lines = (" ".join(filter(None, line.replace("\t", " ").split(" "))) for line in text.split("\n"))
    text = "\n".join(filter(None, lines))
    return re.sub(r"(?<=\() | (?=[),])", "", text).strip() or None


def _atoms(nodes: list[Any]) -> Atoms:
    atoms = Atoms()
    for node in nodes:
        atoms.extend(node.chars if isinstance(node, latexwalker.LatexCharsNode) else [node])
    return atoms


def _peek(atoms: Atoms) -> str:
    return atoms[0] if atoms and isinstance(atoms[0], str) else ""


def _row(atoms: Atoms, depth: int) -> str:
    pieces = [""]
    while atoms:
        piece = _next(atoms, depth)
        # A function's name is followed by a space, which goes after its script and not before its bracket.
        if piece[:1] in _SCRIPT_STARTS and pieces[-1].endswith(" "):
            pieces[-1], piece = pieces[-1].rstrip(" "), f"{piece} "
        elif piece == "(" and _FUNCTION.fullmatch(pieces[-1].strip()):
            pieces[-1] = pieces[-1].rstrip(" ")
        pieces.append(piece)
    return _FRACTION.sub(_bracketed, "".join(pieces))


def _bracketed(fraction: re.Match[str]) -> str:
    """Puts a fraction in brackets where it needs them.

    They tell `(1/2)x` from `1/(2x)`, and `2(1/2)` from `21/2`.
    """
    before = fraction.string[: fraction.start()].rstrip(" ")[-1:]
    after = fraction.string[fraction.end() :].lstrip(" ")[:1]
    crowded = re.match(r"[\w/÷]", before) or re.match(rf"[\w(/^!√{_FRACTION_START}]", after)
    return f"({fraction[1]})" if crowded or before == _FRACTION_END else fraction[1]


def _next(atoms: Atoms, depth: int) -> str:
    """Takes one atom, and the arguments that belong to it."""
    if not atoms or depth > _DEEPEST:
        raise _Unreadable
    match atom := atoms.popleft():
        case str("^" | "_"):  # A node raises an error when it is compared with a string.
            return _script(atom, _argument(atoms, depth))
        case str("&"):
            return "\t"
        case str():
            return " " if atom.isspace() or atom == "~" else atom
        case latexwalker.LatexGroupNode():
            return _row(_atoms(atom.nodelist), depth + 1)
        case latexwalker.LatexEnvironmentNode():
            return _environment(atom.environmentname.rstrip("*"), _atoms(atom.nodelist), depth + 1)
        case latexwalker.LatexMacroNode():
            return _command(atom.macroname, atoms, depth) or _symbol(atom.macroname, atom.macro_post_space)
    raise _Unreadable


def _argument(atoms: Atoms, depth: int) -> str:
    while _peek(atoms).isspace():
        atoms.popleft()
    return _FRACTION.sub(r"\1", _next(atoms, depth + 1)).strip()


def _term(text: str) -> str:
    return text if _ONE_TERM.fullmatch(text) else f"({text})"


def _script(mark: str, text: str) -> str:
    small, tight = _SCRIPTS[mark], re.sub(r" *([^\w ]) *", r"\1", text)
    if all(character in small for character in tight):
        return "".join(small[character] for character in tight)
    return f"{mark}{tight} " if len(tight) == 1 else f"{mark}({tight})"


def _command(name: str, atoms: Atoms, depth: int) -> str | None:
    """Renders a command with its arguments, or returns None for one that takes none."""
    if name in ("frac", "dfrac", "tfrac", "cfrac"):
        above, below = _argument(atoms, depth), _argument(atoms, depth)
        return f"{_FRACTION_START}{_term(above)}/{_term(below)}{_FRACTION_END}"
    if name in ("binom", "dbinom", "tbinom"):
        return f"C({_argument(atoms, depth)}, {_argument(atoms, depth)})"
    if name == "sqrt":
        return _root(atoms, depth)
    if name in ("left", "right", "middle") and _peek(atoms) == ".":
        atoms.popleft()
        return " "
    if _TEXT.fullmatch(name):
        return _words(atoms, depth)
    if _TYPEFACE.fullmatch(name):
        return _argument(atoms, depth)
    if name in _ENCLOSING:
        return _ENCLOSING[name].format(_argument(atoms, depth))
    if name in _LINES and (text := _argument(atoms, depth)).isalnum():
        return "".join(character + _LINES[name] for character in text)
    if name in _ACCENTS and len(text := _argument(atoms, depth)) == 1:
        return unicodedata.normalize("NFC", text + _ACCENTS[name])
    if name in ("mathbb", "mathcal", "mathscr", "mathfrak"):
        style = {"mathbb": "doublestruck", "mathfrak": "fraktur"}.get(name, "script")
        return str(latex2text.fmt_math_text_style(_argument(atoms, depth), style))
    return None


def _words(atoms: Atoms, depth: int) -> str:
    """Reads the argument of a text command, in which an underscore is no subscript."""
    if not atoms or not isinstance(atoms[0], latexwalker.LatexGroupNode):
        raise _Unreadable
    inner, words = _atoms(atoms.popleft().nodelist), ""
    while inner:
        words += inner.popleft() if _peek(inner) in ("_", "^", "&") else _next(inner, depth + 1)
    return words.replace("\n", " ") or " "


def _root(atoms: Atoms, depth: int) -> str:
    degree = ""
    if _peek(atoms) == "[":
        while not degree.endswith("]"):
            degree += _next(atoms, depth + 1)
    sign = _ROOTS.get(degree[1:-1]) or _script("^", degree[1:-1]) + "√"
    radicand = _argument(atoms, depth)
    crowded = atoms and (not _peek(atoms) or _peek(atoms).isalnum())
    bare = re.fullmatch(r"[\d.]+|\w", radicand) and not crowded
    return sign + (radicand if bare else f"({radicand})")


def _symbol(name: str, space: str) -> str:
    if name in ("left", "right", "middle") or _INVISIBLE.fullmatch(name):
        return ""
    if _FUNCTION.fullmatch(name):
        return f" {name} "
    symbol = _SYMBOLS.get(name) or getattr(_KNOWN.get_macro_spec(name), "simplify_repl", None)
    # A one-letter command is more likely part of a regular expression than of a formula.
    if name not in _SYMBOLS and not (isinstance(symbol, str) and len(symbol) == 1 and len(name) > 1):
        raise _Unreadable
    return f" {symbol} " if str(symbol) in _OPERATORS else f"{symbol}{' ' if space else ''}"


def _environment(name: str, atoms: Atoms, depth: int) -> str:
    if name in ("array", "alignat"):
        _argument(atoms, depth)  # The first argument only aligns the columns.
    body = _row(atoms, depth)
    if name.endswith("matrix") or name in ("cases", "array"):
        rows = [[cell.strip(" ,") for cell in row.split("\t")] for row in body.split("\n") if row.strip()]
        brackets = _MATRICES.get(name, "[]")
        return brackets[0] + "; ".join(", ".join(row) for row in rows) + brackets[1]
    if re.fullmatch("equation|align(?:ed|at)?|gather(?:ed)?|multline|eqnarray|split|(?:display)?math", name):
        return body
    raise _Unreadable
