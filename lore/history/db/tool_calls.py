"""The commands and edits of a thread, without its other entries."""

import sqlite3
from collections.abc import Sequence

from lore.core.model.conversations import ThreadEntry
from lore.history.db.threads import ENTRY_ID_RANGE


def count(db: sqlite3.Connection, thread_id: int, roles: Sequence[str], *, since: int) -> int:
    query = f"SELECT count(*) FROM entries WHERE {ENTRY_ID_RANGE} AND role IN ({_listed(roles)}) AND at >= :since"
    return int(db.execute(query, {"thread": thread_id, "since": since}).fetchone()[0])


def of_thread(
    db: sqlite3.Connection, thread_id: int, roles: Sequence[str], *, since: int, containing: str = ""
) -> list[ThreadEntry]:
    """Return the entries in these roles whose text has `containing` in it, in order."""
    query = f"""SELECT * FROM entries WHERE {ENTRY_ID_RANGE} AND role IN ({_listed(roles)}) AND at >= :since
                AND (:text = '' OR instr(text, :text)) ORDER BY id"""
    rows = db.execute(query, {"thread": thread_id, "since": since, "text": containing})
    return list(map(ThreadEntry._make, rows))


def failed_calls(db: sqlite3.Connection, thread_id: int) -> set[int]:
    """Return the numbers of the calls whose result was a failure."""
    query = f"SELECT call FROM entries WHERE {ENTRY_ID_RANGE} AND call AND (role = 'error' OR status)"
    return {call for (call,) in db.execute(query, {"thread": thread_id})}


def _listed(roles: Sequence[str]) -> str:
    return ", ".join(f"'{role}'" for role in roles)
