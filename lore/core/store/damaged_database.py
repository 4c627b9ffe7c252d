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

_PATIENCE = 5.0  # seconds
_MAGIC = b"SQLite format 3\0"
_LOCK_BYTES = (512, 1 << 30)  # how many, and where; SQLite holds a lock among them while it has a file in WAL mode open
_KINDS = {"INTEGER": int, "TEXT": str, "BLOB": bytes}


def first_corruption(db: sqlite3.Connection, model: sqlite3.Connection) -> str:
    """The first thing that is wrong with the file, or with its tables beside those of a new one. Empty if none."""
    found = db.execute("PRAGMA integrity_check(1)").fetchone()[0]
    if found != "ok":
        return one_line(found.removeprefix("*** in database main ***"))
    query = "SELECT m.type, m.name, c.name FROM sqlite_master AS m LEFT JOIN pragma_table_info(m.name) AS c"
    lacking = sorted({f"{kind} {name}" for kind, name, _ in set(model.execute(query)) - set(db.execute(query))})
    if lacking:
        return f"the {lacking[-1]} is missing or was changed"
    # SQLite's check passes a text that is no longer UTF-8. Reading it raises.
    for (table,) in model.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage").fetchall():
        if texts := [name for _, name, kind, *_ in model.execute(f"PRAGMA table_info({table})") if kind == "TEXT"]:
            deque(db.execute(f"SELECT {', '.join(texts)} FROM {table}"), maxlen=0)
    return ""


def insert_rows(db: sqlite3.Connection, table: str, rows: Iterable[Sequence[Any]]) -> None:
    """Of two with one key, the first counts."""
    for row in rows:
        db.execute(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(row))})", row)


class DamagedDatabase:
    def __init__(self, path: Path, file: BinaryIO, db: sqlite3.Connection | None) -> None:
        self._path = path
        self._file = file
        self._db = db
        self.unread_tables: list[str] = []  # the tables that could not be copied to their end

    def select(self, query: str) -> Iterator[tuple[Any, ...]]:
        """The rows that come before any damage."""
        with sqlite_errors.suppress_damage():
            yield from self._db.execute(query) if self._db else ()

    def copy_table(self, table: str, into: sqlite3.Connection) -> None:
        """The rows that SQLite still finds."""
        names, kinds = _columns(into, table)
        with sqlite_errors.suppress_damage():
            if self._db:
                rows = self._db.execute(f"SELECT {', '.join(names)} FROM {table}")
                insert_rows(into, table, (row for row in rows if all(map(isinstance, row, kinds))))
                return
        self.unread_tables.append(table)

    def rows_from_raw_pages(self, table: str, model: sqlite3.Connection) -> Iterator[list[Any]]:
        """The rows in any page that have the columns of this table of `model`."""
        _, kinds = _columns(model, table)
        # Such a column is stored as the rowid, and is NULL in the row.
        alias = model.execute("SELECT cid FROM pragma_table_info(?) WHERE pk AND type = 'INTEGER'", (table,)).fetchone()
        for rowid, row in read_raw_pages.rows(self._file, model.execute("PRAGMA page_size").fetchone()[0]):
            if len(row) == len(kinds):
                if alias and row[alias[0]] is None:
                    row[alias[0]] = rowid
                if all(map(isinstance, row, kinds)):
                    yield row

    def save_copy(self) -> Path:
        """Copy it among the backups, which go when anything is erased or forgotten."""
        when = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        copy = self._path.parent / database.BACKUPS / f"damaged-{when}-{os.urandom(2).hex()}-{self._path.name}"
        self._file.seek(0)
        files.write(copy, iter(partial(self._file.read, 1 << 20), b""))
        if (wal := Path(f"{self._path}-wal")).exists() and wal.stat().st_size:
            with open(wal, "rb") as file:
                files.write(f"{copy}-wal", file)
        return copy

    def replace_with(self, sound: sqlite3.Connection) -> None:
        """All or nothing. Through SQLite if it can be, so that a process that waits for the file gets the new one."""
        if self._db:
            sound.backup(self._db)
            sqlite.use_wal(self._db)
            return
        self._file.close()
        database.save_as(sound, self._path)


def _columns(db: sqlite3.Connection, table: str) -> tuple[list[str], list[Any]]:
    """Their names, and the types that their values can have."""
    rows = db.execute('SELECT name, type, "notnull" OR pk FROM pragma_table_info(?)', (table,)).fetchall()
    kinds = [_KINDS[kind] if is_required else _KINDS[kind] | None for _, kind, is_required in rows]
    return [name for name, _, _ in rows], kinds


def saved_copies(root: Path) -> list[Path]:
    return sorted((root / database.BACKUPS).glob("damaged-*.db"))


@contextmanager
def open_exclusively(path: Path, latest: int) -> Iterator[DamagedDatabase]:
    """No other process has it open meanwhile, so no write can fall between the reading and the replacing."""
    # The file outlasts the connection: closing any descriptor of it drops this process's locks.
    with open(path, "r+b") as file, closing(sqlite3.connect(path, timeout=_PATIENCE, isolation_level=None)) as db:
        if (header := file.read(64)).startswith(_MAGIC) and (version := int.from_bytes(header[60:])) > latest:
            raise NewerFormat(f"{path} was written by a newer lore (format {version}; this one reads {latest}).")
        db.text_factory = _lenient_text
        db.execute(facts_in_force.FULL_FSYNC)
        if not (is_usable := _lock(db, path)):
            db.close()
            _lock_bytes(file, path)
        yield DamagedDatabase(path, file, db if is_usable else None)


@contextmanager
def open_backup(path: Path) -> Iterator[DamagedDatabase]:
    """Open an automatic backup, which may be damaged as well."""
    with open(path, "rb") as file, closing(backups.connect(path)) as db:
        db.text_factory = _lenient_text
        yield DamagedDatabase(path, file, db)


def _lenient_text(data: bytes) -> str:
    return data.decode(errors="replace")


def _lock(db: sqlite3.Connection, path: Path) -> bool:
    """False if SQLite does not take the file for a database."""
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
    """A program that opened it before the damage can still write. Windows itself replaces no open file."""
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, *_LOCK_BYTES)
        except (BlockingIOError, PermissionError):
            raise _in_use(path) from None


def _in_use(path: Path) -> Locked:
    hint = "Close `lore tui`, `lore serve` and whatever else uses it, then run `lore doctor` again."
    return Locked(f"Another program has {path} open.", hint=hint)
