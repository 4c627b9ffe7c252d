"""Where a query's terms occur and how much each occurrence weighs, with a bound on the work."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import NamedTuple

from lore.core.model.conversations import POSITION_BITS
from lore.history.db import common_words, postings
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
_NEIGHBOURS = 2  # on each side
_SHARES_BY_OFFSET = ((0, 1.0), (-1, 0.5), (1, 0.5), (-2, 0.25), (2, 0.25))  # what a term counts for from so far away
_LOOSE_MATCH_SHARE = 0.5
_PAIR_SHARE = 0.25
_MAX_WEIGHED = 2000  # postings. Past these, a commoner term counts only in and around the best entries so far.
_MAX_FETCHED = 20_000  # Past these it is dropped, as long as `_MIN_TERMS` rarer ones are left.
_MIN_TERMS = 3
_LOOKED_UP_FROM = 5000  # postings of one term, which take longer to fetch than to look up where they matter
_LEADERS = 20  # the best entries, of as many threads, around which a term that was not fetched is looked up


class Searched(NamedTuple):
    """What a query's terms are looked for in."""

    db: sqlite3.Connection
    wanted: PostingFilter
    total_entries: int  # in the index
    entries: int  # in the filter's threads


class TermMatches:
    """Where one term occurs. It is counted first, then fetched, then weighed, since each step costs more.

    A term that is too common to fetch is looked up in some entries instead.
    """

    def __init__(self, searched: Searched, term: Term, known_counts: Mapping[str, int]) -> None:
        self.term = term
        self._db = searched.db
        self._wanted = searched.wanted
        self._found: dict[str, list[int]] = {}  # the postings of each match that has been read
        if term.is_pair:  # it is slow to look for and seldom there, so it is read at once
            count, self._found[term.match] = postings.count_and_find(self._db, term.match, self._wanted)
            counts = {term.match: count}
        else:
            counts = {match: known_counts[match] for match in (term.loose_match, term.match) if match}
        self._counts = counts
        self.count = max(counts.values())
        self.share = _PAIR_SHARE if term.is_pair else term.share
        self.weight = rarity(counts[term.match] or self.count, searched.total_entries) * self.share
        loose_factor = _LOOSE_MATCH_SHARE * term.share * rarity(self.count, searched.total_entries) / self.weight
        factors = {term.loose_match: loose_factor, term.match: 1.0}
        # The exact match comes last, so that it overrides the loose one in an entry that has both.
        self._factors = {match: factors[match] for match, count in counts.items() if count}
        self.is_fetched = False
        self.size = 0  # how many postings were fetched
        self.strength: dict[int, float] = {}  # by the id of an entry
        self.is_fully_weighed = False  # whether that has every entry with the term

    @property
    def expression(self) -> str:
        """The FTS5 expression for the term, exact or loose."""
        return " OR ".join(f"({match})" for match in self._factors)

    @property
    def can_be_looked_up(self) -> bool:
        """Whether it is quicker to look for the term in some entries than to fetch it."""
        is_plain = not (self.term.is_pair or self.term.required or self.term.loose_match)
        return is_plain and postings.can_seek(self.term.match)

    def fetch(self) -> None:
        """Read the term's postings from the word index."""
        for match in self._factors.keys() - self._found.keys():
            self._found[match] = postings.find(self._db, match, self._wanted, self._counts[match])
        self.is_fetched = True
        self.size = sum(map(len, self._found.values()))

    def postings(self) -> Iterator[int]:
        """Yield the postings that were fetched. An entry has the same posting under every term."""
        return chain.from_iterable(self._found.values())

    def weigh(self, around: set[int] | None = None) -> None:
        """Work out the term's strength in each entry that has it, or only in these and their neighbours."""
        self.is_fully_weighed = around is None
        for match, factor in self._factors.items():
            fetched = self._found[match]
            if around is not None:
                fetched = postings.near_entries(fetched, around, _NEIGHBOURS)
            self.add_strength(fetched, factor)

    def weigh_beside(self, rare: "list[TermMatches]") -> None:
        """Look up the term in the entries that have one of these others."""
        words = " OR ".join(matches.expression for matches in rare if not matches.term.is_pair)
        if words:
            expression = f"({self.term.match}) AND ({words})"
            self.add_strength(postings.find(self._db, expression, self._wanted, self.count))
        for matches in rare:
            if self.term.label in matches.term.pair_of:
                self.add_strength(matches.postings())

    def weigh_around(self, entry_ids: list[int]) -> None:
        """Look up the term in a few entries and their neighbours."""
        self.add_strength(postings.find_near(self._db, self.term.match, self._wanted, entry_ids, _NEIGHBOURS))

    def add_strength(self, found: Iterable[int], factor: float = 1.0) -> None:
        """Record that the entries of these postings have the term."""
        self.strength |= {posting >> TAG_BITS: factor * _STRENGTH_BY_TAG[posting & 0xFF] for posting in found}

    def score_around(self, entry_id: int) -> float:
        """Return what the term adds to an entry's score, from the entry itself or from a neighbour."""
        strength = self.strength
        best = 0.0
        for offset, share in _SHARES_BY_OFFSET:
            if entry_id + offset in strength:
                best = max(best, share * strength[entry_id + offset])
        return self.weight * best


