"""Deleting the vectors whose text is gone or has changed. It needs neither a model nor the extra."""

import sqlite3
from collections.abc import Callable

from lore.base import sqlite, sqlite_errors
from lore.core.context import Context
from lore.core.model.conversations import Thread
from lore.core.store import log
from lore.errors import Damaged
from lore.history.db import index_database, texts_to_embed, threads
from lore.history.semantic import text_pieces, vector_database, vector_store


def conversations(ctx: Context) -> None:
    """Delete the vectors of what the index no longer has."""

    def drop_stale(db: sqlite3.Connection) -> None:
        with index_database.reading(ctx.root) as index:
            for thread_id in vector_store.started_threads(db):
                indexed = threads.get(index, thread_id)
                if indexed:
                    thread(db, index, indexed)
                else:
                    vector_store.drop_thread(db, thread_id)

    _change(ctx, drop_stale)


def thread(db: sqlite3.Connection, index: sqlite3.Connection, indexed: Thread) -> None:
    """Delete the vectors of those pieces of a thread whose text the index no longer has."""
    stale = vector_store.piece_digests(db, indexed.id)
    if not stale:
        return
    for piece in text_pieces.cut(texts_to_embed.prose(index, indexed.id, 0, indexed.size)):
        if stale.get(piece.id) == text_pieces.digest(piece.text):
            del stale[piece.id]
    if stale:
        vector_store.drop_pieces(db, indexed.id, stale)


def notes(ctx: Context) -> None:
    """Delete the vectors of the facts and beliefs that are gone or have changed."""

    def drop_stale(db: sqlite3.Connection) -> None:
        last_seq = last_log_seq(ctx)
        if sqlite.get_meta(db, vector_store.NOTES_PRUNED_THROUGH) != last_seq:
            stored = vector_store.note_digests(db)
            stale = [name for name, digest in stored if not is_current(ctx, name, digest)]
            vector_store.drop_notes(db, stale)
            sqlite.set_meta(db, vector_store.NOTES_PRUNED_THROUGH, last_seq)

    _change(ctx, drop_stale)


def is_current(ctx: Context, name: vector_store.NoteName, digest: bytes) -> bool:
    """Return whether a fact or a belief is still there, with the text that has this digest."""
    note = texts_to_embed.get_note(ctx.store.db(), name)
    return note is not None and text_pieces.digest(note.text) == digest


def last_log_seq(ctx: Context) -> str:
    return str(log.last_seq(ctx.store.db()))


def everything(ctx: Context) -> None:
    _change(ctx, vector_store.clear)


def _change(ctx: Context, change: Callable[[sqlite3.Connection], None]) -> None:
    """Change the stored vectors in one transaction, if there are any. A damaged file is deleted instead."""
    if vector_database.exists(ctx.root):
        try:
            with (
                sqlite_errors.as_lore_errors(ctx.root),
                vector_database.opened(ctx.root) as db,
                sqlite.transaction(db),
            ):
                change(db)
        except Damaged:
            vector_database.discard(ctx.root)
