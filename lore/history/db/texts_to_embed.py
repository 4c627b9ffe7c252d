"""The texts that vectors are made from, as index.db and lore.db have them now."""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from lore.core.model import op_classes
from lore.core.model.conversations import POSITION_BITS, PROSE_ROLES, ThreadEntry

_SELECT_PROSE = f"SELECT * FROM entries WHERE role IN {PROSE_ROLES} AND id > ? AND id <= ?"
_SELECT_NOTES = (
    f"SELECT key, scope, text, 0 FROM facts WHERE class IN {op_classes.FACT_CLASSES}",
    "SELECT key, scope, text, 1 FROM beliefs WHERE status = 'active'",
)
_PAGE_ROWS = 500


class NoteToEmbed(NamedTuple):
    """A fact or a belief."""

    key: str
    scope: str
    text: str
    is_belief: bool

    @property
    def name(self) -> tuple[str, str]:
        return self.key, self.scope


def prose(
    index: sqlite3.Connection, thread_id: int, after: int, through: int, limit: int = -1
) -> Iterator[ThreadEntry]:
    """Yield a thread's prompts, answers and summaries between two positions, in order."""
    first = thread_id << POSITION_BITS
    rows = index.execute(f"{_SELECT_PROSE} ORDER BY id LIMIT ?", (first + after, first + through, limit))
    return map(ThreadEntry._make, rows)


def last_prose(index: sqlite3.Connection, thread_id: int, through: int) -> ThreadEntry | None:
    first = thread_id << POSITION_BITS
    row = index.execute(f"{_SELECT_PROSE} ORDER BY id DESC LIMIT 1", (first, first + through)).fetchone()
    return ThreadEntry._make(row) if row else None


def all_notes(db: sqlite3.Connection) -> Iterator[NoteToEmbed]:
    """Yield the facts and beliefs. No statement stays open between them, since the caller may wait for a model."""
    for select in _SELECT_NOTES:
        query = f"{select} AND (key, scope) > (?, ?) ORDER BY key, scope LIMIT {_PAGE_ROWS}"
        last = ("", "")
        while page := list(map(NoteToEmbed._make, db.execute(query, last))):
            yield from page
            last = page[-1].name


def get_note(db: sqlite3.Connection, name: tuple[str, str]) -> NoteToEmbed | None:
    query = " UNION ALL ".join(f"{select} AND key = ? AND scope = ?" for select in _SELECT_NOTES)
    row = db.execute(query, name * len(_SELECT_NOTES)).fetchone()
    return NoteToEmbed._make(row) if row else None
