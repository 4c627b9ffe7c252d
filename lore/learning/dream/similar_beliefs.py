"""Finds, for the dreamer, the beliefs that are close in meaning. It reads stored vectors, and asks no model."""

from typing import NamedTuple

from lore.base import sqlite
from lore.core.context import Context
from lore.history.semantic import embedding_model, vector_database, vector_store
from lore.learning.dream import merge_and_supersede

_MAX_NEAREST = 4
_MIN_CLOSENESS = 0.65


class SimilarBatch(NamedTuple):
    beliefs: list[vector_store.NoteName]
    pairs: list[tuple[str, str]]  # of keys


def next_batch(ctx: Context, limit: int) -> SimilarBatch:
    """Return some beliefs that have not been compared since they were embedded, and the close pairs that they form."""
    if not ctx.settings["embedding_model"] or not vector_database.exists(ctx.root):
        return SimilarBatch([], [])
    embedding_model.require_extra()
    from lore.history.semantic.similarity import QueryVectors

    with vector_database.opened(ctx.root) as db, sqlite.transaction(db, write=False):
        scope, due = vector_store.uncompared_beliefs(db, limit)
        if not due or not embedding_model.Embedder(ctx).made_stored_vectors(db):
            return SimilarBatch([], [])
        baseline = bytes.fromhex(sqlite.get_meta(db, vector_store.BASELINE))
        probes = QueryVectors([vector for _, vector in due], baseline)
        scopes = merge_and_supersede.own_scopes(ctx.store.db(), scope)
        nearest = probes.nearest(vector_store.of_scopes(db, scopes), _MAX_NEAREST + 1)  # each finds itself too
    pairs = []
    for (key, _), matches in zip(due, nearest, strict=True):
        for closeness, other in matches:
            if other != key and closeness >= _MIN_CLOSENESS:
                pairs.append((min(key, other), max(key, other)))
    return SimilarBatch([(key, scope) for key, _ in due], list(dict.fromkeys(pairs)))


def mark_compared(ctx: Context, batch: SimilarBatch) -> None:
    with vector_database.opened(ctx.root) as db, sqlite.transaction(db):
        vector_store.mark_compared(db, batch.beliefs)
