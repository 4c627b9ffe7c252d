"""Which conversations answer a query (docs/search.md, "Ranking").

A conversation scores for its best passage, which is an entry with what its neighbours add, and for how much of it is
about the query as a whole. Both are BM25, on whether an entry has a term.
"""

import math
import sqlite3
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from lore.model.sources import POSITION_BITS, Thread
from lore.recall.dates import Period
from lore.recall.query import Term
from lore.store.index import postings
from lore.store.index.postings import TAG_BITS, Filter

_K1, _B = 1.2, 0.75
_USUAL_LENGTH = 300  # characters
_LENGTH_MATTERS = 0.25  # BM25's b for an entry. It is low because repeats of a term are not counted.
_ROLES = {"summary": 0.8, "command": 0.9, "edit": 0.8, "read": 0.6, "tool": 0.7, "output": 0.6, "error": 0.9}
_BESIDE, _BEYOND, _REACH = 0.5, 0.25, range(-2, 3)
_LOOSER = 0.5
_PAIR = 0.25
_WHOLE = 0.5
_DATE = 1.0
_WEIGHED = 2000  # postings. Past these, a commoner term counts only in and around the best entries so far.
_FETCHED = 20_000  # Past these it is dropped, as long as three rarer ones are left.
_FINALISTS = 100


class Ranked(NamedTuple):
    conversation: tuple[str, str]
    entry: int
    score: float
    terms: dict[str, float]  # what each adds to the passage
    whole: float
    date: float
    coverage: float  # the share of the query, by weight, that the passage has


class Evidence:
    """Where one term occurs."""

    def __init__(self, db: sqlite3.Connection, term: Term, entries: int) -> None:
        self.term = term
        counts = {match: postings.count(db, match) for match in (term.looser, term.match) if match}
        self.count = max(counts.values())
        self.weight = _rarity(counts[term.match] or self.count, entries) * (_PAIR if term.is_pair else 1)
        looser = _LOOSER * _rarity(self.count, entries) / self.weight
        self._shares = {match: 1.0 if match == term.match else looser for match, count in counts.items() if count}
        self._found: list[tuple[float, list[int]]] = []
        self.strength: dict[int, float] = {}  # by entry
        self.is_whole = False  # whether that has every entry with the term

    def fetch(self, db: sqlite3.Connection, where: Filter) -> int:
        self._found = [(share, postings.find(db, match, where)) for match, share in self._shares.items()]
        return sum(len(found) for _, found in self._found)

    def entries(self) -> set[int]:
        return {posting >> TAG_BITS for _, found in self._found for posting in found}

    def weigh(self, among: set[int] | None = None) -> None:
        self.is_whole = among is None
        for share, found in self._found:
            wanted = found if among is None else [posting for posting in found if posting >> TAG_BITS in among]
            self.strength |= {posting >> TAG_BITS: share * _STRENGTHS[posting & 0xFF] for posting in wanted}

    def around(self, entry: int) -> float:
        at = self.strength.get
        beside, beyond = max(at(entry - 1, 0), at(entry + 1, 0)), max(at(entry - 2, 0), at(entry + 2, 0))
        return self.weight * max(at(entry, 0), _BESIDE * beside, _BEYOND * beyond)


def _rarity(count: int, total: int) -> float:
    return math.log(1 + (max(total - count, 0) + 0.5) / (count + 0.5))


def _strength(tag: int) -> float:
    norm = 1 - _LENGTH_MATTERS + _LENGTH_MATTERS * postings.length_of(tag) / _USUAL_LENGTH
    return _ROLES.get(postings.role_of(tag), 1) * (_K1 + 1) / (1 + _K1 * norm)


_STRENGTHS = [_strength(tag) for tag in range(1 << TAG_BITS)]


