"""The texts that vectors are made from, as index.db and lore.db have them now."""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from lore.core.model.conversations import POSITION_BITS, PROSE, Entry

_PROSE = f"SELECT * FROM entries WHERE role IN {PROSE} AND id > ? AND id <= ?"
_NOTES = (
    "SELECT key, scope, text, 0 FROM facts WHERE class IN ('memory', 'filemap')",
    "SELECT key, scope, text, 1 FROM beliefs WHERE status = 'active'",
)
_PAGE = 500


class Note(NamedTuple):
    key: str
    scope: str
    text: str
    is_belief: bool

    @property
    def name(self) -> tuple[str, str]:
        return self.key, self.scope


def prose(index: sqlite3.Connection, thread: int, after: int, through: int, limit: int = -1) -> Iterator[Entry]:
    """What was said between two positions, in order."""
    first = thread << POSITION_BITS
    return map(Entry._make, index.execute(f"{_PROSE} ORDER BY id LIMIT ?", (first + after, first + through, limit)))


def last_prose(index: sqlite3.Connection, thread: int, through: int) -> Entry | None:
    first = thread << POSITION_BITS
    row = index.execute(f"{_PROSE} ORDER BY id DESC LIMIT 1", (first, first + through)).fetchone()
    return Entry._make(row) if row else None


def notes(db: sqlite3.Connection) -> Iterator[Note]:
    """No statement stays open between them, since the caller may be waiting for a model."""
    for select in _NOTES:
        query, last = f"{select} AND (key, scope) > (?, ?) ORDER BY key, scope LIMIT {_PAGE}", ("", "")
        while page := list(map(Note._make, db.execute(query, last))):
            yield from page
            last = page[-1].name


def note(db: sqlite3.Connection, name: tuple[str, str]) -> Note | None:
    query = " UNION ALL ".join(f"{each} AND key = ? AND scope = ?" for each in _NOTES)
    row = db.execute(query, name * len(_NOTES)).fetchone()
    return Note._make(row) if row else None
