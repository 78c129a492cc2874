"""Characters that look the same, and that a model can neither tell apart nor reliably type."""

import os
import re
import unicodedata
from contextlib import suppress
from difflib import SequenceMatcher
from pathlib import Path

_FAMILIES = (" \xa0\u2002\u2003\u2007\u2009\u200a\u202f\u3000", "'\u2018\u2019\u02bc", '"\u201c\u201d\u201e')
_FAMILY = {each: family for family in (*_FAMILIES, "-\u2010\u2011\u2013\u2014\u2212") for each in family}
_INVISIBLE = "\xad\u200b\u200e\u200f\u2060\ufeff"
_PLAIN = str.maketrans({each: family[0] for each, family in _FAMILY.items()} | dict.fromkeys(_INVISIBLE))
_REGEX_TOKEN = re.compile(r"\\.|\[[^\]]*\]|\{[^}]*\}|\(\?[^:)]*[:)]|.", re.DOTALL)


def plain(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFC", text.translate(_PLAIN))


def pattern(text: str) -> str:
    """Returns a regular expression for whatever looks like the text."""
    return f"[{_INVISIBLE}]*".join(_either(each) or re.escape(each) for each in plain(text))


def loosened(expression: str) -> str:
    """Returns the regular expression with each literal standing for its look-alikes too."""
    return _REGEX_TOKEN.sub(lambda token: _either(token[0]) or token[0], plain(expression))


def respelled(found: str, old: str, new: str) -> str:
    """Returns `new`, with the file's own characters wherever it only repeats `old`."""
    own, before, after = _letters(found), _letters(old), _letters(new)
    if len(own) != len(before):
        return new
    steps = SequenceMatcher(None, before, after).get_opcodes()
    return "".join("".join(own[a:b] if how == "equal" else after[c:d]) for how, a, b, c, d in steps)


def existing(folder: Path, inner: Path) -> Path:
    """Follows a relative path. A name that is missing stands for its look-alike, if it has just one."""
    for name in inner.parts:
        alike = []
        if not os.path.lexists(folder / name):
            with suppress(OSError):
                alike = [each for each in os.listdir(folder) if plain(each) == plain(name)]
        folder /= alike[0] if len(alike) == 1 else name
    return folder


def _either(letter: str) -> str:
    if letter in _FAMILY:
        return f"[{_FAMILY[letter]}]"
    apart = unicodedata.normalize("NFD", letter)
    return f"(?:{letter}|{apart})" if len(letter) == 1 and apart != letter else ""


def _letters(text: str) -> list[str]:
    """Splits a text into letters. Accents and invisible characters stay with the letter before them."""
    letters: list[str] = []
    for each in text:
        if letters and (each in _INVISIBLE or unicodedata.combining(each)):
            letters[-1] += each
        else:
            letters.append(each)
    return letters