def _strength(tag: int) -> float:
    """Return BM25's factor for one occurrence in an entry of this role and length."""
    length_norm = 1 - _ENTRY_B + _ENTRY_B * postings.length_of(tag) / _USUAL_LENGTH
    return _ROLE_WEIGHTS.get(postings.role_of(tag), 1) * (BM25_K1 + 1) / (1 + BM25_K1 * length_norm)


_STRENGTH_BY_TAG = [_strength(tag) for tag in range(1 << TAG_BITS)]


def match_terms(searched: Searched, terms: list[Term], thread_count: int) -> list[TermMatches]:
    """Find and weigh the terms, the rarest first, so that common words cost little.

    `thread_count` is how many threads will be ranked.
    """
    words = [term for term in terms if not term.is_pair]
    expressions = {match for term in words for match in (term.loose_match, term.match) if match}
    counts = common_words.count_postings(searched.db, expressions)
    rarest_first = [TermMatches(searched, term, counts) for term in terms]
    rarest_first.sort(key=lambda matches: matches.count)
    kept = _fetch_rarest(searched, rarest_first, may_look_up=True)
    if not _weigh(searched, kept, thread_count):
        kept = _fetch_rarest(searched, rarest_first, may_look_up=False)
        _weigh(searched, kept, thread_count)
    return kept


def _weigh(searched: Searched, kept: list[TermMatches], thread_count: int) -> bool:
    """Weigh the terms where they matter. Return False if that needs the ones that were not fetched."""
    fetched = [matches for matches in kept if matches.is_fetched]
    unfetched = [matches for matches in kept if not matches.is_fetched]
    rare = _weigh_rare(fetched)
    common = [matches for matches in kept if not matches.is_fully_weighed]
    if not common:
        return True
    together = _best_together(searched, common[:_MIN_TERMS], thread_count)
    # Only this shows that they are common among what is searched too, and gives enough hits.
    if unfetched and len({entry_id >> POSITION_BITS for entry_id in together}) < FINALISTS:
        return False
    for matches in unfetched:
        matches.weigh_beside(rare)
    fetched_common = [matches for matches in common if matches.is_fetched]
    if fetched_common:
        centres = finalists(kept) | together
        for matches in fetched_common:
            is_only_source = matches is common[0] and (not rare or len(common) == 1)
            if is_only_source or matches.term.required:
                centres.update(_sample(matches.postings()))
        for matches in fetched_common:
            matches.weigh(centres)
    if unfetched:
        leaders = _best_of_threads(_by_own_words(kept), _LEADERS)
        for matches in unfetched:
            matches.weigh_around(leaders)
    return True


