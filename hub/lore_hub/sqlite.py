"""The hub on one SQLite file."""

import logging
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from lore.errors import BadFile, Locked, LoreError, Unwritable
from lore_hub.database import DISPENSABLE_WAIT_MS, Database, Sql

_TIMEOUT = 10
# Deleted rows are zeroed in any case. A rewrite also clears copies left by rows that once moved, but stops all writes.
_MAX_REWRITE_BYTES = 256 << 20
# Beyond the first two seconds, purging takes at most a tenth of the time, however often an account deletes.
_PURGE_COST_FACTOR = 10
_PURGE_CREDIT = 20  # seconds
# Counted in the deletion's own transaction, so that a purge that fails or is killed is made up for.
_DELETIONS = """
    CREATE TABLE IF NOT EXISTS deletions AS SELECT 0 AS count;
    CREATE TRIGGER IF NOT EXISTS count_deletions AFTER DELETE ON envelopes
    BEGIN UPDATE deletions SET count = count + 1; END;
"""
_log = logging.getLogger("lore-hub")


class Sqlite(Database):
    dialect = "sqlite"
    binary_type = "BLOB"
    for_update = ""  # a write transaction already holds the whole file
    joined_hex = "group_concat(hex({}), '')"

    def __init__(self, path: Path) -> None:
        self._path = path
        self._idle: list[sqlite3.Connection] = []
        # SQLite's own wait polls, and can starve one writer among many.
        self._writing = threading.Lock()
        self._paid_until = 0.0
        try:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
            self._inode = path.stat().st_ino
        except OSError as error:
            raise BadFile(f"Cannot use {path}: {error.strerror}.") from None
        with self._connection() as db:
            tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
            if tables and "hub_migrations" not in tables:
                raise BadFile(f"{path} is some other program's database.", hint="Name a new file with --db.")
            db.execute("PRAGMA journal_mode = WAL")

    def migrate(self) -> None:
        super().migrate()
        with self._connection() as db:
            db.executescript(_DELETIONS)

    @contextmanager
    def session(self, *, write: bool = False) -> Iterator[Sql]:
        with self._write_lock() if write else nullcontext(), self._connection() as db, db:
            if write:
                db.execute("BEGIN IMMEDIATE")
            yield lambda statement, parameters: db.execute(statement, parameters).fetchall()

    @contextmanager
    def dispensable_write(self) -> Iterator[Sql]:
        with self._write_lock(DISPENSABLE_WAIT_MS / 1000), self._connection() as db, _without_waiting(db), db:
            db.execute("BEGIN IMMEDIATE")
            yield lambda statement, parameters: db.execute(statement, parameters).fetchall()

    def purge(self) -> None:
        began = time.monotonic()
        if self._paid_until - began > _PURGE_CREDIT or not self.query("SELECT 1 FROM deletions WHERE count"):
            return
        try:
            with self._write_lock(), self._connection() as db:
                self._purge(db)
        except LoreError as error:
            _log.warning("Deleted envelopes are not yet out of the files. %s", error.message)
        cost = _PURGE_COST_FACTOR * (time.monotonic() - began)
        self._paid_until = max(self._paid_until, began) + cost

    def _purge(self, db: sqlite3.Connection) -> None:
        (count,) = db.execute("SELECT count FROM deletions").fetchone()
        _empty_wal(db)  # also first, or each try that a reader blocks would add a copy of the file to the WAL
        if self._path.stat().st_size <= _MAX_REWRITE_BYTES:
            db.execute("VACUUM")
            _empty_wal(db)
        db.execute("UPDATE deletions SET count = count - ?", (count,))

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def lock_schema(self, sql: Sql) -> None:
        pass

    @contextmanager
    def _write_lock(self, timeout: float = _TIMEOUT) -> Iterator[None]:
        if not self._writing.acquire(timeout=timeout):
            raise Locked("The hub's database is locked.")
        try:
            yield
        finally:
            self._writing.release()

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        if not self._path.exists() or self._path.stat().st_ino != self._inode:
            # An open connection would go on acknowledging writes to a file that nobody can find.
            raise Unwritable(f"{self._path} was removed or replaced. Restart the hub.")
        try:
            try:
                db = self._idle.pop()
            except IndexError:
                db = _connect(self._path)
            try:
                yield db
            finally:
                self._idle.append(db)
        except sqlite3.Error as error:
            raise _to_lore_error(error) from error


def _connect(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=_TIMEOUT, isolation_level=None, check_same_thread=False)
    db.execute("PRAGMA foreign_keys = ON")
    db.execute("PRAGMA secure_delete = ON")
    db.execute("PRAGMA synchronous = FULL")
    db.execute("PRAGMA fullfsync = ON")  # on macOS a plain fsync leaves the data in the drive's cache
    return db


@contextmanager
def _without_waiting(db: sqlite3.Connection) -> Iterator[None]:
    """Wait neither for the disk nor long for another process. With a WAL, that puts no other transaction at risk."""
    try:
        db.execute("PRAGMA synchronous = NORMAL")
        db.execute(f"PRAGMA busy_timeout = {DISPENSABLE_WAIT_MS}")
        yield
    finally:
        db.execute("PRAGMA synchronous = FULL")
        db.execute(f"PRAGMA busy_timeout = {_TIMEOUT * 1000}")


def _empty_wal(db: sqlite3.Connection) -> None:
    # A long reader, such as a backup, should not hold up every write.
    db.execute("PRAGMA busy_timeout = 1000")
    try:
        if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            raise Locked("A reader holds the WAL.")
    finally:
        db.execute(f"PRAGMA busy_timeout = {_TIMEOUT * 1000}")


def _to_lore_error(error: sqlite3.Error) -> LoreError:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
        return Locked("The hub's database is locked.")
    if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
        return Unwritable(f"The hub cannot write its database: {error}.", hint="Check its permissions and free space.")
    return BadFile(f"The hub cannot use its database: {error}.", hint="Check --db, or restore a backup.")
