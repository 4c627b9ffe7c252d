"""Which conversations answer a query (docs/search.md, "Ranking").

A conversation scores for its best passage, which is an entry with what its neighbours add, and for how much of it is
about the query as a whole. Both are BM25, on whether an entry has a term.
"""

import heapq
import math
import sqlite3
from collections import Counter, defaultdict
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
_NEIGHBOURS = ((-1, 0.5), (1, 0.5), (-2, 0.25), (2, 0.25))
_LOOSER = 0.5
_PAIR = 0.25
_WHOLE = 0.5
_DATE = 1.0
_ALIKE, _NEAR_THE_BEST = 0.7, 0.1
# Past this many postings, a commoner term is only looked for in and around the best entries so far.
_POSTINGS = 4000
_FINALISTS = 400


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
        self._counts = {match: postings.count(db, match) for match in (term.match, term.looser) if match}
        self.count = max(self._counts.values())
        self.weight = _rarity(self._counts[term.match] or self.count, entries) * (_PAIR if term.is_pair else 1)
        self._shares = {term.match: 1.0}
        if term.looser:
            self._shares[term.looser] = _LOOSER * _rarity(self.count, entries) / self.weight
        self.strength: dict[int, float] = {}  # by entry
        self.is_whole = True  # it was looked for everywhere

    def gather(self, db: sqlite3.Connection, where: Filter, limit: int = -1, among: set[int] | None = None) -> int:
        """Returns how many postings that took."""
        taken = 0
        for match, share in reversed(self._shares.items()):
            found = postings.find(db, match, where, limit=limit, among=among) if self._counts[match] else []
            if len(found) == limit:
                self.is_whole = False
                found += postings.last_of_each_thread(db, match, where)
            self.strength |= {posting >> TAG_BITS: share * _STRENGTHS[posting & 0xFF] for posting in found}
            taken += len(found)
        self.is_whole &= among is None
        return taken

    def around(self, entry: int) -> float:
        here = self.strength.get
        return self.weight * max(here(entry, 0), *(share * here(entry + step, 0) for step, share in _NEIGHBOURS))


def _rarity(count: int, total: int) -> float:
    return math.log(1 + (max(total - count, 0) + 0.5) / (count + 0.5))


def _strength(tag: int) -> float:
    norm = 1 - _LENGTH_MATTERS + _LENGTH_MATTERS * postings.length_of(tag) / _USUAL_LENGTH
    return _ROLES.get(postings.role_of(tag), 1) * (_K1 + 1) / (1 + _K1 * norm)


_STRENGTHS = [_strength(tag) for tag in range(1 << TAG_BITS)]


def gather(db: sqlite3.Connection, terms: list[Term], where: Filter, entries: int) -> list[Evidence]:
    """Rarest first, so that the work is bounded whatever the size of the history."""
    every = sorted(
        (Evidence(db, term, entries) for term in terms), key=lambda each: (not each.term.required, each.count)
    )
    left, later = _POSTINGS, []
    for each in every:
        if left > 0 and each.count:
            left -= each.gather(db, where, limit=_POSTINGS)
        if each.count and (not each.strength or not each.is_whole) and left <= 0:
            later.append(each)
    if later:
        best = [*_finalists(every), *_with_several(db, where, later)]
        near = {entry + step for entry in best for step in range(-2, 3)}
        for each in later:
            each.gather(db, where, among=near)
    return every


def _with_several(db: sqlite3.Connection, where: Filter, common: list[Evidence]) -> list[int]:
    """Words that are common apart can be rare together, in an entry too old to have been gathered for any."""
    matches = [f"({each.term.match})" for each in common if not each.term.is_pair][:3]
    found = postings.find(db, " AND ".join(matches), where, limit=_FINALISTS) if len(matches) > 1 else []
    return [posting >> TAG_BITS for posting in found]


def _finalists(every: list[Evidence]) -> list[int]:
    """The best entries by their own words, and the best of each thread."""
    alone: defaultdict[int, float] = defaultdict(float)
    for each in every:
        weight = each.weight
        for entry, strength in each.strength.items():
            alone[entry] += weight * strength
    for each in (each for each in every if each.term.required):
        having = {entry >> POSITION_BITS for entry in each.strength}
        alone = defaultdict(float, {entry: score for entry, score in alone.items() if entry >> POSITION_BITS in having})
    order = sorted(alone, key=alone.__getitem__)
    leaders = {entry >> POSITION_BITS: entry for entry in order}
    return list({*order[-_FINALISTS:], *heapq.nlargest(_FINALISTS, leaders.values(), key=alone.__getitem__)})


def rank(every: list[Evidence], threads: Mapping[int, Thread], period: Period | None) -> list[Ranked]:
    """One for each conversation, the best first. Of equals, the later."""
    found = [each for each in every if each.strength]
    best: dict[tuple[str, str], tuple[float, int]] = {}
    for entry in _finalists(every):
        scored = sum(each.around(entry) for each in found), entry
        conversation = threads[entry >> POSITION_BITS].conversation
        best[conversation] = max(scored, best.get(conversation, scored))
    wholes, top = _wholes(found, threads), max(best.values(), default=(0, 0))[0]
    possible = sum(each.weight for each in every if not each.term.is_pair)
    ranked = []
    for conversation, (passage, entry) in best.items():
        terms = {each.term.label: score for each in found if (score := each.around(entry))}
        covered = sum(each.weight for each in found if each.term.label in terms and not each.term.is_pair)
        whole = _WHOLE * wholes[conversation]
        date = _DATE * top * period.nearness(threads[entry >> POSITION_BITS]) if period else 0.0
        ranked.append(Ranked(conversation, entry, passage + whole + date, terms, whole, date, covered / possible))
    return sorted(ranked, key=lambda each: (each.score, threads[each.entry >> POSITION_BITS].last_at), reverse=True)


def alike(every: list[Evidence]) -> dict[int, float]:
    """The entries that have most of a query by themselves, with their share of it: the best, then the latest first."""
    terms = [each for each in every if not each.term.is_pair]
    possible = sum(each.weight for each in terms)
    shares: defaultdict[int, float] = defaultdict(float)
    for each in terms:
        for entry in each.strength:
            shares[entry] += each.weight / possible
    enough = max(_ALIKE, max(shares.values(), default=0) - _NEAR_THE_BEST)
    return {entry: shares[entry] for entry in sorted(shares, key=lambda e: (-shares[e], -e)) if shares[entry] >= enough}


def _wholes(found: list[Evidence], threads: Mapping[int, Thread]) -> Mapping[tuple[str, str], float]:
    sizes: Counter[tuple[str, str]] = Counter()
    for thread in threads.values():
        sizes[thread.conversation] += thread.size
    usual = sizes.total() / max(len(sizes), 1)
    scores: defaultdict[tuple[str, str], float] = defaultdict(float)
    for each in (each for each in found if each.is_whole):
        counts: defaultdict[tuple[str, str], float] = defaultdict(float)
        for entry, strength in each.strength.items():
            counts[threads[entry >> POSITION_BITS].conversation] += strength
        weight = _rarity(len(counts), len(sizes)) * (_PAIR if each.term.is_pair else 1)
        for conversation, count in counts.items():
            norm = 1 - _B + _B * sizes[conversation] / usual
            scores[conversation] += weight * count * (_K1 + 1) / (count + _K1 * norm)
    return scores
