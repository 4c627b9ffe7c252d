"""Adding closeness in meaning to the scores of words (docs/search-reference.md, "Ranking")."""

from collections.abc import Mapping, Sequence
from statistics import median
from typing import NamedTuple

from lore.core.model.conversations import POSITION_BITS, Thread
from lore.history.search.dates import Period
from lore.history.search.ranking import RankedConversation

MIN_CLOSENESS = 0.3  # With none of the query's words, a text has to be this close to be found.
_MEANING_WEIGHT = 0.2  # of what the best passage would score if it had all of the query
_MIN_COVERAGE = 0.05
_MIN_SPREAD = 0.05  # Smaller differences in closeness are not blown up.
_MIN_SAMPLE = 9  # The median of fewer conversations says little, so unrelated ones are imagined beside them.
_CLEARLY_CLOSE = 0.5


class ConversationCloseness(NamedTuple):
    """How close in meaning a conversation is to a query."""

    closest: float  # the closeness of its closest piece
    overall: float  # the mean of its two closest
    entry_id: int  # that has the closest piece
    start: int  # the character at which that piece starts


def fuse(
    by_words: Sequence[RankedConversation],
    by_meaning: Mapping[tuple[str, str], ConversationCloseness],
    threads: Mapping[int, Thread],
    period: Period | None,
    *,
    only_reorder: bool,
) -> list[RankedConversation]:
    """Return the conversations with their closeness added to their scores, the best first.

    The less of the query the words have found, the more meaning counts. With `only_reorder`, it brings in no other
    conversation or entry.
    """
    if not by_meaning:
        return list(by_words)
    overall = [closeness.overall for closeness in by_meaning.values()]
    typical = median(overall + [0.0] * (_MIN_SAMPLE - len(overall)))
    spread = max(max(overall) - typical, _MIN_SPREAD)
    top_score = max((ranked.score for ranked in by_words), default=1.0)
    top_coverage = max((ranked.coverage for ranked in by_words), default=_MEANING_WEIGHT)
    max_bonus = _MEANING_WEIGHT * top_score / max(top_coverage, _MIN_COVERAGE)
    candidates = {ranked.conversation: ranked for ranked in by_words}
    for conversation, closeness in by_meaning.items():
        if only_reorder or conversation in candidates or closeness.closest < MIN_CLOSENESS:
            continue
        date_score = 0.0
        if period:
            date_score = max_bonus * period.nearness(threads[closeness.entry_id >> POSITION_BITS])
        candidates[conversation] = RankedConversation(
            conversation,
            closeness.entry_id,
            date_score,
            term_scores={},
            conversation_score=0,
            date_score=date_score,
            coverage=0,
            start=closeness.start,
        )

    def with_bonus(ranked: RankedConversation) -> RankedConversation:
        closeness = by_meaning.get(ranked.conversation)
        if closeness is None:
            # What is not embedded yet is taken to be as close as its words suggest, or the latest would always lose.
            bonus = max_bonus * (ranked.score / top_score)
        else:
            bonus = max_bonus * (max(closeness.overall - typical, 0) / spread)
            if closeness.closest >= MIN_CLOSENESS and bonus > ranked.score and not only_reorder:
                ranked = ranked._replace(entry_id=closeness.entry_id, start=closeness.start)
        return ranked._replace(score=ranked.score + bonus, meaning_score=bonus)

    return sorted(map(with_bonus, candidates.values()), key=lambda ranked: ranked.score, reverse=True)


def as_relevance(closeness: Mapping[str, float]) -> dict[str, float]:
    """Turn closeness into relevance for recall: up to 1 for the closest, which is what all of a query's words give."""
    best = max([_CLEARLY_CLOSE, *closeness.values()])
    return {key: value / best for key, value in closeness.items() if value >= MIN_CLOSENESS}
