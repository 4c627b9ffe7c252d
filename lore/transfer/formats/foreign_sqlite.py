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
def opened(path: Path) -> Iterator[sqlite3.Connection]:
    """What is still in its write-ahead log can be read only from a copy."""
    wal = Path(f"{path}-wal")
    with tempfile.TemporaryDirectory() as folder:
        uri = f"{path.absolute().as_uri()}?immutable=1"
        if wal.exists() and os.path.getsize(wal):
            shutil.copyfile(wal, Path(folder, "copy-wal"))
            uri = Path(shutil.copyfile(path, Path(folder, "copy"))).as_uri()
        try:
            with closing(sqlite3.connect(uri, uri=True)) as db:
                db.text_factory = lambda data: data.decode(errors="replace")
                db.execute("PRAGMA trusted_schema = OFF")
                yield db
        except sqlite3.DatabaseError as error:
            hint = "What was read before that is in. Close the program that uses it, or import a backup of it."
            raise BadFile(f"{path} cannot be read: {error}.", hint=hint) from None


def tables(db: sqlite3.Connection) -> set[str]:
    return {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}


def rows(db: sqlite3.Connection, table: str, rest: str = "", *parameters: object) -> Iterator[Row]:
    """None if there is no such table. Columns came with versions, so a row may lack any; it has none that is NULL."""
    if db.execute("SELECT 1 FROM pragma_table_info(?)", (table,)).fetchone():
        cursor = db.execute(f"SELECT * FROM {table} {rest}", parameters)
        names = [each[0] for each in cursor.description]
        for row in cursor:
            yield {name: value for name, value in zip(names, row, strict=True) if value is not None}
