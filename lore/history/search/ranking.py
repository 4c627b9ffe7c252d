"""Which conversations answer a query (docs/search.md, "Ranking").

A conversation scores for its best passage, which is an entry with what its neighbours add, and for how much of it is
about the query as a whole. Both are BM25, on whether an entry has a term.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from lore.core.model.conversations import POSITION_BITS, Thread
from lore.history.search.dates import Period
from lore.history.search.matching import FINALISTS, K1, Matches, finalists
from lore.history.search.query import rarity

_B = 0.75
_WHOLE = 0.5
_DATE = 1.0


class Ranked(NamedTuple):
    conversation: tuple[str, str]
    entry: int
    score: float
    terms: dict[str, float]  # what each adds to the passage
    whole: float
    date: float
    coverage: float  # the share of the query, by weight, that the passage has
    meaning: float = 0  # what closeness in meaning adds
    start: int = 0  # the character of the entry from which it is close


def rank(every: list[Matches], threads: Mapping[int, Thread], period: Period | None, wanted: int) -> list[Ranked]:
    """One for each conversation, the best first; of equals, the later. A date can lift any of them."""
    found = [each for each in every if each.strength]
    best: dict[tuple[str, str], tuple[float, int, list[float]]] = {}
    for entry in finalists(every, len(threads) if period else FINALISTS + wanted):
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


def _wholes(found: list[Matches], threads: Mapping[int, Thread]) -> Mapping[tuple[str, str], float]:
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
        weight = rarity(len(counts), len(sizes)) * each.share
        for conversation, count in counts.items():
            norm = 1 - _B + _B * sizes[conversation] / usual
            scores[conversation] += weight * count * (K1 + 1) / (count + K1 * norm)
    return scores
