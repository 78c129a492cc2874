"""Turns text into the terms that are indexed and searched for, so no query has any syntax."""

import re
import unicodedata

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


def terms(text: str) -> list[str]:
    """Unspaced text gives each character and each pair, so that a word is found inside a sentence."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))
    found = []
    for run, word in _TERM.findall(text.casefold()):
        if word:
            found.append(word[:_TERM_CHARACTERS])
        else:
            found += [*(run[start : start + 2] for start in range(len(run) - 1)), *run]
    return list(dict.fromkeys(found))


def query_terms(query: str) -> list[str]:
    """Common words count only when there are no others. Of too many terms, the longest are kept."""
    every = terms(query[:_QUERY_CHARACTERS])
    telling = [each for each in every if each not in _COMMON] or every
    return sorted(telling, key=len, reverse=True)[:_QUERY_TERMS]


def pieces(text: str) -> list[str]:
    """Cuts a long message at the ends of sentences, or else of words, so that a part of it can be shown."""
    return _PIECE.findall(text)
