"""Leaving no trace of deleted text in index.db, in turns between which others can index.

FTS5 keeps deleted words, so a new word index is built beside the one in use, and then takes its place.
"""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from lore.base import purge_file, sqlite
from lore.base.turns import Turns
from lore.core.model.conversations import ThreadEntry
from lore.errors import Locked
from lore.history.db import index_database, postings
from lore.history.db.index_database import PURGE_DUE, PURGED_AT

PAGE_ENTRIES = 5000
_PAGE_CHARS = 2_000_000
_LOCK_FILE = "purge.lock"
_BEGUN = "begun"  # as the value of `PURGE_DUE`. A deletion that comes during the purge overwrites it.
_NEW_WORDS = "words_new"
_NOTE_ADDED_ENTRIES = (
    "CREATE TABLE words_to_add (id INTEGER PRIMARY KEY)",
    """CREATE TRIGGER note_added_entry AFTER INSERT ON entries
       BEGIN INSERT OR IGNORE INTO words_to_add VALUES (new.id); END""",
)


def run(
    root: Path, now: int, prune_vectors: Callable[[], None], *, timeout: float = index_database.LOCK_TIMEOUT
) -> bool:
    """Purge what has been deleted so far, unless another process just has. Return False if a reader is in the way.

    Do not call it with the index's lock held.
    """
    with _one_at_a_time(root, timeout), index_database.writing_in_turns(root) as (db, turns):
        if not sqlite.get_meta(db, PURGE_DUE):
            return True
        with turns.take():
            _begin(db)
        prune_vectors()  # only now, or it could miss a deletion that this purge records as done
        _fill_new_words(db, turns)
        with turns.take():
            _use_new_words(db)
        turns.pause()
        is_purged = purge_file.run(db, lambda: index_database.locked(root))
        if is_purged:
            with turns.take():
                if sqlite.clear_meta_if(db, PURGE_DUE, _BEGUN):
                    sqlite.set_meta(db, PURGED_AT, str(now))
    return is_purged


@contextmanager
def _one_at_a_time(root: Path, timeout: float) -> Iterator[None]:
    try:
        held = filelock.FileLock(root / _LOCK_FILE, mode=0o600).acquire(timeout)
    except filelock.Timeout:
        raise Locked("Another process is still clearing deleted text out of the index.") from None
    with held:
        yield


def _begin(db: sqlite3.Connection) -> None:
    """Make an empty word index, in the place of any that an interrupted purge has left."""
    sqlite.set_meta(db, PURGE_DUE, _BEGUN)
    _stop_noting_added_entries(db)
    postings.create_table(db, _NEW_WORDS)
    postings.merge_gradually(db, _NEW_WORDS)
    for statement in _NOTE_ADDED_ENTRIES:
        db.execute(statement)


def _stop_noting_added_entries(db: sqlite3.Connection) -> None:
    db.execute("DROP TRIGGER IF EXISTS note_added_entry")
    db.execute("DROP TABLE IF EXISTS words_to_add")


def _fill_new_words(db: sqlite3.Connection, turns: Turns) -> None:
    """Index the words of the entries that were there at the start. They are read and split without the lock."""
    last_id = 0
    while page := _page_after(db, last_id):
        rows = list(postings.rows_of(page))
        with turns.take():
            postings.add_rows(db, _NEW_WORDS, rows)
        last_id = page[-1].id


def _page_after(db: sqlite3.Connection, entry_id: int) -> list[ThreadEntry]:
    query = "SELECT * FROM entries WHERE id > ? AND id NOT IN words_to_add ORDER BY id LIMIT ?"
    cursor = db.execute(query, (entry_id, PAGE_ENTRIES))
    page = []
    chars = 0
    for entry in map(ThreadEntry._make, cursor):
        page.append(entry)
        chars += len(entry.text)
        if chars >= _PAGE_CHARS:
            break
    cursor.close()
    return page


def _use_new_words(db: sqlite3.Connection) -> None:
    """Add the entries that came meanwhile, and put the new word index in the place of the old."""
    added = db.execute("SELECT * FROM entries WHERE id IN words_to_add ORDER BY id")
    postings.add_rows(db, _NEW_WORDS, postings.rows_of(map(ThreadEntry._make, added)))
    _stop_noting_added_entries(db)
    postings.replace_with(db, _NEW_WORDS)
