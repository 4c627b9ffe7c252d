"""Finds, for the dreamer, the beliefs that are close in meaning. It reads stored vectors, and asks no model."""

from typing import NamedTuple

from lore.base import sqlite
from lore.core.context import Context
from lore.history.semantic import choose_model, vector_database, vectors
from lore.learning.dream import merge_and_supersede

_MAX_NEAREST = 4
_MIN_CLOSENESS = 0.65


class Batch(NamedTuple):
    beliefs: list[vectors.Name]
    pairs: list[tuple[str, str]]  # of keys


def next_batch(ctx: Context, limit: int) -> Batch:
    """Return some beliefs that have not been compared since they were embedded, and the close pairs that they form."""
    if not ctx.settings["embedding_model"] or not vector_database.exists(ctx.root):
        return Batch([], [])
    choose_model.require_extra()
    from lore.history.semantic.similarity import Probes

    with vector_database.opened(ctx.root) as db, sqlite.transaction(db, write=False):
        scope, due = vectors.uncompared(db, limit)
        if not due or not choose_model.Embedder(ctx).made(db):
            return Batch([], [])
        probes = Probes([vector for _, vector in due], bytes.fromhex(sqlite.get_meta(db, vectors.USUAL)))
        scopes = merge_and_supersede.own_scopes(ctx.store.db(), scope)
        nearest = probes.nearest(vectors.of_scopes(db, scopes), _MAX_NEAREST + 1)  # each finds itself too
    pairs = []
    for (key, _), matches in zip(due, nearest, strict=True):
        for closeness, other in matches:
            if other != key and closeness >= _MIN_CLOSENESS:
                pairs.append((min(key, other), max(key, other)))
    return Batch([(key, scope) for key, _ in due], list(dict.fromkeys(pairs)))


def note_met(ctx: Context, batch: Batch) -> None:
    with vector_database.opened(ctx.root) as db, sqlite.transaction(db):
        vectors.note_compared(db, batch.beliefs)
