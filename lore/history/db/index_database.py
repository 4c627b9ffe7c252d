"""Opening index.db, and the lock that its one writer holds. Readers never wait for it."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from lore.base import files, sqlite
from lore.core.store import damage_notices, facts_in_force
from lore.errors import Damaged, Locked, NewerFormat
from lore.history.db import postings

FILE = "index.db"
LOCK = "index.lock"
VERSION = 1  # the number of the last migration
PATIENCE = 900.0  # seconds; a first index of a large history holds the lock for minutes
PURGE_DUE = "purge_due"  # deleted text is still in the word index, or in free pages
PURGED_AT = "purged_at"
RECEIVED = "received_through"  # the place in the log up to which its conversations are in the index
_QUIET_WAIT = 1.0


@contextmanager
def reading(root: Path) -> Iterator[sqlite3.Connection]:
    """One consistent view. An index that does not exist reads as an empty one."""
    with _damage_named(root):
        db, version = _connect(root) if (root / FILE).exists() else (None, 0)
        if db is None or not version:
            if db:
                db.close()
            db = sqlite3.connect(":memory:", isolation_level=None)
            _migrate(db, 0)
        with closing(db):
            if 0 < version < VERSION:
                with writing(root):
                    pass
            db.execute("BEGIN")
            yield db


@contextmanager
def writing(
    root: Path, *, patience: float = PATIENCE, waiting: Callable[[], None] = lambda: None
) -> Iterator[sqlite3.Connection]:
    files.make_folder(root)
    for name in (LOCK, FILE):
        # Not if it exists: closing any descriptor of a file drops this process's locks on it.
        if not (root / name).exists():
            os.close(os.open(root / name, os.O_CREAT | os.O_WRONLY, 0o600))
    with _locked(root, patience, waiting), _damage_named(root):
        if damage_notices.index_is_missing(root):
            damage_notices.note_lost_index(root)
        db, version = _connect(root)
        with closing(db):
            if version < VERSION:
                db.execute("PRAGMA page_size = 16384")  # only a new file takes it
                sqlite.use_wal(db)
                _migrate(db, version)
            damage_notices.note_index_made(root)
            db.executescript("PRAGMA synchronous = NORMAL; PRAGMA cache_size = -16000")
            yield db


@contextmanager
def _locked(root: Path, patience: float, waiting: Callable[[], None]) -> Iterator[None]:
    """SQLite's lock on an empty file. It ends with its process, and costs a search no import."""
    deadline = time.monotonic() + patience
    with closing(sqlite3.connect(root / LOCK, timeout=min(patience, _QUIET_WAIT), isolation_level=None)) as lock:
        while True:
            try:
                lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
                break
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
                if time.monotonic() >= deadline:
                    raise Locked("Another process is still indexing.") from None
                waiting()
        yield


def _connect(root: Path) -> tuple[sqlite3.Connection, int]:
    db, version = facts_in_force.connect(str(root / FILE), patience=files.PATIENCE)
    if version > VERSION:
        db.close()
        raise NewerFormat(f"{root / FILE} was written by a newer lore (format {version}; this one reads {VERSION}).")
    # One statement, since another process may be making the tables.
    if not version and db.execute("SELECT 1 FROM sqlite_master, pragma_user_version WHERE NOT user_version").fetchall():
        db.close()
        raise damaged(root, "it has lost its version")
    return db, version


def _migrate(db: sqlite3.Connection, version: int) -> None:
    """A released migration is never edited."""
    scripts = [path.read_text("utf-8") for path in sorted(Path(__file__).with_name("migrations").glob("*.sql"))]
    with db:
        db.executescript("\n".join(["BEGIN IMMEDIATE;", *scripts[version:]]))
        postings.rebuild(db)
        db.execute(f"PRAGMA user_version = {VERSION}")


@contextmanager
def _damage_named(root: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise
        raise damaged(root, str(error)) from error


def damaged(root: Path, cause: str) -> Damaged:
    return Damaged(f"{root / FILE} is damaged: {cause}.")


def purge(db: sqlite3.Connection, now: int) -> bool:
    """Leave no trace of deleted text. FTS5 keeps deleted words, so they are indexed afresh. False while it is read."""
    with sqlite.transaction(db):
        postings.rebuild(db)
    if not sqlite.purge(db):
        return False
    with sqlite.transaction(db):
        sqlite.set_meta(db, PURGE_DUE, "")
        sqlite.set_meta(db, PURGED_AT, str(now))
    return True
