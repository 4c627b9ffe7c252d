"""Putting the first hits in order again, by a model that reads each with the query (docs/search-reference.md)."""

import sqlite3

from lore.core.context import Context
from lore.errors import LoreError
from lore.history.db import entries
from lore.history.search import query_terms, snippets
from lore.history.search.ranking import RankedConversation
from lore.history.search.search_index import text_to_show
from lore.history.semantic import rerank_model

_MAX_CONTENDERS = 10
_MIN_SHARE = 0.4  # of the best score. A hit with less seldom wins, and each takes the model's time.
_ODDS_WEIGHT = 0.15  # of the best score, for each unit of the model's log odds
_DATE_WEIGHT = 2  # The model sees no dates, so a date that the query names counts so many times more.
_QUERY_CHARS = 400
_PASSAGE_CHARS = 600
_ENTRY_CHARS = 400
_NEIGHBOUR_CHARS = 200
_MIN_NEIGHBOUR_CHARS = 80
_NEIGHBOUR_OFFSETS = (1, -1, 2, -2)  # in the order in which they get room


def rerank(
    ctx: Context, index: sqlite3.Connection, text: str, results: list[RankedConversation]
) -> tuple[list[RankedConversation], str]:
    """Return the results in their new order. If the model fails, return them as they are, with a remark."""
    # An agent's own conversation has the very words that it asks with, and would leave the others no chance.
    own = [ranked for ranked in results if ranked.conversation[1] == ctx.actor.session]
    others = [ranked for ranked in results if ranked not in own]
    contenders = [ranked for ranked in others[:_MAX_CONTENDERS] if ranked.score >= _MIN_SHARE * others[0].score]
    if len(contenders) < 2:
        return results, ""
    terms = query_terms.parse(text, phrases=False)
    passages = [_passage(index, ranked, terms) for ranked in contenders]
    query = text[:_QUERY_CHARS].encode(errors="replace").decode()
    try:
        log_odds = rerank_model.score(ctx, query, passages)
    except (LoreError, OSError) as error:
        return results, f"The hits were not reranked. {error}"
    reranked = []
    for ranked, odds in zip(contenders, log_odds, strict=True):
        # No bonus is negative, so that the contenders stay ahead of the rest.
        bonus = _ODDS_WEIGHT * others[0].score * (odds - min(log_odds)) + _DATE_WEIGHT * ranked.date_score
        reranked.append(ranked._replace(score=ranked.score + bonus, rerank_score=bonus))
    reranked.sort(key=lambda ranked: ranked.score, reverse=True)
    return reranked + others[len(contenders) :] + own, ""


def _passage(index: sqlite3.Connection, ranked: RankedConversation, terms: list[query_terms.Term]) -> str:
    """Return what the model reads of a conversation: its best entry, with as much of the neighbours as fits."""
    best = entries.get(index, ranked.entry_id)
    if best is None:
        return ""
    parts = {best.id: snippets.cut(text_to_show(best, ranked), terms, _ENTRY_CHARS).text}
    for offset in _NEIGHBOUR_OFFSETS:
        room = min(_PASSAGE_CHARS - sum(map(len, parts.values())), _NEIGHBOUR_CHARS)
        neighbour = entries.get(index, best.id + offset)
        if neighbour and neighbour.thread == best.thread and room >= _MIN_NEIGHBOUR_CHARS:
            parts[neighbour.id] = snippets.cut(neighbour.searchable_text, terms, room).text
    return " ".join(parts[entry_id] for entry_id in sorted(parts))