def _fetch_rarest(searched: Searched, rarest_first: list[TermMatches], *, may_look_up: bool) -> list[TermMatches]:
    """Return the terms that count. All are fetched, except that with `may_look_up` the commonest may not be."""
    kept = []
    fetched = 0
    terms_present = 0
    for matches in rarest_first:
        expected = matches.count * searched.entries / searched.total_entries
        can_be_dropped = terms_present >= _MIN_TERMS and not matches.term.required
        if can_be_dropped and fetched + expected > _MAX_FETCHED:
            continue
        kept.append(matches)
        if may_look_up and expected > _LOOKED_UP_FROM and matches.can_be_looked_up:
            fetched += round(expected)
            terms_present += 1
            continue
        matches.fetch()
        fetched += matches.size
        if matches.size and not matches.term.is_pair:
            terms_present += 1
    return kept


def _weigh_rare(rarest_first: list[TermMatches]) -> list[TermMatches]:
    """Weigh the rarest terms in every entry that has them, and return those of them that are anywhere."""
    left_to_weigh = _MAX_WEIGHED
    for matches in rarest_first:
        if matches.size <= max(left_to_weigh, FINALISTS):
            matches.weigh()
            left_to_weigh -= matches.size
    return [matches for matches in rarest_first if matches.strength]


def _best_together(searched: Searched, common: list[TermMatches], thread_count: int) -> set[int]:
    """Return the best entries that have all these terms. Words that are common apart can be rare together."""
    if len(common) == 1:
        return set()
    together: Iterable[int]
    if all(matches.is_fetched for matches in common):
        together = set(common[0].postings()).intersection(*map(TermMatches.postings, common[1:]))
    else:
        expression = " AND ".join(f"({matches.expression})" for matches in common)
        together = postings.find(searched.db, expression, searched.wanted, common[-1].count)
    best_last = sorted(sorted(together), key=lambda posting: _STRENGTH_BY_TAG[posting & 0xFF])
    best = _leading([posting >> TAG_BITS for posting in best_last], thread_count)
    for matches in common:
        if not matches.is_fetched:
            matches.add_strength(posting for posting in best_last if posting >> TAG_BITS in best)
    return best


def _sample(term_postings: Iterable[int]) -> list[int]:
    """Return some of the entries of these postings: the latest, and the last of every thread."""
    ascending = sorted(term_postings)  # quick for a term's own, which are nearly in order
    latest = sorted(set(ascending[-2 * FINALISTS :]))[-FINALISTS:]  # each may be there twice, as a loose match too
    last_by_thread = {posting >> THREAD_SHIFT: posting for posting in ascending}
    return [posting >> TAG_BITS for posting in (*latest, *last_by_thread.values())]


def finalists(all_matches: list[TermMatches], thread_count: int = FINALISTS) -> set[int]:
    """Return the ids of the best entries by their own words, and of the best one in each of so many threads."""
    return _leading(_by_own_words(all_matches), thread_count)


def _by_own_words(all_matches: list[TermMatches]) -> list[int]:
    """Return the ids of the entries that were weighed, the best last."""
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
    return best_last


def _leading(best_last: list[int], thread_count: int) -> set[int]:
    """Return the best of these entries, and the best one in each of so many threads."""
    return {*best_last[-FINALISTS:], *_best_of_threads(best_last, thread_count)}


def _best_of_threads(best_last: list[int], thread_count: int) -> list[int]:
    best_place_by_thread = {entry_id >> POSITION_BITS: place for place, entry_id in enumerate(best_last)}
    leading_places = sorted(best_place_by_thread.values())[-thread_count:]
    return [best_last[place] for place in leading_places]


def _having_phrases(entry_ids: list[int], phrases: list[dict[int, float]]) -> list[int]:
    """Keep the entries that have one of the required phrases, in a thread that has them all."""
    with_any = set().union(*phrases)
    entry_ids = [entry_id for entry_id in entry_ids if entry_id in with_any]
    for phrase in phrases:
        thread_ids = {entry_id >> POSITION_BITS for entry_id in phrase}
        entry_ids = [entry_id for entry_id in entry_ids if entry_id >> POSITION_BITS in thread_ids]
    return entry_ids
