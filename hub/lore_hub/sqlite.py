"""The hub on one SQLite file."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from lore.errors import BadFile, Locked, LoreError, Unwritable
from lore_hub.database import Database, Sql

_PATIENCE = 30
# Deleted rows are zeroed in any case. A rewrite also clears copies left by rows that once moved, but stops all writes.
_MAX_REWRITE_BYTES = 256 << 20


class Sqlite(Database):
    binary = "BLOB"
    for_update = ""  # a write transaction already holds the whole file

    def __init__(self, path: Path) -> None:
        self._path = path
        self._idle: list[sqlite3.Connection] = []
        # SQLite's own wait polls, and can starve one writer among many.
        self._writing = threading.Lock()
        try:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        except OSError as error:
            raise BadFile(f"Cannot use {path}: {error.strerror}.") from None
        with self._connection() as db:
            tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
            if tables and "hub_migrations" not in tables:
                raise BadFile(f"{path} is some other program's database.", hint="Name a new file with --db.")
            db.execute("PRAGMA journal_mode = WAL")

    @contextmanager
    def session(self, *, write: bool = False) -> Iterator[Sql]:
        with self._writing if write else nullcontext(), self._connection() as db, db:
            if write:
                db.execute("BEGIN IMMEDIATE")
            yield lambda statement, parameters: db.execute(statement, parameters).fetchall()

    def purge(self) -> None:
        with self._writing, self._connection() as db:
            if self._path.stat().st_size <= _MAX_REWRITE_BYTES:
                db.execute("VACUUM")
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def lock_schema(self, sql: Sql) -> None:
        pass

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            try:
                db = self._idle.pop()
            except IndexError:
                db = sqlite3.connect(self._path, _PATIENCE, isolation_level=None, check_same_thread=False)
                db.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA synchronous = FULL")
            try:
                yield db
            finally:
                self._idle.append(db)
        except sqlite3.Error as error:
            raise _named(error) from error


def _named(error: sqlite3.Error) -> LoreError:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
        return Locked("The hub's database is locked.")
    if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
        return Unwritable(f"The hub cannot write its database: {error}.", hint="Check its permissions and free space.")
    return BadFile(f"The hub cannot use its database: {error}.", hint="Check --db, or restore a backup.")
