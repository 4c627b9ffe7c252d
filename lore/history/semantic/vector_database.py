"""Opening vectors.db. It has no migrations: a file that is damaged, or of another format, is begun afresh."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from lore.base import files
from lore.core.store import facts_in_force
from lore.errors import Damaged

FILE = "vectors.db"
VERSION = 1  # raise it also when texts are cut, or vectors packed, in another way
_SCHEMA = f"""
PRAGMA page_size = 16384;
PRAGMA auto_vacuum = FULL;
BEGIN IMMEDIATE;
CREATE TABLE pieces (
    id INTEGER PRIMARY KEY, role TEXT NOT NULL, at INTEGER NOT NULL, digest BLOB NOT NULL, vector BLOB NOT NULL
);
CREATE TABLE marks (thread INTEGER PRIMARY KEY, name TEXT NOT NULL, position INTEGER NOT NULL);
CREATE TABLE notes (
    key TEXT, scope TEXT, digest BLOB NOT NULL,
    compared INTEGER NOT NULL,  -- the dreamer has set it against its nearest, or has no need to
    vector BLOB,                -- NULL if the model may not see it
    UNIQUE (scope, key)
);
CREATE INDEX notes_to_compare ON notes (scope) WHERE NOT compared;
CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL);
PRAGMA user_version = {VERSION};
COMMIT;
"""


def exists(root: Path) -> bool:
    return (root / FILE).exists()


@contextmanager
def opened(root: Path) -> Iterator[sqlite3.Connection]:
    """With no WAL, so that what is deleted has left the disk when its transaction ends."""
    try:
        db, version = facts_in_force.connect(str(root / FILE), patience=files.PATIENCE)
        with closing(db):
            if version != VERSION:
                raise _damaged(root, "it is of another format")
            db.execute("PRAGMA secure_delete = ON")
            yield db
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise
        raise _damaged(root, str(error)) from error


def create(root: Path) -> None:
    """In the place of any that is there. Nobody sees it before it has its tables."""
    fresh = root / f"{FILE}.new"
    files.remove(fresh)
    os.close(os.open(fresh, os.O_CREAT | os.O_WRONLY, 0o600))
    with closing(sqlite3.connect(fresh, isolation_level=None)) as db:
        db.executescript(_SCHEMA)
    discard(root)
    fresh.replace(root / FILE)


def discard(root: Path) -> None:
    for name in (FILE, f"{FILE}-journal"):
        (root / name).unlink(missing_ok=True)


def _damaged(root: Path, cause: str) -> Damaged:
    return Damaged(f"{root / FILE} cannot be used: {cause}.", hint="Run `lore index --rebuild`, which makes it again.")
