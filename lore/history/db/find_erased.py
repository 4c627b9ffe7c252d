"""Finding in the index what is erased or forgotten."""

import sqlite3
from collections.abc import Iterator


def texts_containing(db: sqlite3.Connection, part: str) -> Iterator[str]:
    """Yield each entry's text or file that has this in it."""
    for column in ("text", "file"):
        for (text,) in db.execute(f"SELECT {column} FROM entries WHERE instr({column}, ?)", (part,)):
            yield text


def forgotten_keys(db: sqlite3.Connection) -> list[int]:
    """Return the keys of the entries that not even a fork may bring back."""
    return [key for (key,) in db.execute("SELECT key FROM forgotten")]
