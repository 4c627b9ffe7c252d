"""Leaving no deleted bytes in a database's file or its WAL, without keeping writers out for long."""

import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext

from lore.base import sqlite, zero_unused_bytes
from lore.base.turns import PAUSE_SECONDS

MAX_COMPACTED_BYTES = 16 << 20  # of pages in use; more would keep writers waiting
_CHECKPOINT_WAIT_MS = 100


def run(db: sqlite3.Connection, lock: Callable[[], AbstractContextManager[object]] = nullcontext) -> bool:
    """Purge the database. Return False while a reader still holds the WAL.

    A small one is compacted, with `lock` held. So is one that has been written without `secure_delete`, once.
    """
    if _is_large(db) and sqlite.has_always_zeroed(db):
        if not _empty_wal(db):
            return False
        outcome = _zero_unused_bytes(db)
        if outcome == zero_unused_bytes.READER_IN_THE_WAY:
            return False
        if outcome == zero_unused_bytes.DONE:
            return _empty_wal(db)
    # This also gives SQLite's own error for whatever stopped the zeroing, such as damage or a full disk.
    with lock():
        _compact(db)
    return _empty_wal(db)


def prepare(db: sqlite3.Connection) -> None:
    """Compact a database now if its first purge would have to, and would keep writers waiting."""
    if _is_large(db) and not sqlite.has_always_zeroed(db):
        _compact(db)


def _is_large(db: sqlite3.Connection) -> bool:
    pages_in_use = sqlite.pragma(db, "page_count") - sqlite.pragma(db, "freelist_count")
    return pages_in_use * sqlite.pragma(db, "page_size") > MAX_COMPACTED_BYTES


def _compact(db: sqlite3.Connection) -> None:
    db.execute("VACUUM")
    sqlite.mark_always_zeroed(db)


def _path_of(db: sqlite3.Connection) -> str:
    _, _, path = db.execute("PRAGMA database_list").fetchone()
    return str(path)


def _zero_unused_bytes(db: sqlite3.Connection) -> int:
    """Run that module on the database, and return its exit code."""
    timeout = sqlite.pragma(db, "busy_timeout") / 1000
    command = [sys.executable, "-P", "-m", zero_unused_bytes.__name__, _path_of(db), str(timeout)]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).returncode


def _empty_wal(db: sqlite3.Connection) -> bool:
    """Move the WAL into the file, and cut it to nothing. Return False if a reader outlasts the connection's timeout.

    SQLite would keep writers out while it waits for readers, so the waiting is done here.
    Before SQLite 3.51.3, a checkpoint can lose a commit that restarts the WAL at that moment (sqlite.org/wal.html,
    "The WAL-Reset Bug"). Both steps keep clear of that.
    """
    timeout_ms = sqlite.pragma(db, "busy_timeout")
    deadline = time.monotonic() + timeout_ms / 1000
    db.execute(f"PRAGMA busy_timeout = {min(timeout_ms, _CHECKPOINT_WAIT_MS)}")
    try:
        while True:
            checkpoint_beside_writers(db)
            is_empty = _truncate_wal(db)
            if is_empty or time.monotonic() >= deadline:
                return is_empty
            time.sleep(PAUSE_SECONDS)
    finally:
        db.execute(f"PRAGMA busy_timeout = {timeout_ms}")


def checkpoint_beside_writers(db: sqlite3.Connection) -> None:
    """Checkpoint without the write lock. An open read allows a restart or a checkpoint, but never both."""
    reader = sqlite3.connect(_path_of(db), isolation_level=None)
    with closing(reader), sqlite.transaction(reader, write=False):
        reader.execute("SELECT count(*) FROM sqlite_master").fetchall()
        db.execute("PRAGMA wal_checkpoint(PASSIVE)")


def _truncate_wal(db: sqlite3.Connection) -> bool:
    """Return whether it worked. It is not tried during a write, since SQLite would checkpoint without the lock."""
    try:
        db.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
            raise
        return False
    db.execute("ROLLBACK")
    return not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
