"""A damaged database: telling that it is one, reading what is left of it, and putting a sound one in its place."""

import os
import sqlite3
import sys
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from lore.base import files, sqlite, sqlite_errors
from lore.base.text import one_line
from lore.core.store import backups, database, facts_in_force, read_raw_pages
from lore.errors import Locked, NewerFormat

_LOCK_TIMEOUT = 5.0  # seconds
_MAGIC = b"SQLite format 3\0"
_LOCK_BYTES = (512, 1 << 30)  # how many, and where; SQLite holds a lock among them while it has a file in WAL mode open
_PYTHON_TYPES = {"INTEGER": int, "TEXT": str, "BLOB": bytes}


def first_corruption(db: sqlite3.Connection, reference: sqlite3.Connection) -> str:
    """Return the first thing that is wrong with the file or its tables, or nothing.

    `reference` is a new database, with the tables that this one should have.
    """
    verdict = db.execute("PRAGMA integrity_check(1)").fetchone()[0]
    if verdict != "ok":
        return one_line(verdict.removeprefix("*** in database main ***"))
    query = "SELECT m.type, m.name, c.name FROM sqlite_master AS m LEFT JOIN pragma_table_info(m.name) AS c"
    lacking = set(reference.execute(query)) - set(db.execute(query))
    if lacking:
        part = max(f"{kind} {name}" for kind, name, _ in lacking)
        return f"the {part} is missing or was changed"
    _read_every_text(db, reference)
    return ""


def _read_every_text(db: sqlite3.Connection, reference: sqlite3.Connection) -> None:
    """Raise if a text is no longer UTF-8. SQLite's own check passes such a text."""
    tables = reference.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage")
    for (table,) in tables.fetchall():
        columns = reference.execute(f"PRAGMA table_info({table})")
        text_columns = [name for _, name, kind, *_ in columns if kind == "TEXT"]
        if text_columns:
            deque(db.execute(f"SELECT {', '.join(text_columns)} FROM {table}"), maxlen=0)


def insert_rows(db: sqlite3.Connection, table: str, rows: Iterable[Sequence[Any]]) -> None:
    """Insert rows into a table. Of two with one key, the first counts."""
    for row in rows:
        db.execute(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(row))})", row)


class DamagedDatabase:
    """A database file that is read as far as it can be. `db` is None if SQLite cannot open it."""

    def __init__(self, path: Path, file: BinaryIO, db: sqlite3.Connection | None) -> None:
        self._path = path
        self._file = file
        self._db = db
        self.unread_tables: list[str] = []  # the tables that could not be copied to their end

    def select(self, query: str) -> Iterator[tuple[Any, ...]]:
        """Yield the rows that come before any damage."""
        with sqlite_errors.suppress_damage():
            if self._db:
                yield from self._db.execute(query)

    def copy_table(self, table: str, into: sqlite3.Connection) -> None:
        """Copy the rows that SQLite still finds."""
        names, types = _columns(into, table)
        with sqlite_errors.suppress_damage():
            if self._db:
                rows = self._db.execute(f"SELECT {', '.join(names)} FROM {table}")
                insert_rows(into, table, (row for row in rows if _has_types(row, types)))
                return
        self.unread_tables.append(table)

    def rows_from_raw_pages(self, table: str, reference: sqlite3.Connection) -> Iterator[list[Any]]:
        """Yield the rows in any page that have the columns of this table of `reference`."""
        _, types = _columns(reference, table)
        # Such a column is stored as the rowid, and is NULL in the row.
        query = "SELECT cid FROM pragma_table_info(?) WHERE pk AND type = 'INTEGER'"
        rowid_column = reference.execute(query, (table,)).fetchone()
        (page_size,) = reference.execute("PRAGMA page_size").fetchone()
        for rowid, row in read_raw_pages.rows(self._file, page_size):
            if len(row) != len(types):
                continue
            if rowid_column and row[rowid_column[0]] is None:
                row[rowid_column[0]] = rowid
            if _has_types(row, types):
                yield row

    def save_copy(self) -> Path:
        """Copy it among the backups, which go when anything is erased or forgotten."""
        when = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        name = f"damaged-{when}-{os.urandom(2).hex()}-{self._path.name}"
        copy = self._path.parent / database.BACKUPS / name
        self._file.seek(0)
        files.write(copy, iter(partial(self._file.read, 1 << 20), b""))
        wal = Path(f"{self._path}-wal")
        if wal.exists() and wal.stat().st_size:
            with open(wal, "rb") as file:
                files.write(f"{copy}-wal", file)
        return copy

    def replace_with(self, sound: sqlite3.Connection) -> None:
        """Put a sound database in its place, all or nothing.

        It goes through SQLite if it can, so that a process that waits for the file gets the new
        one.
        """
        if self._db:
            sound.backup(self._db)
            sqlite.use_wal(self._db)
            return
        self._file.close()
        database.save_as(sound, self._path)


