"""A word's Snowball stems, in every language that its script may stand for.

A query is too short to show its language, so none is guessed. The index itself stems English.
"""

import unicodedata
from collections.abc import Callable
from functools import cache

_LANGUAGES = {
    "LATIN": (
        *("czech", "danish", "dutch", "finnish", "french", "german", "hungarian", "indonesian", "italian"),
        *("norwegian", "polish", "portuguese", "romanian", "spanish", "swedish", "turkish"),
    ),
    "CYRILLIC": ("russian", "serbian"),
    "GREEK": ("greek",),
    "ARABIC": ("arabic", "persian"),
    "ARMENIAN": ("armenian",),
    "DEVANAGARI": ("hindi", "nepali"),
    "TAMIL": ("tamil",),
}
_SHORTEST = 3
"""A shorter stem would join words that have nothing in common."""


def of(word: str) -> set[str]:
    """Returns the stems of a word that is in lower case, and still has its accents."""
    script = unicodedata.name(word[0], "").partition(" ")[0]
    if script not in _LANGUAGES or any(each in "0123456789+#" for each in word):
        return set()
    return {stem for stemmer in _stemmers(script) if len(stem := stemmer(word)) >= _SHORTEST}


@cache
def _stemmers(script: str) -> list[Callable[[str], str]]:
    """Returns the stemmers for a script's languages. They keep no cache, so threads can share them."""
    from Stemmer import Stemmer

    return [Stemmer(language, 0).stemWord for language in _LANGUAGES[script]]
