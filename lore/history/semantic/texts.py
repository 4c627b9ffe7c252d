"""The texts that vectors are made from, as index.db and lore.db have them now."""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from lore.core.model.conversations import POSITION_BITS, PROSE, Entry

_SELECT_PROSE = f"SELECT * FROM entries WHERE role IN {PROSE} AND id > ? AND id <= ?"
_SELECT_NOTES = (
    "SELECT key, scope, text, 0 FROM facts WHERE class IN ('memory', 'filemap')",
    "SELECT key, scope, text, 1 FROM beliefs WHERE status = 'active'",
)
_PAGE_ROWS = 500


class Note(NamedTuple):
    """A fact or a belief."""

    key: str
    scope: str
    text: str
    is_belief: bool

    @property
    def name(self) -> tuple[str, str]:
        return self.key, self.scope


def prose(index: sqlite3.Connection, thread_id: int, after: int, through: int, limit: int = -1) -> Iterator[Entry]:
    """Yield a thread's prompts, answers and summaries between two positions, in order."""
    first = thread_id << POSITION_BITS
    rows = index.execute(f"{_SELECT_PROSE} ORDER BY id LIMIT ?", (first + after, first + through, limit))
    return map(Entry._make, rows)


def last_prose(index: sqlite3.Connection, thread_id: int, through: int) -> Entry | None:
    first = thread_id << POSITION_BITS
    row = index.execute(f"{_SELECT_PROSE} ORDER BY id DESC LIMIT 1", (first, first + through)).fetchone()
    return Entry._make(row) if row else None


def notes(db: sqlite3.Connection) -> Iterator[Note]:
    """Yield the facts and beliefs. No statement stays open between them, since the caller may wait for a model."""
    for select in _SELECT_NOTES:
        query = f"{select} AND (key, scope) > (?, ?) ORDER BY key, scope LIMIT {_PAGE_ROWS}"
        last = ("", "")
        while page := list(map(Note._make, db.execute(query, last))):
            yield from page
            last = page[-1].name


def note(db: sqlite3.Connection, name: tuple[str, str]) -> Note | None:
    query = " UNION ALL ".join(f"{select} AND key = ? AND scope = ?" for select in _SELECT_NOTES)
    row = db.execute(query, name * len(_SELECT_NOTES)).fetchone()
    return Note._make(row) if row else None
