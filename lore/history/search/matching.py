"""Where a query's terms occur and how much each occurrence weighs, with a bound on the work."""

import sqlite3
from collections.abc import Iterable, Iterator
from itertools import chain

from lore.core.model.conversations import POSITION_BITS
from lore.history.db import postings
from lore.history.db.postings import TAG_BITS, Filter
from lore.history.search.query import Term, rarity

K1 = 1.2
FINALISTS = 100
_USUAL_LENGTH = 300  # characters
_LENGTH_MATTERS = 0.25  # BM25's b for an entry. It is low because repeats of a term are not counted.
_ROLES = {"summary": 0.8, "command": 0.9, "edit": 0.8, "read": 0.6, "tool": 0.7, "output": 0.6, "error": 0.9}
_BESIDE, _BEYOND, _REACH = 0.5, 0.25, range(-2, 3)
_LOOSER = 0.5
_PAIR = 0.25
_WEIGHED = 2000  # postings. Past these, a commoner term counts only in and around the best entries so far.
_FETCHED = 20_000  # Past these it is dropped, as long as three rarer ones are left.


class Matches:
    """Where one term occurs."""

    def __init__(self, db: sqlite3.Connection, term: Term, entries: int) -> None:
        self.term = term
        counts = {match: postings.count(db, match) for match in (term.looser, term.match) if match}
        self.count = max(counts.values())
        self.share = _PAIR if term.is_pair else 1
        self.weight = rarity(counts[term.match] or self.count, entries) * self.share
        looser = _LOOSER * rarity(self.count, entries) / self.weight
        self._spellings = {match: 1.0 if match == term.match else looser for match, count in counts.items() if count}
        self._found: list[tuple[float, list[int]]] = []
        self.strength: dict[int, float] = {}  # by entry
        self.is_whole = False  # whether that has every entry with the term

    def fetch(self, db: sqlite3.Connection, where: Filter) -> int:
        self._found = [(share, postings.find(db, match, where)) for match, share in self._spellings.items()]
        return sum(len(found) for _, found in self._found)

    def postings(self) -> Iterator[int]:
        """An entry has the same posting under every term."""
        return chain.from_iterable(found for _, found in self._found)

    def weigh(self, among: set[int] | None = None) -> None:
        self.is_whole = among is None
        for share, found in self._found:
            wanted = found if among is None else [posting for posting in found if posting >> TAG_BITS in among]
            self.strength |= {posting >> TAG_BITS: share * _STRENGTHS[posting & 0xFF] for posting in wanted}

    def around(self, entry: int) -> float:
        at = self.strength.get
        beside, beyond = max(at(entry - 1, 0), at(entry + 1, 0)), max(at(entry - 2, 0), at(entry + 2, 0))
        return self.weight * max(at(entry, 0), _BESIDE * beside, _BEYOND * beyond)


def _strength(tag: int) -> float:
    norm = 1 - _LENGTH_MATTERS + _LENGTH_MATTERS * postings.length_of(tag) / _USUAL_LENGTH
    return _ROLES.get(postings.role_of(tag), 1) * (K1 + 1) / (1 + K1 * norm)


_STRENGTHS = [_strength(tag) for tag in range(1 << TAG_BITS)]


def gather(db: sqlite3.Connection, terms: list[Term], where: Filter, entries: int, within: int) -> list[Matches]:
    """Rarest first, so that common words cost little. Of all `entries`, `within` are in the filter's threads."""
    every: list[Matches] = []
    common, left, fetched, present = [], _WEIGHED, 0, 0
    for each in sorted((Matches(db, term, entries) for term in terms), key=lambda each: each.count):
        if fetched + each.count * within / entries > _FETCHED and present >= 3 and not each.term.required:
            continue
        every.append(each)
        fetched += (size := each.fetch(db, where))
        present += bool(size) and not each.term.is_pair
        if size <= max(left, FINALISTS):
            each.weigh()
            left -= size
        else:
            common.append(each)
    if common:
        # Words that are common apart can be rare together.
        starts: list[Iterable[int]] = [set(common[0].postings()).intersection(*map(Matches.postings, common[1:3]))]
        starts += [common[0].postings()] if left == _WEIGHED else []
        starts += [each.postings() for each in common if each.term.required]
        near = {entry + step for entry in finalists(every).union(*map(_sample, starts)) for step in _REACH}
        for each in common:
            each.weigh(near)
    return every


def _sample(found: Iterable[int]) -> list[int]:
    """Of the entries of these postings: the latest, and the last of every thread."""
    ordered = [posting >> TAG_BITS for posting in sorted(set(found))]
    return [*ordered[-FINALISTS:], *{entry >> POSITION_BITS: entry for entry in ordered}.values()]


def finalists(every: list[Matches], threads: int = FINALISTS) -> set[int]:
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
    return {*order[-FINALISTS:], *(order[place] for place in leaders[-threads:])}
