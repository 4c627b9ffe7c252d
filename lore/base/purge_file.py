"""Leaving no deleted bytes in a database's file or its WAL, without keeping writers out for long."""

import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from lore.base import sqlite, zero_unused_bytes

MAX_COMPACTED_BYTES = 16 << 20  # of pages in use; more would keep writers waiting
_CHECKPOINT_WAIT_MS = 100
_CHECKPOINT_PAUSE_SECONDS = 0.11


def run(db: sqlite3.Connection, lock: Callable[[], AbstractContextManager[object]] = nullcontext) -> bool:
    """Purge the database. Return False while a reader still holds the WAL.

    A small one is compacted, with `lock` held. So is one that has been written without `secure_delete`, once.
    """
    pages_in_use = sqlite.pragma(db, "page_count") - sqlite.pragma(db, "freelist_count")
    is_large = pages_in_use * sqlite.pragma(db, "page_size") > MAX_COMPACTED_BYTES
    if is_large and sqlite.has_always_zeroed(db):
        if not _empty_wal(db):
            return False
        outcome = _zero_unused_bytes(db)
        if outcome == zero_unused_bytes.READER_IN_THE_WAY:
            return False
        if outcome == zero_unused_bytes.DONE:
            return _empty_wal(db)
    # This also gives SQLite's own error for whatever stopped the zeroing, such as damage or a full disk.
    with lock():
        db.execute("VACUUM")
        sqlite.mark_always_zeroed(db)
    return _empty_wal(db)


def _zero_unused_bytes(db: sqlite3.Connection) -> int:
    """Run that module on the database, and return its exit code."""
    _, _, path = db.execute("PRAGMA database_list").fetchone()
    timeout = sqlite.pragma(db, "busy_timeout") / 1000
    command = [sys.executable, "-P", "-m", zero_unused_bytes.__name__, path, str(timeout)]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).returncode


def _empty_wal(db: sqlite3.Connection) -> bool:
    """Move the WAL into the file, and cut it to nothing. Return False if a reader outlasts the connection's timeout.

    SQLite would keep writers out while it waits for readers, so the waiting is done here.
    """
    timeout_ms = sqlite.pragma(db, "busy_timeout")
    deadline = time.monotonic() + timeout_ms / 1000
    db.execute(f"PRAGMA busy_timeout = {min(timeout_ms, _CHECKPOINT_WAIT_MS)}")
    try:
        while True:
            db.execute("PRAGMA wal_checkpoint(PASSIVE)")  # most of the work, which needs no lock
            is_busy = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            if not is_busy or time.monotonic() >= deadline:
                return not is_busy
            time.sleep(_CHECKPOINT_PAUSE_SECONDS)
    finally:
        db.execute(f"PRAGMA busy_timeout = {timeout_ms}")
