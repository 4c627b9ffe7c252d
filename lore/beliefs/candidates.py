"""The beliefs that have most of a query's rarer words, found with a bound on the work. Light: the hook imports it."""

import sqlite3
from collections.abc import Callable, Sequence
from typing import NamedTuple

from lore.base.language import english
from lore.core.model.confidence_and_decay import Belief
from lore.core.store import beliefs_in_force
from lore.history.search import query
from lore.history.search.query import Term, rarity

_QUERY_CHARS = 2000
_MAX_TERMS = 24
_SAMPLE = 200  # postings, from which a commoner term's count is estimated
_POSTINGS = 8000  # Past these, a commoner term only tells the finalists apart.
_PAGES = 10  # of finalists, where the first are not wanted


class Shortlist(NamedTuple):
    beliefs: list[Belief]
    counts: list[int]  # about how many beliefs have each term
    total: int


def terms(text: str) -> list[Term]:
    """Of a long text, its beginning and its end, where a person says what they want."""
    if len(text) > _QUERY_CHARS:
        text = f"{text[: _QUERY_CHARS // 2]} {text[-_QUERY_CHARS // 2 :]}"
    found = query.parse(text, phrases=False, pairs=False)
    return [each for each in found if each.label not in english.STOP_WORDS][:_MAX_TERMS]


def find(
    db: sqlite3.Connection,
    wanted: Sequence[Term],
    scopes: Sequence[str],
    admits: Callable[[Belief], bool],
    limit: int,
    postings: int = _POSTINGS,
) -> Shortlist:
    sizes = {
        scope: size
        for scope in scopes
        if (size := beliefs_in_force.last_number(db, scope) - beliefs_in_force.span(scope)[0])
    }
    total = sum(sizes.values())

    def fetch(match: str, most: int) -> list[int]:
        return [number for scope in sizes for number in beliefs_in_force.postings(db, match, scope, most)]

    samples = [_sample(db, term.match, sizes) for term in wanted]
    scores: dict[int, float] = {}
    common = []
    for term, (found, count) in sorted(zip(wanted, samples, strict=True), key=lambda pair: pair[1][1]):
        if len(found) < count <= postings:
            found = fetch(term.match, postings)
        elif len(found) < count:
            common.append(term.match)
        postings -= len(found)
        _add(scores, found, rarity(count, total))
    if len(common) > 1:
        # Words that are common apart can be rare together.
        together = fetch(" AND ".join(f"({each})" for each in common[:3]), limit)
        _add(scores, together, rarity(len(together), total))
    order = sorted(scores, key=scores.__getitem__, reverse=True)
    beliefs: list[Belief] = []
    for start in range(0, min(len(order), _PAGES * limit), limit):
        page = sorted(
            beliefs_in_force.by_numbers(db, order[start : start + limit]), key=lambda each: -scores[each.number]
        )
        beliefs += [each for each in page if each.scope in sizes and admits(each)]
        if len(beliefs) >= limit:
            break
    return Shortlist(beliefs[:limit], [count for _, count in samples], total)


def _sample(db: sqlite3.Connection, match: str, sizes: dict[str, int]) -> tuple[list[int], int]:
    """The latest beliefs that match, and how many there are if the earlier ones match as often."""
    found, count = [], 0
    for scope, size in sizes.items():
        found += (latest := beliefs_in_force.postings(db, match, scope, _SAMPLE))
        earlier = latest[-1] - beliefs_in_force.span(scope)[0] - 1 if len(latest) == _SAMPLE else 0
        count += -(-len(latest) * size // (size - earlier))
    return found, count


def _add(scores: dict[int, float], found: list[int], weight: float) -> None:
    before = scores.get
    scores.update({number: before(number, 0) + weight for number in found})
