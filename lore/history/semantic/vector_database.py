"""Opening vectors.db. It has no migrations: a file that is damaged, or of another format, is made again."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from lore.base import files
from lore.core.store import facts_in_force
from lore.errors import Damaged
from lore.history.db import index_database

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
    """Open the file. It has no WAL, so that what is deleted has left the disk when its transaction ends."""
    try:
        db, version = facts_in_force.connect(str(root / FILE), timeout=files.LOCK_TIMEOUT)
        with closing(db):
            if version != VERSION:
                raise _damage_error(root, "it is of another format")
            db.execute("PRAGMA secure_delete = ON")
            yield db
    except sqlite3.DatabaseError as error:
        if not index_database.is_corruption(error):
            raise
        raise _damage_error(root, str(error)) from error


def create(root: Path) -> None:
    """Make an empty database in the place of any that is there. Nobody sees it before it has its tables."""
    new_file = root / f"{FILE}.new"
    files.remove(new_file)
    os.close(os.open(new_file, os.O_CREAT | os.O_WRONLY, 0o600))
    with closing(sqlite3.connect(new_file, isolation_level=None)) as db:
        db.executescript(_SCHEMA)
    discard(root)
    new_file.replace(root / FILE)


def discard(root: Path) -> None:
    for name in (FILE, f"{FILE}-journal"):
        (root / name).unlink(missing_ok=True)


def _damage_error(root: Path, cause: str) -> Damaged:
    return Damaged(f"{root / FILE} cannot be used: {cause}.", hint="Run `lore index --rebuild`, which makes it again.")
