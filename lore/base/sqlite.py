"""What lore.db and index.db both need of SQLite. Light: a search imports it."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager

from lore.base.files import LOCK_TIMEOUT

_CHECKPOINT_WAIT_MS = 100
_CHECKPOINT_PAUSE_SECONDS = 0.11


def use_wal(db: sqlite3.Connection) -> None:
    # SQLite does not wait for readers before this one statement, and another first write may be reading.
    deadline = time.monotonic() + LOCK_TIMEOUT
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


@contextmanager
def transaction(db: sqlite3.Connection, *, write: bool = True) -> Iterator[None]:
    """Run a block in one transaction. With `write`, the write lock is taken at the start."""
    db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
    with db:
        yield


@contextmanager
def savepoint(db: sqlite3.Connection) -> Iterator[None]:
    """Run a block inside a transaction so that an exception undoes this block only."""
    db.execute("SAVEPOINT attempt")
    try:
        yield
    except BaseException:
        if db.in_transaction:
            db.execute("ROLLBACK TO attempt")
        raise
    db.execute("RELEASE attempt")


def purge(db: sqlite3.Connection) -> bool:
    """Leave no deleted bytes in the file or the WAL. Return False while a reader still holds the WAL."""
    db.execute("VACUUM")
    return empty_wal(db)


def empty_wal(db: sqlite3.Connection) -> bool:
    """Move the WAL into the file, and cut it to nothing. Return False if a reader outlasts the connection's timeout.

    SQLite would keep writers out while it waits for readers, so the waiting is done here.
    """
    (timeout_ms,) = db.execute("PRAGMA busy_timeout").fetchone()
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


def get_meta(db: sqlite3.Connection, name: str) -> str:
    row = db.execute("SELECT value FROM meta WHERE name = ?", (name,)).fetchone()
    return row[0] if row else ""


def set_meta(db: sqlite3.Connection, name: str, value: str) -> None:
    db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (name, value))


def clear_meta_if(db: sqlite3.Connection, name: str, value: str) -> bool:
    """Clear a name in `meta` if it still has this value, and return whether it did."""
    return bool(db.execute("UPDATE meta SET value = '' WHERE name = ? AND value = ?", (name, value)).rowcount)
