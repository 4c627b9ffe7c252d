"""Ranking the conversations that answer a query (docs/search-reference.md, "Ranking").

A conversation scores for its best passage, which is an entry with what its neighbours add, and for how much of it is
about the query as a whole. Both are BM25, on whether an entry has a term.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from lore.core.model.conversations import POSITION_BITS, Thread
from lore.history.db.thread_sets import ThreadSet
from lore.history.search.dates import Period
from lore.history.search.matching import BM25_K1, TermMatches, finalists
from lore.history.search.query_terms import rarity

_CONVERSATION_B = 0.75  # BM25's b, or how much a conversation's length matters
_CONVERSATION_WEIGHT = 0.5
_DATE_WEIGHT = 1.0  # of the best passage's score

_Passage = tuple[float, int, list[float]]  # its score, its entry's id, and what each term adds


class RankedConversation(NamedTuple):
    """A conversation with its best entry, its score, and the parts of that score."""

    conversation: tuple[str, str]
    entry_id: int
    score: float
    term_scores: dict[str, float]  # what each adds to the passage
    conversation_score: float
    date_score: float
    coverage: float  # the share of the query, by weight, that the passage has
    meaning_score: float = 0  # what closeness in meaning adds
    start: int = 0  # the character of the entry from which it is close
    rerank_score: float = 0  # what reranking adds


def rank(
    all_matches: list[TermMatches], threads: ThreadSet, period: Period | None, thread_count: int
) -> list[RankedConversation]:
    """Return the conversations of the best `thread_count` threads, the best first, and of equals the later."""
    present = [matches for matches in all_matches if matches.strength]
    entry_ids = finalists(all_matches, thread_count)
    threads.load(entry_id >> POSITION_BITS for entry_id in entry_ids)
    passages = _best_passages(present, entry_ids, threads)
    conversation_scores = _conversation_scores(present, threads, passages.keys())
    top_score = max((score for score, _, _ in passages.values()), default=0)
    query_weight = sum(matches.weight for matches in all_matches if not matches.term.is_pair)
    results = []
    for conversation, (passage_score, entry_id, scores) in passages.items():
        term_scores = {}
        covered_weights = []
        for matches, score in zip(present, scores, strict=True):
            if score:
                term_scores[matches.term.label] = score
                if not matches.term.is_pair:
                    covered_weights.append(matches.weight)
        coverage = sum(covered_weights) / query_weight
        conversation_score = _CONVERSATION_WEIGHT * conversation_scores[conversation]
        date_score = 0.0
        if period:
            date_score = _DATE_WEIGHT * top_score * period.nearness(threads[entry_id >> POSITION_BITS])
        total = passage_score + conversation_score + date_score
        results.append(
            RankedConversation(conversation, entry_id, total, term_scores, conversation_score, date_score, coverage)
        )
    results.sort(key=lambda ranked: (ranked.score, threads[ranked.entry_id >> POSITION_BITS].last_at), reverse=True)
    return results


def _best_passages(
    present: list[TermMatches], entry_ids: set[int], threads: Mapping[int, Thread]
) -> dict[tuple[str, str], _Passage]:
    """Return the best of these entries in each conversation."""
    best: dict[tuple[str, str], _Passage] = {}
    for entry_id in entry_ids:
        scores = [matches.score_around(entry_id) for matches in present]
        passage = (sum(scores), entry_id, scores)
        conversation = threads[entry_id >> POSITION_BITS].conversation
        best[conversation] = max(passage, best.get(conversation, passage))
    return best


def _conversation_scores(
    present: list[TermMatches], threads: ThreadSet, conversations: Collection[tuple[str, str]]
) -> Mapping[tuple[str, str], float]:
    """Return the BM25 of each of these conversations as one text, by the terms that were weighed in every entry."""
    weighed = [matches for matches in present if matches.is_fully_weighed]
    thread_ids = {entry_id >> POSITION_BITS for matches in weighed for entry_id in matches.strength}
    conversation_of = threads.conversations_of(thread_ids)
    sizes = threads.conversation_sizes(conversations)
    conversation_count = max(threads.main_count, len(sizes), 1)
    mean_size = threads.entry_count / conversation_count
    scores: defaultdict[tuple[str, str], float] = defaultdict(float)
    for matches in weighed:
        counts: defaultdict[tuple[str, str], float] = defaultdict(float)
        for entry_id, strength in matches.strength.items():
            counts[conversation_of[entry_id >> POSITION_BITS]] += strength
        weight = rarity(len(counts), conversation_count) * matches.share
        for conversation in counts.keys() & conversations:
            count = counts[conversation]
            length_norm = 1 - _CONVERSATION_B + _CONVERSATION_B * sizes[conversation] / mean_size
            scores[conversation] += weight * count * (BM25_K1 + 1) / (count + BM25_K1 * length_norm)
    return scores
