"""One ranking for facts, beliefs and passages (docs/learning-reference.md). Light: the hook imports it.

Each source offers candidates. All are scored by the same words and weights, relevance spreads along the graph, and a
profile says how much trust, age and importance count.
"""

import math
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from lore.base.language import english, match_terms
from lore.beliefs import find_candidates
from lore.beliefs.graph_walk import Graph
from lore.core.model.confidence_and_decay import StoredBelief
from lore.core.store import beliefs_in_force
from lore.history.search.query_terms import Term, rarity

_TRUST_WEIGHTS = {"approved": 1, "user": 0.9, "tool": 0.8, "agent": 0.6, "external": 0.5}
_MEANING_LABEL = "(meaning)"  # in the place of a term
_SEEDS = 4  # the best nodes, from which relevance spreads at each hop
_MIN_RELEVANCE = 0.3  # as a share of the best one's
_MAX_BY_CHANCE = 3  # So many beliefs may be expected to have a match's words by chance, for it to count as clear.


class RankingProfile(NamedTuple):
    """The powers to which each factor is raised, and what is favoured."""

    trust: float
    freshness: float
    importance: float
    favours: tuple[str, ...] = ()


PROFILES = {
    "balanced": RankingProfile(1, 0.3, 0.3),
    "recent": RankingProfile(0.5, 3, 0),
    "trusted": RankingProfile(4, 0.1, 0.3),
    "debugging": RankingProfile(0.7, 0.3, 0.1, ("fix", "root_cause", "regression", "hazard", "error")),
}


class RecallCandidate(NamedTuple):
    source: str  # fact, skill, belief, document or conversation
    id: str
    text: str
    kind: str
    trust: str
    confidence: float = 1
    freshness: float = 1
    importance: float = 1
    belief: StoredBelief | None = None
    words: str = ""  # what is matched, where that is more than the text


class ScoredCandidate(NamedTuple):
    candidate: RecallCandidate
    score: float
    terms: dict[str, float]  # what each adds to its relevance
    factors: dict[str, float]  # their product is the score
    via: tuple[str, str] | None = None  # the node that lent it relevance, and the link or entity between them


class RankingRequest(NamedTuple):
    terms: Sequence[Term]
    scopes: Sequence[str]
    admits: Callable[[StoredBelief], bool]
    now: int
    profile: RankingProfile = PROFILES["balanced"]
    hops: int = 1
    limit: int = 30  # of beliefs that are scored
    needs_clear_match: bool = False  # as when nobody asked
    closeness: Mapping[str, float] = {}  # the relevance that meaning adds, by id
    stop_words: Sequence[Term] = ()  # they add to a match, but make none
    max_postings: int = find_candidates.MAX_POSTINGS


def rank(
    db: sqlite3.Connection, request: RankingRequest, graph: Graph, others: Sequence[RecallCandidate] = ()
) -> list[ScoredCandidate]:
    """Score beliefs together with `others`, such as facts and passages, and return the relevant, the best first."""
    shortlist = find_candidates.shortlist(
        db, request.terms, request.scopes, request.admits, request.limit, request.max_postings, request.stop_words
    )
    pool = [
        _as_candidate(belief, request.now, beliefs_in_force.searched_text(db, belief.number))
        for belief in shortlist.beliefs
    ]
    pool += others
    term_shares = _term_shares(request, pool, shortlist)
    for key, share in request.closeness.items():
        term_shares.setdefault(key, {})[_MEANING_LABEL] = share
    relevance = {key: sum(shares.values()) for key, shares in term_shares.items()}
    via = _spread(graph, relevance, request.hops)
    floor = _MIN_RELEVANCE * max(relevance.values(), default=0)
    by_id = {candidate.id: candidate for candidate in pool}
    scored = []
    for key, value in relevance.items():
        if value < floor:
            continue
        candidate = by_id.get(key) or _candidate_from_graph(graph, key, request.now)
        if candidate:
            factors = {"relevance": value, **_factors(candidate, request.profile)}
            score = math.prod(factors.values())
            shares = term_shares.get(key, {})
            scored.append(ScoredCandidate(candidate, score, shares, factors, via.get(key)))
    return sorted(scored, key=lambda result: (-result.score, result.candidate.id))


def _as_candidate(belief: StoredBelief, now: int, words: str = "") -> RecallCandidate:
    return RecallCandidate(
        source="belief",
        id=belief.key,
        text=belief.text,
        kind=belief.kind,
        trust=belief.trust,
        confidence=belief.confidence,
        freshness=belief.freshness(now),
        importance=belief.importance,
        belief=belief,
        words=words,
    )


