"""One ranking for facts, beliefs and passages of conversations (docs/recall.md). Light: the hook imports it.

Each source offers candidates. All are scored by the same words and weights, relevance spreads along the graph, and a
profile says how much trust, age and importance count.
"""

import math
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from lore.base.language import english, match_terms
from lore.beliefs import candidates
from lore.beliefs.graph_walk import Graph
from lore.core.model.confidence_and_decay import Belief
from lore.core.store import beliefs_in_force
from lore.history.search.query import Term, rarity

_TRUSTS = {"approved": 1, "user": 0.9, "tool": 0.8, "agent": 0.6, "external": 0.5}
_USUAL_LENGTH = 150  # characters
_MEANING = "(meaning)"  # in the place of a term
_SEEDS = 4
_WEAKEST = 0.3  # of the best one's relevance
_GENERIC = 0.3  # of its weight is left to a word that any task has
_BY_CHANCE = 3  # So many beliefs may be expected to have a match's words by chance, for it to count unasked.


class Profile(NamedTuple):
    """The powers to which each factor is raised, and what is favoured."""

    trust: float
    freshness: float
    importance: float
    favours: tuple[str, ...] = ()


PROFILES = {
    "balanced": Profile(1, 0.3, 0.3),
    "recent": Profile(0.5, 3, 0),
    "trusted": Profile(4, 0.1, 0.3),
    "debugging": Profile(0.7, 0.3, 0.1, ("fix", "root_cause", "regression", "hazard", "error")),
}


class Candidate(NamedTuple):
    source: str  # fact, skill, belief, document or conversation
    id: str
    text: str
    kind: str
    trust: str
    confidence: float = 1
    freshness: float = 1
    importance: float = 1
    belief: Belief | None = None
    words: str = ""  # what is matched, where that is more than the text


class Recalled(NamedTuple):
    candidate: Candidate
    score: float
    terms: dict[str, float]  # what each adds to its relevance
    factors: dict[str, float]  # their product is the score
    via: tuple[str, str] | None = None  # the node that lent it relevance, and the link or entity between them


class Request(NamedTuple):
    terms: Sequence[Term]
    scopes: Sequence[str]
    admits: Callable[[Belief], bool]
    now: int
    profile: Profile = PROFILES["balanced"]
    hops: int = 1
    limit: int = 30  # of beliefs that are scored
    unasked: bool = False  # a match has to be clear
    close: Mapping[str, float] = {}  # the relevance that meaning adds, by id


def recall(db: sqlite3.Connection, request: Request, graph: Graph, others: Sequence[Candidate] = ()) -> list[Recalled]:
    """The best first. `others` are the facts in force and the passages that a search found."""
    listed = candidates.find(db, request.terms, request.scopes, request.admits, request.limit)
    pool = [
        *(_candidate(each, request.now, beliefs_in_force.searched_text(db, each.number)) for each in listed.beliefs),
        *others,
    ]
    matched = _matched(request, pool, listed) if pool else {}
    for key, share in request.close.items():
        matched.setdefault(key, {})[_MEANING] = share
    known = {each.id: each for each in pool}
    relevance = {key: sum(terms.values()) for key, terms in matched.items()}
    via = _spread(graph, relevance, request.hops)
    floor = _WEAKEST * max(relevance.values(), default=0)
    found = []
    for key in (key for key, value in relevance.items() if value >= floor):
        if key not in known and (belief := graph.belief(key)):
            known[key] = _candidate(belief, request.now)
        if key in known:
            factors = {"relevance": relevance[key], **_factors(known[key], request.profile)}
            found.append(Recalled(known[key], math.prod(factors.values()), matched.get(key, {}), factors, via.get(key)))
    return sorted(found, key=lambda each: (-each.score, each.candidate.id))


def _candidate(belief: Belief, now: int, words: str = "") -> Candidate:
    weights = belief.confidence, belief.freshness(now), belief.importance
    return Candidate("belief", belief.key, belief.text, belief.kind, belief.trust, *weights, belief, words)


def _matched(request: Request, pool: list[Candidate], listed: candidates.Shortlist) -> dict[str, dict[str, float]]:
    """For each candidate that matches well enough, the share of the query that each of its terms is."""
    terms, first_other = request.terms, len(listed.beliefs)
    having = match_terms.having((each.words or each.text for each in pool), (term.match for term in terms))
    total = listed.total + len(pool) - first_other
    counts = [
        max(count + sum(place >= first_other for place in places), 1)
        for count, places in zip(listed.counts, having, strict=True)
    ]
    telling = [english.stem(term.label) not in english.GENERIC and not _is_small_number(term) for term in terms]
    weights = [rarity(count, total) * (1 if tells else _GENERIC) for count, tells in zip(counts, telling, strict=True)]
    possible = sum(weight for weight, places in zip(weights, having, strict=True) if places)
    matched = {}
    for place, candidate in enumerate(pool):
        present = [index for index, places in enumerate(having) if place in places]
        clear = [index for index in present if telling[index] or not any(telling)]
        if request.unasked:
            by_chance = total * math.prod(counts[index] / total for index in present)
            is_much = len(clear) > 1 or any(sum(telling) <= 3 or not terms[index].label.isalpha() for index in clear)
            clear = clear if is_much and any(telling) and by_chance <= _BY_CHANCE else []
        if clear:
            brevity = 1 / (0.9 + 0.1 * max(len(candidate.text) / _USUAL_LENGTH, 1))
            matched[candidate.id] = {terms[index].label: brevity * weights[index] / possible for index in present}
    return matched


def _is_small_number(term: Term) -> bool:
    return term.label.isdecimal() and len(term.label) < 3


def _spread(graph: Graph, relevance: dict[str, float], hops: int) -> dict[str, tuple[str, str]]:
    """Raises the relevance of what lies beside the best. A link lends no trust."""
    via: dict[str, tuple[str, str]] = {}
    front = list(relevance)
    for _ in range(hops):
        seeds, front = sorted(front, key=relevance.__getitem__, reverse=True)[:_SEEDS], []
        for seed in filter(graph.present, seeds):
            for node, strength, by in graph.beside(seed):
                if (lent := relevance[seed] * strength) > relevance.get(node, 0):
                    relevance[node], via[node] = lent, (seed, by)
                    front.append(node)
    return via


def _factors(candidate: Candidate, profile: Profile) -> dict[str, float]:
    return {
        "trust": (_TRUSTS[candidate.trust] * (0.3 + 0.7 * candidate.confidence)) ** profile.trust,
        "freshness": (0.3 + 0.7 * candidate.freshness) ** profile.freshness,
        "importance": (0.3 + 0.7 * candidate.importance) ** profile.importance,
        "profile": 2.0 if candidate.kind in profile.favours else 1.0,
    }
