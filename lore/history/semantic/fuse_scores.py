"""Adding closeness in meaning to the scores of words (docs/search.md, "By meaning")."""

from collections.abc import Mapping, Sequence
from statistics import median
from typing import NamedTuple

from lore.core.model.conversations import POSITION_BITS, Thread
from lore.history.search.dates import Period
from lore.history.search.ranking import Ranked

CLOSE = 0.3  # With none of the query's words, a text has to be this close to be found.
_WEIGHT = 0.2  # of what the best passage would score if it had all of the query
_LEAST_COVERAGE = 0.05
_LEAST_SPREAD = 0.05  # Smaller differences in closeness are not blown up.
_FEW = 9  # conversations, of which the median says little
_CLEAR = 0.5


class Near(NamedTuple):
    closeness: float  # of a conversation's closest piece
    overall: float  # the mean of its two closest
    entry: int
    start: int


def fuse(
    ranked: Sequence[Ranked],
    near: Mapping[tuple[str, str], Near],
    threads: Mapping[int, Thread],
    period: Period | None,
    *,
    only_reorder: bool,
) -> list[Ranked]:
    """The best first. The less of the query the words have found, the more meaning counts."""
    if not near:
        return list(ranked)
    overall = [each.overall for each in near.values()]
    usual = median(overall + [0.0] * (_FEW - len(overall)))
    spread = max(max(overall) - usual, _LEAST_SPREAD)
    top = max((each.score for each in ranked), default=1.0)
    most = _WEIGHT * top / max(max((each.coverage for each in ranked), default=_WEIGHT), _LEAST_COVERAGE)
    found = {each.conversation: each for each in ranked}
    for conversation, one in near.items():
        if conversation not in found and one.closeness >= CLOSE and not only_reorder:
            date = most * period.nearness(threads[one.entry >> POSITION_BITS]) if period else 0.0
            found[conversation] = Ranked(conversation, one.entry, date, {}, 0, date, 0, start=one.start)

    def lifted(each: Ranked) -> Ranked:
        one = near.get(each.conversation)
        # What is not embedded yet is taken to be as close as its words suggest, or the latest would always lose.
        added = most * (max(one.overall - usual, 0) / spread if one else each.score / top)
        if one and one.closeness >= CLOSE and added > each.score and not only_reorder:
            each = each._replace(entry=one.entry, start=one.start)
        return each._replace(score=each.score + added, meaning=added)

    return sorted(map(lifted, found.values()), key=lambda each: each.score, reverse=True)


def shares(closeness: Mapping[str, float]) -> dict[str, float]:
    """As relevance for recall: up to 1 for the closest, which is what all of the query's words give."""
    best = max([_CLEAR, *closeness.values()])
    return {key: value / best for key, value in closeness.items() if value >= CLOSE}