def _candidate_from_graph(graph: Graph, key: str, now: int) -> RecallCandidate | None:
    belief = graph.belief(key)
    if not belief:
        return None
    return _as_candidate(belief, now)


def _term_shares(
    request: RankingRequest, pool: list[RecallCandidate], shortlist: find_candidates.Shortlist
) -> dict[str, dict[str, float]]:
    """Return, for each candidate that matches well enough, the share of the query that each of its terms is."""
    if not pool:
        return {}
    weighed, total = _weigh_terms([*request.terms, *request.stop_words], pool, shortlist)
    possible = sum(term.weight for term in weighed if term.positions)
    specific_count = sum(term.is_specific for term in weighed)
    shares = {}
    for position, candidate in enumerate(pool):
        present = [term for term in weighed if position in term.positions]
        telling = [term for term in present if term.label not in english.STOP_WORDS]
        if request.needs_clear_match:
            matches = _is_clear_match(telling, specific_count, total)
        else:
            matches = any(term.is_specific or not specific_count for term in telling)
        if matches:
            brevity = find_candidates.brevity(candidate.text)
            shares[candidate.id] = {term.label: brevity * term.weight / possible for term in present}
    return shares


class _WeighedTerm(NamedTuple):
    label: str
    positions: set[int]  # of the candidates in the pool that have it
    frequency: int  # about how many of all that were searched have it
    is_specific: bool  # unlike a word that any task has
    weight: float


def _weigh_terms(
    terms: Sequence[Term], pool: list[RecallCandidate], shortlist: find_candidates.Shortlist
) -> tuple[list[_WeighedTerm], int]:
    """Return the terms with their weights, and how many texts were searched. The pool begins with the shortlist."""
    texts = (candidate.words or candidate.text for candidate in pool)
    positions_by_term = match_terms.matching_indexes(texts, (term.match for term in terms))
    first_other = len(shortlist.beliefs)
    total = shortlist.total + len(pool) - first_other
    weighed = []
    for term, among_beliefs, positions in zip(terms, shortlist.counts, positions_by_term, strict=True):
        among_others = sum(position >= first_other for position in positions)
        frequency = max(among_beliefs + among_others, 1)
        is_specific = _is_specific(term)
        weight = rarity(frequency, total) * term.share
        if term.label in english.STOP_WORDS:
            weight = find_candidates.stop_word_weight(frequency, total) * term.share
        elif not is_specific:
            weight *= find_candidates.GENERIC_WEIGHT
        weighed.append(_WeighedTerm(term.label, positions, frequency, is_specific, weight))
    return weighed, total


def _is_clear_match(present: list[_WeighedTerm], specific_count: int, total: int) -> bool:
    """Return whether a candidate with these terms is worth showing unasked. The query has so many specific terms."""
    specific = [term for term in present if term.is_specific]
    if not specific:
        return False
    if len(specific) == 1 and specific_count > 3 and specific[0].label.isalpha():
        return False  # one ordinary word of a long query
    expected_by_chance = total * math.prod(term.frequency / total for term in present)
    return expected_by_chance <= _MAX_BY_CHANCE


def _is_specific(term: Term) -> bool:
    is_small_number = term.label.isdecimal() and len(term.label) < 3
    is_generic = term.label in english.STOP_WORDS or english.stem(term.label) in english.GENERIC_STEMS
    return not (is_small_number or is_generic)


def _spread(graph: Graph, relevance: dict[str, float], hops: int) -> dict[str, tuple[str, str]]:
    """Raise the relevance of what lies beside the best, and return where each got it from. A link lends no trust."""
    via: dict[str, tuple[str, str]] = {}
    frontier = list(relevance)
    for _ in range(hops):
        seeds = sorted(frontier, key=relevance.__getitem__, reverse=True)[:_SEEDS]
        frontier = []
        for seed in filter(graph.current_node, seeds):
            for node, strength, joined_by in graph.related(seed):
                lent = relevance[seed] * strength
                if lent > relevance.get(node, 0):
                    relevance[node] = lent
                    via[node] = (seed, joined_by)
                    frontier.append(node)
    return via


def _factors(candidate: RecallCandidate, profile: RankingProfile) -> dict[str, float]:
    return {
        "trust": (_TRUST_WEIGHTS[candidate.trust] * (0.3 + 0.7 * candidate.confidence)) ** profile.trust,
        "freshness": (0.3 + 0.7 * candidate.freshness) ** profile.freshness,
        "importance": (0.3 + 0.7 * candidate.importance) ** profile.importance,
        "profile": 2.0 if candidate.kind in profile.favours else 1.0,
    }
