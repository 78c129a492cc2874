"""Picks the passages that answer a query best. All of this blocks.

FTS5's own `bm25()` reads every row that holds a term, which for a common word in a long history takes
seconds. This reads a bounded number of rows for each term, and scores a message together with its
neighbours, since an answer seldom repeats the words of its question.
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from core.store.search_index import Piece, SearchIndex, conversation_of

_PASSAGES = 5
_CHARACTERS = 3000
_HEADING, _LABEL = 40, 7
"""A passage's heading and a piece's speaker take about this many of the characters."""
_ROWS = 6000
"""All terms together are looked up in this many rows, and again in as many if some are common."""
_JOINED_TERMS = 3
"""So few rows hold more common terms than this that finding them would read the whole index."""
_CANDIDATES = 60
_NEARBY = {0: 1.0, -1: 0.6, 1: 0.5, -2: 0.4, 2: 0.3}
"""A term counts this much for a piece, by how far from the piece it stands."""
_TOPIC = 0.3
"""A term counts this much more for being anywhere in the conversation."""
_USUAL_LENGTH = 150
_LENGTH_POWER = 0.1
_REACH = 4

Forms = tuple[str, ...]
"""A piece holds a term if it holds any of its forms."""


@dataclass(frozen=True, slots=True)
class Passage:
    conversation: int
    pieces: Sequence[Piece]


@dataclass(frozen=True, slots=True)
class _Term:
    weight: float
    pieces: set[int]
    conversations: set[int]


def best(index: SearchIndex, names: Collection[str], terms: Sequence[Forms], skip: range) -> list[Passage]:
    """Searches the audiences of these names. The pieces in `skip` are left out."""
    if not (terms and (audiences := index.audiences(names))):
        return []
    found = _look_up(index, audiences, terms, skip)
    rough: defaultdict[int, float] = defaultdict(float)
    for term in found:
        for key in term.pieces:
            rough[key] += term.weight
    candidates = heapq.nlargest(_CANDIDATES, rough, key=lambda key: (rough[key], key))
    around = {key + step for key in candidates for step in range(-_REACH, _REACH + 1)}
    pieces = index.pieces((key for key in around if key not in skip), audiences)
    scores = {key: _score(key, piece, found) for key, piece in pieces.items()}
    return [Passage(conversation_of(run[0]), [pieces[key] for key in run]) for run in _choose(scores, pieces)]


def _look_up(
    index: SearchIndex, audiences: Mapping[int, int], terms: Sequence[Forms], skip: range
) -> list[_Term]:
    limit = max(1, _ROWS // (len(terms) * len(audiences)))
    holders: dict[Forms, set[int]] = {term: set() for term in terms}
    counts: Counter[Forms] = Counter()
    for audience, size in audiences.items():
        rows = {term: index.matching(audience, [term], limit) for term in terms}
        common = [term for term in terms if len(rows[term]) == limit]
        rare = [form for term in terms if 0 < len(rows[term]) < limit for form in term]
        # A common term's newest rows aren't all that matter: so do those that it shares with other terms.
        joined = common[:_JOINED_TERMS]
        with_all = index.matching(audience, joined, _CANDIDATES) if joined else []
        for term in terms:
            holders[term].update(rows[term])
            counts[term] += len(rows[term])
        for term in common:
            holders[term].update(with_all if term in joined else ())
            holders[term].update(index.matching(audience, [term, rare], limit) if rare else ())
            counts[term] += math.isqrt(limit * size) - limit  # Its count lies between those two.
    total = sum(audiences.values())
    kept = {term: {key for key in keys if key not in skip} for term, keys in holders.items()}
    return [
        _Term(math.log(1 + total / counts[term]), keys, set(map(conversation_of, keys)))
        for term, keys in kept.items()
        if keys
    ]


def _score(key: int, piece: Piece, terms: Sequence[_Term]) -> float:
    """Scores a piece by the terms in and near it.

    A longer piece is likelier to say something than a short reply beside it.
    """
    near = topic = 0.0
    conversation = conversation_of(key)
    for term in terms:
        if conversation in term.conversations:
            topic += term.weight
            for step, share in _NEARBY.items():
                if key + step in term.pieces:
                    near += term.weight * share
                    break
    length = min(len(piece.text) / _USUAL_LENGTH, 2)
    return near and (near + _TOPIC * topic) * math.pow(length, _LENGTH_POWER)


def _choose(scores: Mapping[int, float], pieces: Mapping[int, Piece]) -> list[list[int]]:
    """Takes the best pieces while there is room. Each joins a passage that is near, or else begins one."""
    runs: list[list[int]] = []
    room = _CHARACTERS
    for key in sorted(filter(scores.get, scores), key=lambda key: (scores[key], key), reverse=True):
        if any(key in run for run in runs):
            continue
        near = [run for run in runs if run[0] - 2 <= key <= run[-1] + 2]
        ends = [key, *(each for run in near for each in run)]
        joined = range(min(ends), max(ends) + 1)
        if (not near and len(runs) == _PASSAGES) or not all(each in pieces for each in joined):
            continue
        new = (pieces[each] for each in joined if each == key or each not in ends)
        cost = sum(len(each.text) + len(each.speaker) + _LABEL for each in new) + _HEADING * (1 - len(near))
        if cost <= room:
            room -= cost
            place = runs.index(near[0]) if near else len(runs)
            runs = [run for run in runs if run not in near]
            runs.insert(place, [*joined])
    return runs
