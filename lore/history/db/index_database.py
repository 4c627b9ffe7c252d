"""Opening, migrating and purging index.db, and the lock that its one writer holds. Readers never wait for it."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from lore.base import files, sqlite
from lore.core.store import damage_notices, facts_in_force
from lore.errors import Damaged, Locked, NewerFormat
from lore.history.db import postings

if TYPE_CHECKING:
    from lore.base.turns import Turns

FILE = "index.db"
LOCK_FILE = "index.lock"
VERSION = 2  # the number of the last migration
LOCK_TIMEOUT = 900.0  # seconds; a first index of a large history holds the lock for minutes
_SILENT_WAIT = 1.0  # seconds of waiting for the lock before the caller hears of it
_WRITER_SETTINGS = "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA cache_size = -16000"

# The names in `meta`.
PURGE_DUE = "purge_due"  # deleted text is still in the word index, or in free pages
PURGED_AT = "purged_at"
RECEIVED_THROUGH = "received_through"  # the place in the log up to which its conversations are in the index


@contextmanager
def reading(root: Path) -> Iterator[sqlite3.Connection]:
    """Open the index for reading, as one consistent view. An index that does not exist reads as an empty one."""
    # The migrations so far only make reading faster, so they are left to the next writer.
    with _reporting_damage(root), closing(_connect_or_empty(root)) as db:
        db.execute("BEGIN")
        yield db


@contextmanager
def between_views(db: sqlite3.Connection) -> Iterator[None]:
    """End a reader's view of the index, and afterwards begin one that has what was written meanwhile."""
    db.execute("COMMIT")
    yield
    db.execute("BEGIN")


@contextmanager
def writing(
    root: Path, *, timeout: float = LOCK_TIMEOUT, on_wait: Callable[[], None] = lambda: None
) -> Iterator[sqlite3.Connection]:
    """Take the writer's lock, and open the index, which is made or migrated if need be."""
    files.make_folder(root)
    for name in (LOCK_FILE, FILE):
        # Not if it exists: closing any descriptor of a file drops this process's locks on it.
        if not (root / name).exists():
            os.close(os.open(root / name, os.O_CREAT | os.O_WRONLY, 0o600))
    with locked(root, timeout, on_wait), _reporting_damage(root):
        if damage_notices.index_is_missing(root):
            damage_notices.note_lost_index(root)
        db, version = _connect(root)
        with closing(db):
            # Only a new file takes it. It comes first, since the cache's size is turned into a number of pages.
            db.execute("PRAGMA page_size = 16384")
            db.executescript(_WRITER_SETTINGS)
            if version < VERSION:
                sqlite.use_wal(db)
                _migrate(db, version)
            damage_notices.note_index_made(root)
            yield db


@contextmanager
def writing_in_turns(root: Path, *, timeout: float = LOCK_TIMEOUT) -> Iterator[tuple[sqlite3.Connection, "Turns"]]:
    """Open the index for a long job. Each of its turns holds the writer's lock, and is one transaction."""
    from lore.base.turns import Turns

    with writing(root, timeout=timeout):  # which makes or migrates it
        db, _ = _connect(root)

    @contextmanager
    def turn() -> Iterator[None]:
        with locked(root, timeout), sqlite.transaction(db):
            yield

    with closing(db), _reporting_damage(root):
        db.executescript(_WRITER_SETTINGS)
        yield db, Turns(turn)


def begin_write(db: sqlite3.Connection) -> None:
    db.execute("BEGIN IMMEDIATE")


def commit(db: sqlite3.Connection) -> None:
    db.execute("COMMIT")


@contextmanager
def locked(root: Path, timeout: float = LOCK_TIMEOUT, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Hold SQLite's lock on an empty file. It ends with its process, and costs a search no import."""
    deadline = time.monotonic() + timeout
    wait_per_try = min(timeout, _SILENT_WAIT)
    lock = sqlite3.connect(root / LOCK_FILE, timeout=wait_per_try, isolation_level=None)
    with closing(lock):
        while True:
            try:
                lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
                break
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
                if time.monotonic() >= deadline:
                    raise Locked("Another process is still indexing.") from None
                on_wait()
        yield


def _connect_or_empty(root: Path) -> sqlite3.Connection:
    """Return the index, or an empty index in memory if there is none yet."""
    if (root / FILE).exists():
        db, version = _connect(root)
        if version:
            return db
        db.close()
    return _empty(VERSION)


def empty_like(db: sqlite3.Connection) -> sqlite3.Connection:
    """Return an empty index in memory, in the format of this one, which may not be migrated yet."""
    return _empty(sqlite.pragma(db, "user_version"))


def _empty(version: int) -> sqlite3.Connection:
    db = sqlite3.connect(":memory:", isolation_level=None)
    _migrate(db, 0, version)
    return db


def _connect(root: Path) -> tuple[sqlite3.Connection, int]:
    db, version = facts_in_force.connect(str(root / FILE), timeout=files.LOCK_TIMEOUT)
    if version > VERSION:
        db.close()
        raise NewerFormat(f"{root / FILE} was written by a newer lore (format {version}; this one reads {VERSION}).")
    if not version and _has_tables_without_version(db):
        db.close()
        raise damage_error(root, "it has lost its version")
    return db, version


def _has_tables_without_version(db: sqlite3.Connection) -> bool:
    # One statement, since another process may be making the tables.
    query = "SELECT 1 FROM sqlite_master, pragma_user_version WHERE NOT user_version"
    return bool(db.execute(query).fetchall())


def _migrate(db: sqlite3.Connection, version: int, last: int = VERSION) -> None:
    """Run the migrations that come after `version`, up to the `last`. A released migration is never edited."""
    folder = Path(__file__).with_name("migrations")
    scripts = [path.read_text("utf-8") for path in sorted(folder.glob("*.sql"))]
    with db:
        db.executescript("\n".join(["BEGIN IMMEDIATE;", *scripts[version:last]]))
        if not version:
            sqlite.mark_always_zeroed(db)
            postings.rebuild(db)
        db.execute(f"PRAGMA user_version = {last}")


@contextmanager
def _reporting_damage(root: Path) -> Iterator[None]:
    """Turn SQLite's errors about a corrupt file into `Damaged`."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        if not is_corruption(error):
            raise
        raise damage_error(root, str(error)) from error


def is_corruption(error: sqlite3.DatabaseError) -> bool:
    primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return primary_code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def damage_error(root: Path, cause: str) -> Damaged:
    return Damaged(f"{root / FILE} is damaged: {cause}.")
