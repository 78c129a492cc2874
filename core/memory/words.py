"""Turns text into the terms that are indexed and searched for, so no query has any syntax."""

import re
import unicodedata
from collections.abc import Iterator

from core.memory import stems

_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f\u0e00-\u0eff"
"""These scripts don't put spaces between words, or join endings to them. Thai and Lao are among them."""
_TERM = re.compile(rf"([{_CJK}]+)|((?:[^\W_{_CJK}]|[\u0900-\u0963\u0981-\u0dff])+(?:\+\+|#(?!\w))?)")
_ACCENT = re.compile("[\u0300-\u036f]")
_TERM_CHARACTERS = 40
_QUERY_CHARACTERS = 1000
_QUERY_TERMS = 24
_PIECE = re.compile(
    r"\S.{0,399}(?:\Z|(?<=[.!?])(?=\s)|(?<=[。！？])|(?=\n))|\S.{0,399}(?=\s)|\S.{0,399}", re.S
)
_COMMON_ENGLISH = """
    a about after all also am an and any are as at be because been before being both but by can could d did do
    does doing for from had has have having he her here hers him his how i if in into is it its ll m me my of
    on or our re s she should so some such t than that the their them then there these they this those to us
    ve was we were what when where which while who whom whose why will with would you your
"""
_COMMON = frozenset([*_COMMON_ENGLISH.split(), *"的了吗呢吧啊是在我你他她它们和什么", "什么", "我们", "我的"])
_ONLY_ENGLISH = frozenset(
    ["the", "and", "you", "that", "this", "with", "what", "which", "would", "have", "from", "it"]
)
_STEM_MARK = "##"
"""No word ends so, which keeps stems apart from words, and the index's English stemmer off them."""


def terms(text: str) -> list[str]:
    """Splits a text into terms.

    Unspaced text gives each character and each pair, so that a word is found inside a sentence.
    """
    found = []
    for run, word in _TERM.findall(_unaccented(text).casefold()):
        if word:
            found.append(word[:_TERM_CHARACTERS])
        else:
            found += [*(run[start : start + 2] for start in range(len(run) - 1)), *run]
    return list(dict.fromkeys(found))


def indexed(text: str) -> list[str]:
    """Returns its terms and stems. English needs no other language's stems, which keeps its index small."""
    found = terms(text)
    english = len(_ONLY_ENGLISH.intersection(found)) > 1
    words = (word for word in _words(text) if not (english and word.isascii()))
    return [*found, *dict.fromkeys(stem for word in words for stem in _stems(word))]


def query_forms(query: str) -> list[tuple[str, ...]]:
    """Returns each of the query's terms together with its stems, any of which counts as that term."""
    spelt = {_unaccented(word).casefold(): word for word in _words(query[:_QUERY_CHARACTERS])}
    return [(term, *_stems(spelt[term])) if term in spelt else (term,) for term in query_terms(query)]


def query_terms(query: str) -> list[str]:
    """Picks a query's terms.

    Common words count only when there are no others. Of too many terms, the longest are kept.
    """
    every = terms(query[:_QUERY_CHARACTERS])
    telling = [each for each in every if each not in _COMMON] or every
    return sorted(telling, key=len, reverse=True)[:_QUERY_TERMS]


def pieces(text: str) -> list[str]:
    """Cuts a long message at the ends of sentences, or else of words, so that a part of it can be shown."""
    return _PIECE.findall(text)


def _words(text: str) -> Iterator[str]:
    """Yields a text's words with their accents, which stemmers go by."""
    found = _TERM.findall(unicodedata.normalize("NFKC", text).replace("İ", "i").lower())
    return (word for _, word in found if 0 < len(word) <= _TERM_CHARACTERS)


def _stems(word: str) -> list[str]:
    return sorted({_unaccented(stem).casefold() + _STEM_MARK for stem in stems.of(word)})


def _unaccented(text: str) -> str:
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))
