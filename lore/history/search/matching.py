"""Where a query's terms occur and how much each occurrence weighs, with a bound on the work."""

import sqlite3
from collections.abc import Iterable, Iterator
from itertools import chain

from lore.core.model.conversations import POSITION_BITS
from lore.history.db import postings
from lore.history.db.postings import TAG_BITS, THREAD_SHIFT, PostingFilter
from lore.history.search.query_terms import Term, rarity

BM25_K1 = 1.2
FINALISTS = 100  # the best entries by their own words, which are then scored with their neighbours
_USUAL_LENGTH = 300  # characters
_ENTRY_B = 0.25  # BM25's b, or how much length matters. It is low because repeats of a term are not counted.
_ROLE_WEIGHTS = {
    "summary": 0.8,
    "command": 0.9,
    "edit": 0.8,
    "read": 0.6,
    "tool": 0.7,
    "output": 0.6,
    "error": 0.9,
}
_ONE_AWAY = 0.5  # what a term counts for from the next entry
_TWO_AWAY = 0.25  # and from the one after
_NEIGHBOURS = 2  # on each side
_LOOSE_MATCH_SHARE = 0.5
_PAIR_SHARE = 0.25
_MAX_WEIGHED = 2000  # postings. Past these, a commoner term counts only in and around the best entries so far.
_MAX_FETCHED = 20_000  # Past these it is dropped, as long as `_MIN_TERMS` rarer ones are left.
_MIN_TERMS = 3


class TermMatches:
    """Where one term occurs. It is counted first, then fetched, then weighed, since each step costs more."""

    def __init__(self, db: sqlite3.Connection, term: Term, wanted: PostingFilter, total_entries: int) -> None:
        self.term = term
        self._found: dict[str, list[int]] = {}  # the postings of each match that has been read
        if term.is_pair:  # it is slow to look for and seldom there, so it is read at once
            count, self._found[term.match] = postings.count_and_find(db, term.match, wanted)
            counts = {term.match: count}
        else:
            counts = {match: postings.count(db, match) for match in (term.loose_match, term.match) if match}
        self._counts = counts
        self.count = max(counts.values())
        self.share = _PAIR_SHARE if term.is_pair else term.share
        self.weight = rarity(counts[term.match] or self.count, total_entries) * self.share
        loose_factor = _LOOSE_MATCH_SHARE * term.share * rarity(self.count, total_entries) / self.weight
        factors = {term.loose_match: loose_factor, term.match: 1.0}
        # The exact match comes last, so that it overrides the loose one in an entry that has both.
        self._factors = {match: factors[match] for match, count in counts.items() if count}
        self._fetched: list[tuple[float, list[int]]] = []  # for each match, its factor and its postings
        self.strength: dict[int, float] = {}  # by the id of an entry
        self.is_fully_weighed = False  # whether that has every entry with the term

    def fetch(self, db: sqlite3.Connection, wanted: PostingFilter) -> int:
        """Read the term's postings from the word index, and return how many there are."""
        for match in self._factors.keys() - self._found.keys():
            self._found[match] = postings.find(db, match, wanted, self._counts[match])
        self._fetched = [(factor, self._found[match]) for match, factor in self._factors.items()]
        return sum(len(fetched) for _, fetched in self._fetched)

    def postings(self) -> Iterator[int]:
        """Yield the postings that were fetched. An entry has the same posting under every term."""
        return chain.from_iterable(fetched for _, fetched in self._fetched)

    def weigh(self, around: set[int] | None = None) -> None:
        """Work out the term's strength in each entry that has it, or only in these and their neighbours."""
        self.is_fully_weighed = around is None
        for factor, fetched in self._fetched:
            if around is not None:
                fetched = postings.near_entries(fetched, around, _NEIGHBOURS)
            self.strength |= {posting >> TAG_BITS: factor * _STRENGTH_BY_TAG[posting & 0xFF] for posting in fetched}

    def score_around(self, entry_id: int) -> float:
        """Return what the term adds to an entry's score, from the entry itself or from a neighbour."""
        strength = self.strength.get
        one_away = max(strength(entry_id - 1, 0), strength(entry_id + 1, 0))
        two_away = max(strength(entry_id - 2, 0), strength(entry_id + 2, 0))
        return self.weight * max(strength(entry_id, 0), _ONE_AWAY * one_away, _TWO_AWAY * two_away)


