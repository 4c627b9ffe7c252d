"""Finds the beliefs that have most of a query's rarer words, with a bound on the work. Light: the hook imports it."""

import sqlite3
from collections.abc import Callable, Sequence
from typing import NamedTuple

from lore.base.language import english
from lore.core.model.confidence_and_decay import StoredBelief
from lore.core.store import beliefs_in_force
from lore.history.search import query_terms
from lore.history.search.query_terms import Term, rarity

_MAX_QUERY_CHARS = 2000
_MAX_TERMS = 24
_SAMPLE_SIZE = 200  # postings, from which a commoner term's count is estimated
_MAX_POSTINGS = 8000  # Past these, a commoner term only tells the finalists apart.
_MAX_PAGES = 10  # of finalists, where the first are not wanted


class Shortlist(NamedTuple):
    beliefs: list[StoredBelief]
    counts: list[int]  # about how many beliefs have each term
    total: int  # how many beliefs were searched


def search_terms(text: str) -> list[Term]:
    """Return the terms to search for. A long text gives its beginning and end, where a person says what they want."""
    if len(text) > _MAX_QUERY_CHARS:
        half = _MAX_QUERY_CHARS // 2
        text = f"{text[:half]} {text[-half:]}"
    parsed = query_terms.parse(text, phrases=False, pairs=False)
    return [term for term in parsed if term.label not in english.STOP_WORDS][:_MAX_TERMS]


def shortlist(
    db: sqlite3.Connection,
    wanted: Sequence[Term],
    scopes: Sequence[str],
    admits: Callable[[StoredBelief], bool],
    limit: int,
    max_postings: int = _MAX_POSTINGS,
) -> Shortlist:
    """Return at most `limit` admitted beliefs, the best match first. The rarest terms are read first, and in full."""
    sizes = _scope_sizes(db, scopes)
    total = sum(sizes.values())

    def fetch(match: str, max_count: int) -> list[int]:
        numbers = []
        for scope in sizes:
            numbers += beliefs_in_force.matching_numbers(db, match, scope, max_count)
        return numbers

    samples = [_sample(db, term.match, sizes) for term in wanted]
    rarest_first = sorted(zip(wanted, samples, strict=True), key=lambda pair: pair[1][1])
    scores: dict[int, float] = {}
    common_terms = []
    postings_left = max_postings
    for term, (numbers, count) in rarest_first:
        if len(numbers) < count <= postings_left:
            numbers = fetch(term.match, postings_left)
        elif len(numbers) < count:
            common_terms.append(term.match)
        postings_left -= len(numbers)
        _add_weight(scores, numbers, rarity(count, total))
    if len(common_terms) > 1:
        # Words that are common apart can be rare together.
        together = fetch(" AND ".join(f"({match})" for match in common_terms[:3]), limit)
        _add_weight(scores, together, rarity(len(together), total))
    best = _best_admitted(db, scores, sizes, admits, limit)
    return Shortlist(best, [count for _, count in samples], total)


def _scope_sizes(db: sqlite3.Connection, scopes: Sequence[str]) -> dict[str, int]:
    """Return how many beliefs each scope has, without the scopes that have none."""
    sizes = {}
    for scope in scopes:
        size = beliefs_in_force.last_number(db, scope) - beliefs_in_force.number_range(scope)[0]
        if size:
            sizes[scope] = size
    return sizes


def _sample(db: sqlite3.Connection, match: str, sizes: dict[str, int]) -> tuple[list[int], int]:
    """Return the numbers of the latest beliefs that match, and how many there are if earlier ones match as often."""
    numbers = []
    estimate = 0
    for scope, size in sizes.items():
        latest = beliefs_in_force.matching_numbers(db, match, scope, _SAMPLE_SIZE)
        numbers += latest
        not_sampled = 0
        if len(latest) == _SAMPLE_SIZE:
            not_sampled = latest[-1] - beliefs_in_force.number_range(scope)[0] - 1
        estimate += -(-len(latest) * size // (size - not_sampled))  # rounded up
    return numbers, estimate


def _add_weight(scores: dict[int, float], numbers: list[int], weight: float) -> None:
    score_of = scores.get
    scores.update({number: score_of(number, 0) + weight for number in numbers})


def _best_admitted(
    db: sqlite3.Connection,
    scores: dict[int, float],
    sizes: dict[str, int],
    admits: Callable[[StoredBelief], bool],
    limit: int,
) -> list[StoredBelief]:
    """Load beliefs in order of score, a page at a time, until `limit` of them are admitted."""
    best_first = sorted(scores, key=scores.__getitem__, reverse=True)
    beliefs: list[StoredBelief] = []
    for start in range(0, min(len(best_first), _MAX_PAGES * limit), limit):
        loaded = beliefs_in_force.by_numbers(db, best_first[start : start + limit])
        page = sorted(loaded, key=lambda belief: -scores[belief.number])
        beliefs += [belief for belief in page if belief.scope in sizes and admits(belief)]
        if len(beliefs) >= limit:
            break
    return beliefs[:limit]