def gather(db: sqlite3.Connection, terms: list[Term], where: Filter, entries: int, within: int) -> list[Evidence]:
    """Rarest first, so that common words cost little. Of all `entries`, `within` are in the filter's threads."""
    every: list[Evidence] = []
    common, left, fetched, present = [], _WEIGHED, 0, 0
    for each in sorted((Evidence(db, term, entries) for term in terms), key=lambda each: each.count):
        if fetched + each.count * within / entries > _FETCHED and present >= 3 and not each.term.required:
            continue
        every.append(each)
        fetched += (size := each.fetch(db, where))
        present += bool(size) and not each.term.is_pair
        if size <= max(left, _FINALISTS):
            each.weigh()
            left -= size
        else:
            common.append(each)
    if common:
        # Words that are common apart can be rare together.
        found = [each.entries() for each in common[:3]]
        starts = [set.intersection(*found)] + ([found[0]] if left == _WEIGHED else [])
        starts += [each.entries() for each in common if each.term.required]
        near = {entry + step for entry in _finalists(every).union(*map(_sample, starts)) for step in _REACH}
        for each in common:
            each.weigh(near)
    return every


def _sample(entries: set[int]) -> list[int]:
    """The latest, and the last of every thread."""
    ordered = sorted(entries)
    return [*ordered[-_FINALISTS:], *{entry >> POSITION_BITS: entry for entry in ordered}.values()]


def _finalists(every: list[Evidence], threads: int = _FINALISTS) -> set[int]:
    """The best entries by their own words, and the best one in each of so many threads."""
    alone: dict[int, float] = {}
    for each in every:
        weight, before = each.weight, alone.get
        alone |= {entry: before(entry, 0) + weight * strength for entry, strength in each.strength.items()}
    order = sorted(sorted(alone), key=alone.__getitem__)
    required = [each.strength for each in every if each.term.required]
    for phrase in required:
        having = {entry >> POSITION_BITS for entry in phrase}
        order = [entry for entry in order if entry >> POSITION_BITS in having and any(entry in one for one in required)]
    leaders = sorted({entry >> POSITION_BITS: place for place, entry in enumerate(order)}.values())
    return {*order[-_FINALISTS:], *(order[place] for place in leaders[-threads:])}


def rank(every: list[Evidence], threads: Mapping[int, Thread], period: Period | None, wanted: int) -> list[Ranked]:
    """One for each conversation, the best first; of equals, the later. A date can lift any of them."""
    found = [each for each in every if each.strength]
    best: dict[tuple[str, str], tuple[float, int, list[float]]] = {}
    for entry in _finalists(every, len(threads) if period else _FINALISTS + wanted):
        scores = [each.around(entry) for each in found]
        conversation, scored = threads[entry >> POSITION_BITS].conversation, (sum(scores), entry, scores)
        best[conversation] = max(scored, best.get(conversation, scored))
    wholes, top = _wholes(found, threads), max((each[0] for each in best.values()), default=0)
    possible = sum(each.weight for each in every if not each.term.is_pair)
    ranked = []
    for conversation, (passage, entry, scores) in best.items():
        present = [(each, score) for each, score in zip(found, scores, strict=True) if score]
        terms = {each.term.label: score for each, score in present}
        covered = sum([each.weight for each, _ in present if not each.term.is_pair]) / possible
        whole = _WHOLE * wholes[conversation]
        date = _DATE * top * period.nearness(threads[entry >> POSITION_BITS]) if period else 0.0
        ranked.append(Ranked(conversation, entry, passage + whole + date, terms, whole, date, covered))
    return sorted(ranked, key=lambda each: (each.score, threads[each.entry >> POSITION_BITS].last_at), reverse=True)


def _wholes(found: list[Evidence], threads: Mapping[int, Thread]) -> Mapping[tuple[str, str], float]:
    conversations = {number: thread.conversation for number, thread in threads.items()}
    sizes: defaultdict[tuple[str, str], int] = defaultdict(int)
    for number, thread in threads.items():
        sizes[conversations[number]] += thread.size
    usual = sum(sizes.values()) / max(len(sizes), 1)
    scores: defaultdict[tuple[str, str], float] = defaultdict(float)
    for each in (each for each in found if each.is_whole):
        counts: defaultdict[tuple[str, str], float] = defaultdict(float)
        for entry, strength in each.strength.items():
            counts[conversations[entry >> POSITION_BITS]] += strength
        weight = _rarity(len(counts), len(sizes)) * (_PAIR if each.term.is_pair else 1)
        for conversation, count in counts.items():
            norm = 1 - _B + _B * sizes[conversation] / usual
            scores[conversation] += weight * count * (_K1 + 1) / (count + _K1 * norm)
    return scores