def _strength(tag: int) -> float:
    """Return BM25's factor for one occurrence in an entry of this role and length."""
    length_norm = 1 - _ENTRY_B + _ENTRY_B * postings.length_of(tag) / _USUAL_LENGTH
    return _ROLE_WEIGHTS.get(postings.role_of(tag), 1) * (BM25_K1 + 1) / (1 + BM25_K1 * length_norm)


_STRENGTH_BY_TAG = [_strength(tag) for tag in range(1 << TAG_BITS)]


def match_terms(
    db: sqlite3.Connection, terms: list[Term], wanted: PostingFilter, total_entries: int, searched_entries: int
) -> list[TermMatches]:
    """Find and weigh the terms, the rarest first, so that common words cost little.

    `searched_entries` is how many of all the index's entries are in the filter's threads.
    """
    rarest_first = [TermMatches(db, term, wanted, total_entries) for term in terms]
    rarest_first.sort(key=lambda matches: matches.count)
    kept: list[TermMatches] = []
    common: list[TermMatches] = []  # kept, but with too many postings to weigh them all
    left_to_weigh = _MAX_WEIGHED
    fetched = 0
    terms_present = 0
    for matches in rarest_first:
        expected = matches.count * searched_entries / total_entries
        can_be_dropped = terms_present >= _MIN_TERMS and not matches.term.required
        if can_be_dropped and fetched + expected > _MAX_FETCHED:
            continue
        kept.append(matches)
        size = matches.fetch(db, wanted)
        fetched += size
        if size and not matches.term.is_pair:
            terms_present += 1
        if size <= max(left_to_weigh, FINALISTS):
            matches.weigh()
            left_to_weigh -= size
        else:
            common.append(matches)
    if common:
        _weigh_common(common, finalists(kept), has_rare_matches=left_to_weigh < _MAX_WEIGHED)
    return kept


def _weigh_common(common: list[TermMatches], best_so_far: set[int], *, has_rare_matches: bool) -> None:
    """Weigh the common terms in and around the best entries so far, and a sample of other likely ones."""
    rarest = common[0]
    # Words that are common apart can be rare together.
    together = set(rarest.postings()).intersection(*map(TermMatches.postings, common[1:3]))
    centres = best_so_far.union(_sample(together))
    if not has_rare_matches:
        centres.update(_sample(rarest.postings()))
    for matches in common:
        if matches.term.required:
            centres.update(_sample(matches.postings()))
    for matches in common:
        matches.weigh(centres)


def _sample(term_postings: Iterable[int]) -> list[int]:
    """Return some of the entries of these postings: the latest, and the last of every thread."""
    ascending = sorted(term_postings)  # quick for a term's own, which are nearly in order
    latest = sorted(set(ascending[-2 * FINALISTS :]))[-FINALISTS:]  # each may be there twice, as a loose match too
    last_by_thread = {posting >> THREAD_SHIFT: posting for posting in ascending}
    return [posting >> TAG_BITS for posting in (*latest, *last_by_thread.values())]


def finalists(all_matches: list[TermMatches], thread_count: int = FINALISTS) -> set[int]:
    """Return the ids of the best entries by their own words, and of the best one in each of so many threads."""
    scores: dict[int, float] = {}
    for matches in all_matches:
        weight = matches.weight
        so_far = scores.get
        for entry_id, strength in matches.strength.items():
            scores[entry_id] = so_far(entry_id, 0) + weight * strength
    best_last = sorted(sorted(scores), key=scores.__getitem__)
    phrases = [matches.strength for matches in all_matches if matches.term.required]
    if phrases:
        best_last = _having_phrases(best_last, phrases)
    best_place_by_thread = {entry_id >> POSITION_BITS: place for place, entry_id in enumerate(best_last)}
    leading_places = sorted(best_place_by_thread.values())[-thread_count:]
    return {*best_last[-FINALISTS:], *(best_last[place] for place in leading_places)}


def _having_phrases(entry_ids: list[int], phrases: list[dict[int, float]]) -> list[int]:
    """Keep the entries that have one of the required phrases, in a thread that has them all."""
    with_any = set().union(*phrases)
    entry_ids = [entry_id for entry_id in entry_ids if entry_id in with_any]
    for phrase in phrases:
        thread_ids = {entry_id >> POSITION_BITS for entry_id in phrase}
        entry_ids = [entry_id for entry_id in entry_ids if entry_id >> POSITION_BITS in thread_ids]
    return entry_ids
