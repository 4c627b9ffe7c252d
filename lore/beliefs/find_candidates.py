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
MAX_POSTINGS = 100_000  # Past these, a commoner term only tells the finalists apart.
_MAX_PAGES = 10  # of finalists, where the first are not wanted
_PUNCTUATION_AS_SPACES = str.maketrans(dict.fromkeys('.,;:!?()"', " "))
_USUAL_LENGTH = 150  # characters
GENERIC_WEIGHT = 0.3  # the share of its weight that is left to a word that any task has


class Shortlist(NamedTuple):
    beliefs: list[StoredBelief]
    counts: list[int]  # about how many beliefs have each term, and then each stop word
    total: int  # how many beliefs were searched


def search_terms(text: str) -> list[Term]:
    """Return the terms to search for. A long text gives its beginning and end, where a person says what they want."""
    parsed = query_terms.parse(_beginning_and_end(text), phrases=False, pairs=False)
    return [term for term in parsed if term.label not in english.STOP_WORDS][:_MAX_TERMS]


def stop_words(text: str) -> list[Term]:
    """Return a text's words such as "before" and "not". They find nothing, but tell equal matches apart."""
    labels = [word for word in dict.fromkeys(_words(_beginning_and_end(text))) if word in english.STOP_WORDS]
    return [Term(label, f'"{label}"', ()) for label in labels[:_MAX_TERMS]]


def stop_word_weight(count: int, total: int) -> float:
    """Return the weight of a stop word that `count` of `total` texts have.

    One such as "what" is rare in statements, and tells no more for that. So none weighs more than a word that half of
    the texts have, or than a generic word can.
    """
    return min(rarity(count, total), rarity(total // 2, total), GENERIC_WEIGHT * rarity(1, total))


def brevity(text: str) -> float:
    """Return the factor by which a text's length changes its relevance. A longer one has more words by chance."""
    return 1 / (0.9 + 0.1 * len(text) / _USUAL_LENGTH)


def _beginning_and_end(text: str) -> str:
    if len(text) <= _MAX_QUERY_CHARS:
        return text
    half = _MAX_QUERY_CHARS // 2
    return f"{text[:half]} {text[-half:]}"


def _words(text: str) -> list[str]:
    return text.lower().translate(_PUNCTUATION_AS_SPACES).split()


def shortlist(
    db: sqlite3.Connection,
    wanted: Sequence[Term],
    scopes: Sequence[str],
    admits: Callable[[StoredBelief], bool],
    limit: int,
    max_postings: int = MAX_POSTINGS,
    stop_terms: Sequence[Term] = (),
) -> Shortlist:
    """Return at most `limit` admitted beliefs, the best match first.

    The rarest terms are read first, and in full. `stop_terms` count only for beliefs that have another term.
    """
    sizes = _scope_sizes(db, scopes)
    total = sum(sizes.values())

    def fetch(match: str, max_count: int) -> list[int]:
        numbers = []
        for scope in sizes:
            numbers += beliefs_in_force.matching_numbers(db, match, scope, max_count)
        return numbers

    samples = [_sample(db, term.match, sizes) for term in wanted]
    rarest_first = sorted(zip(wanted, samples, strict=True), key=lambda pair: pair[1][1])
    postings = []
    common_terms = []
    postings_left = max_postings
    for term, (numbers, count) in rarest_first:
        if len(numbers) < count <= postings_left:
            numbers = fetch(term.match, postings_left)
        elif len(numbers) < count:
            common_terms.append(term.match)
        postings_left -= len(numbers)
        postings.append((numbers, rarity(count, total) * term.share))
    if len(common_terms) > 1:
        # Words that are common apart can be rare together.
        together = fetch(" AND ".join(f"({match})" for match in common_terms[:3]), limit)
        postings.append((together, rarity(len(together), total)))
    scores = _best_scores(postings, _MAX_PAGES * limit)
    stop_counts = {term.label: _sample(db, term.match, sizes)[1] for term in stop_terms}
    stop_weights = {word: stop_word_weight(count, total) for word, count in stop_counts.items()}
    best = _best_admitted(db, _with_texts_counted(db, scores, stop_weights), sizes, admits, limit)
    return Shortlist(best, [*(count for _, count in samples), *stop_counts.values()], total)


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


def _best_scores(postings: list[tuple[list[int], float]], count: int) -> dict[int, float]:
    """Add up each term's weight for the beliefs that have it, and return the `count` highest sums, in order."""
    scores: dict[int, float] = {}
    score_of = scores.get
    weight_left = sum(weight for _, weight in postings)
    is_too_late = False  # for a belief that has had none of the terms so far
    for numbers, weight in postings:
        if not is_too_late and len(scores) >= count:
            is_too_late = weight_left < sorted(scores.values())[-count]
        in_the_running = scores.keys() & numbers if is_too_late else numbers
        scores.update({number: score_of(number, 0) + weight for number in in_the_running})
        weight_left -= weight
    best = sorted(scores, key=scores.__getitem__, reverse=True)[:count]
    return {number: scores[number] for number in best}


def _with_texts_counted(
    db: sqlite3.Connection, scores: dict[int, float], stop_weights: dict[str, float]
) -> dict[int, float]:
    """Return the scores with each text's stop words and length counted in, since many have the very same terms."""
    texts = beliefs_in_force.texts_by_number(db, list(scores))
    refined = {}
    for number, score in scores.items():
        text = texts.get(number, "")
        shared = stop_weights.keys() & _words(text) if stop_weights else ()
        refined[number] = (score + sum(stop_weights[word] for word in sorted(shared))) * brevity(text)
    return refined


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
    for start in range(0, len(best_first), limit):
        loaded = beliefs_in_force.by_numbers(db, best_first[start : start + limit])
        page = sorted(loaded, key=lambda belief: -scores[belief.number])
        beliefs += [belief for belief in page if belief.scope in sizes and admits(belief)]
        if len(beliefs) >= limit:
            break
    return beliefs[:limit]
