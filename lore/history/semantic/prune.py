"""Deleting the vectors whose text is gone or has changed. It needs neither a model nor the extra."""

import sqlite3
from collections.abc import Callable

from lore.base import sqlite, sqlite_errors
from lore.core.context import Context
from lore.core.model.conversations import Thread
from lore.core.store import log
from lore.errors import Damaged
from lore.history.db import index_database, threads
from lore.history.semantic import chunks, texts, vector_database, vectors


def conversations(ctx: Context) -> None:
    def prune(db: sqlite3.Connection) -> None:
        with index_database.reading(ctx.root) as index:
            for number in vectors.marked(db):
                if found := threads.get(index, number):
                    thread(db, index, found)
                else:
                    vectors.drop_thread(db, number)

    _change(ctx, prune)


def thread(db: sqlite3.Connection, index: sqlite3.Connection, one: Thread) -> None:
    stale = vectors.digests(db, one.id)
    for piece in chunks.cut(texts.prose(index, one.id, 0, one.size)) if stale else ():
        if stale.get(piece.id) == chunks.digest(piece.text):
            del stale[piece.id]
    if stale:
        vectors.drop_pieces(db, one.id, stale)


def notes(ctx: Context) -> None:
    def prune(db: sqlite3.Connection) -> None:
        if sqlite.get_meta(db, vectors.PRUNED) != (through := log_place(ctx)):
            vectors.drop_notes(db, [name for name, digest in vectors.notes(db) if not is_current(ctx, name, digest)])
            sqlite.set_meta(db, vectors.PRUNED, through)

    _change(ctx, prune)


def is_current(ctx: Context, name: vectors.Name, digest: bytes) -> bool:
    return (note := texts.note(ctx.store.db(), name)) is not None and chunks.digest(note.text) == digest


def log_place(ctx: Context) -> str:
    return str(log.last_seq(ctx.store.db()))


def everything(ctx: Context) -> None:
    _change(ctx, vectors.clear)


def _change(ctx: Context, change: Callable[[sqlite3.Connection], None]) -> None:
    if vector_database.exists(ctx.root):
        try:
            with sqlite_errors.naming(ctx.root), vector_database.opened(ctx.root) as db, sqlite.transaction(db):
                change(db)
        except Damaged:
            vector_database.discard(ctx.root)