def _has_types(row: Sequence[Any], types: list[Any]) -> bool:
    return all(map(isinstance, row, types))


def _columns(db: sqlite3.Connection, table: str) -> tuple[list[str], list[Any]]:
    """Return the names of a table's columns, and the types that their values can have."""
    query = 'SELECT name, type, "notnull" OR pk FROM pragma_table_info(?)'
    names = []
    types: list[Any] = []
    for name, sql_type, is_required in db.execute(query, (table,)).fetchall():
        names.append(name)
        python_type = _PYTHON_TYPES[sql_type]
        types.append(python_type if is_required else python_type | None)
    return names, types


def saved_copies(root: Path) -> list[Path]:
    return sorted((root / database.BACKUPS).glob("damaged-*.db"))


@contextmanager
def open_exclusively(path: Path, latest: int) -> Iterator[DamagedDatabase]:
    """Open a database that may be damaged, unless its format is newer than `latest`.

    No other process has it open meanwhile, so no write can fall between the reading and the
    replacing.
    """
    # The file outlasts the connection: closing any descriptor of it drops this process's locks.
    with open(path, "r+b") as file, closing(sqlite3.connect(path, timeout=_LOCK_TIMEOUT, isolation_level=None)) as db:
        header = file.read(64)
        version = int.from_bytes(header[60:])
        if header.startswith(_MAGIC) and version > latest:
            raise NewerFormat(f"{path} was written by a newer lore (format {version}; this one reads {latest}).")
        db.text_factory = _lenient_text
        db.execute(facts_in_force.FULL_FSYNC)
        if _lock(db, path):
            yield DamagedDatabase(path, file, db)
        else:
            db.close()
            _lock_bytes(file, path)
            yield DamagedDatabase(path, file, None)


@contextmanager
def open_backup(path: Path) -> Iterator[DamagedDatabase]:
    """Open an automatic backup, which may be damaged as well."""
    with open(path, "rb") as file, closing(backups.connect(path)) as db:
        db.text_factory = _lenient_text
        yield DamagedDatabase(path, file, db)


def _lenient_text(data: bytes) -> str:
    return data.decode(errors="replace")


def _lock(db: sqlite3.Connection, path: Path) -> bool:
    """Take SQLite's exclusive lock. Return False if SQLite does not take the file for a database."""
    try:
        with sqlite_errors.suppress_damage():
            # With writable_schema it puts up with a file that is cut short, and with a schema that it cannot read.
            db.executescript("PRAGMA writable_schema = ON; PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
            return True
    except sqlite3.OperationalError as error:
        if sqlite_errors.result_code(error) != sqlite3.SQLITE_BUSY:
            raise
        raise _in_use(path) from None
    return False


def _lock_bytes(file: BinaryIO, path: Path) -> None:
    """Lock the file without SQLite, since a program that opened it before the damage can still write.

    Windows itself replaces no open file.
    """
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, *_LOCK_BYTES)
        except (BlockingIOError, PermissionError):
            raise _in_use(path) from None


def _in_use(path: Path) -> Locked:
    hint = "Close `lore tui`, `lore serve` and whatever else uses it, then run `lore doctor` again."
    return Locked(f"Another program has {path} open.", hint=hint)
