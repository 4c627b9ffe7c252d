"""Which facts a proposed text repeats, contradicts or comes close to (docs/review.md, "Related facts").

`compare_statements.compare` is strict. `measure` only chooses what a person is shown, where a needless fact costs
little and a missed one leaves two facts that disagree.
"""

import math
import re
from functools import lru_cache
from typing import Literal, NamedTuple

from lore.base.language import compare_statements, english

Relation = Literal["contradicts", "repeats", "resembles"]

_MIN_TO_RESEMBLE = 0.45  # the cosine of two texts' weighted words
_MIN_FOR_ONE_RULE = 2 / 3  # below that, two cards are as often different rules as one
_MIN_IF_SAID_ALIKE = 0.3
_GENERIC_WEIGHT = 0.4
_ROOT_LETTERS = 6  # so that "confirm" meets "confirmation"
_STRICT_RELATIONS: dict[compare_statements.Relation, Relation] = {"corrects": "contradicts", "same": "repeats"}


class Nearness(NamedTuple):
    relation: Relation
    score: float  # up to 1


class _Wording(NamedTuple):
    """A text or one of its sentences, as its words' roots."""

    text: str
    weights: dict[str, float]
    rivals: frozenset[str]  # as "npm" is of "pnpm"
    length: float


def measure(proposed: str, fact: str) -> Nearness | None:
    """Return how the proposed text stands to a fact, or None if they are about different things."""
    measures = []
    for ours in _wordings(proposed):
        for theirs in _wordings(fact):
            nearness = _measure(ours, theirs)
            if nearness:
                measures.append(nearness)
    return min(measures, key=sort_key, default=None)


def sort_key(nearness: Nearness) -> tuple[bool, bool, float]:
    """Sort contradictions first, then repeats, then the closest."""
    return nearness.relation != "contradicts", nearness.relation != "repeats", -nearness.score


def is_one_rule(card: str, other: str, *, said_alike: bool) -> bool:
    """Return whether two cards that were worded apart state one rule. `said_alike` is for cards with equal quotes."""
    ours = compare_statements.parse(card)
    theirs = compare_statements.parse(other)
    is_opposed = (ours.affirmed - ours.denied) & theirs.denied or (theirs.affirmed - theirs.denied) & ours.denied
    names_a_rival = ours.rivals & theirs.words
    if is_opposed or names_a_rival or compare_statements.numbers(card) != compare_statements.numbers(other):
        return False
    threshold = _MIN_IF_SAID_ALIKE if said_alike else _MIN_FOR_ONE_RULE
    return _cosine(_wording(card), _wording(other)) >= threshold


def _cosine(ours: _Wording, theirs: _Wording, *, has_rival: bool = False) -> float:
    shared = ours.weights.keys() & theirs.weights.keys()
    overlap = sum(min(ours.weights[root], theirs.weights[root]) ** 2 for root in shared)
    if has_rival:
        overlap += 1  # as much as a shared word
    if not overlap:
        return 0
    return min(overlap / (ours.length * theirs.length), 1)


def _measure(ours: _Wording, theirs: _Wording) -> Nearness | None:
    score = _cosine(ours, theirs, has_rival=not ours.rivals.isdisjoint(theirs.weights))
    if not score:
        return None
    relation = _STRICT_RELATIONS.get(compare_statements.compare(ours.text, theirs.text))
    if relation:
        return Nearness(relation, score)
    if score >= _MIN_TO_RESEMBLE:
        return Nearness("resembles", score)
    return None


@lru_cache(4096)
def _wordings(text: str) -> list[_Wording]:
    """Read the whole text, and each of its sentences."""
    sentences = re.split(r"(?<=[.;!]) ", text)
    return [_wording(part) for part in dict.fromkeys([text, *sentences])]


def _wording(text: str) -> _Wording:
    reading = compare_statements.parse(text)
    weights = {}
    for word in reading.words:
        for stem in _stems(word):
            weights[stem[:_ROOT_LETTERS]] = _GENERIC_WEIGHT if stem in english.GENERIC_STEMS else 1
    rivals = frozenset(word[:_ROOT_LETTERS] for word in reading.rivals)
    return _Wording(text, weights, rivals, math.hypot(*weights.values()))


def _stems(word: str) -> list[str]:
    """Split a compound such as `force-push`, which another text may write as two words."""
    parts = word.split("-")
    if len(parts) > 1 and all(part.isalpha() for part in parts):
        return [english.stem(part) for part in parts]
    return [word]
