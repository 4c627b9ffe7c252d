"""Reading another tool's SQLite file without changing it, or making files beside it."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from lore.errors import BadFile

MAGIC = b"SQLite format 3\0"
Row = dict[str, Any]


@contextmanager
def open_read_only(path: Path) -> Iterator[sqlite3.Connection]:
    """Yield a connection to the file. It is to a copy if there is a write-ahead log, which cannot be read otherwise."""
    wal = Path(f"{path}-wal")
    with tempfile.TemporaryDirectory() as folder:
        uri = f"{path.absolute().as_uri()}?immutable=1"
        if wal.exists() and os.path.getsize(wal):
            shutil.copyfile(wal, Path(folder, "copy-wal"))
            copy = Path(folder, "copy")
            shutil.copyfile(path, copy)
            uri = copy.as_uri()
        try:
            with closing(sqlite3.connect(uri, uri=True)) as db:
                db.text_factory = lambda data: data.decode(errors="replace")
                db.execute("PRAGMA trusted_schema = OFF")
                yield db
        except sqlite3.DatabaseError as error:
            hint = "What was read before that is in. Close the program that uses it, or import a backup of it."
            raise BadFile(f"{path} cannot be read: {error}.", hint=hint) from None


def table_names(db: sqlite3.Connection) -> set[str]:
    return {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}


def rows(db: sqlite3.Connection, table: str, clauses: str = "", *parameters: object) -> Iterator[Row]:
    """Yield a table's rows, or none if there is no such table.

    Columns came with versions, so a row may lack any. It has none that is NULL.
    """
    if not db.execute("SELECT 1 FROM pragma_table_info(?)", (table,)).fetchone():
        return
    cursor = db.execute(f"SELECT * FROM {table} {clauses}", parameters)
    names = [column[0] for column in cursor.description]
    for row in cursor:
        yield {name: value for name, value in zip(names, row, strict=True) if value is not None}
