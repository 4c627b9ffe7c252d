"""What lore.db and index.db both need of SQLite. Light: a search imports it."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager

from lore.base.files import LOCK_TIMEOUT

_ALWAYS_ZEROED = int.from_bytes(b"lore")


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


def pragma(db: sqlite3.Connection, name: str) -> int:
    return int(db.execute(f"PRAGMA {name}").fetchone()[0])


def mark_always_zeroed(db: sqlite3.Connection) -> None:
    """Record that a database is new or was just compacted. From then on, every writer must use `secure_delete`."""
    db.execute(f"PRAGMA application_id = {_ALWAYS_ZEROED}")


def has_always_zeroed(db: sqlite3.Connection) -> bool:
    """Return whether all that was ever deleted from this file was deleted with `secure_delete`."""
    return pragma(db, "application_id") == _ALWAYS_ZEROED


def get_meta(db: sqlite3.Connection, name: str) -> str:
    row = db.execute("SELECT value FROM meta WHERE name = ?", (name,)).fetchone()
    return row[0] if row else ""


def set_meta(db: sqlite3.Connection, name: str, value: str) -> None:
    db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (name, value))


def clear_meta_if(db: sqlite3.Connection, name: str, value: str) -> bool:
    """Clear a name in `meta` if it still has this value, and return whether it did."""
    return bool(db.execute("UPDATE meta SET value = '' WHERE name = ? AND value = ?", (name, value)).rowcount)
