"""The table of threads: which conversations and documents the index holds, and how far each has synced."""

import json
import sqlite3
from collections.abc import Iterable

from lore.base import sqlite
from lore.core.model.conversations import DOCUMENT, FROM_PROJECT_FILE, POSITION_BITS, Thread
from lore.history.db.index_database import PURGE_DUE

_COLUMNS = ", ".join(Thread._fields)
ENTRY_ID_RANGE = (
    f"id BETWEEN :thread << {POSITION_BITS} AND (:thread + 1 << {POSITION_BITS}) - 1"  # one thread's entries
)


def _select(db: sqlite3.Connection, condition: str, *parameters: object) -> list[Thread]:
    rows = db.execute(f"SELECT {_COLUMNS} FROM threads WHERE {condition} ORDER BY id", parameters)
    return list(map(Thread._make, rows))


def without_documents(db: sqlite3.Connection) -> list[Thread]:
    """Return the threads of all conversations."""
    return _select(db, "engine != ?", DOCUMENT)


def with_documents(db: sqlite3.Connection) -> list[Thread]:
    """Return the threads of all conversations and of all documents."""
    return _select(db, "1")


def documents(db: sqlite3.Connection) -> list[Thread]:
    return _select(db, "engine = ?", DOCUMENT)


def get(db: sqlite3.Connection, thread_id: int) -> Thread | None:
    return next(iter(_select(db, "id = ?", thread_id)), None)


def by_ids(db: sqlite3.Connection, thread_ids: Iterable[int]) -> list[Thread]:
    return _select(db, "id IN (SELECT value FROM json_each(?))", json.dumps(list(thread_ids)))


def ids_outside(db: sqlite3.Connection, since: int, until: int) -> list[int]:
    """Return the ids of the threads that ended before a period, or began after it."""
    rows = db.execute("SELECT id FROM threads WHERE last_at < ? OR first_at > ?", (since, until))
    return [thread_id for (thread_id,) in rows]


def ids_from_project_files(db: sqlite3.Connection) -> list[int]:
    rows = db.execute("SELECT id FROM threads WHERE session GLOB ?", (f"*{FROM_PROJECT_FILE}",))
    return [thread_id for (thread_id,) in rows]


def of_conversation(db: sqlite3.Connection, conversation: tuple[str, str]) -> list[Thread]:
    return _select(db, "engine = ? AND session = ?", *conversation)


def has_session(db: sqlite3.Connection, session: str) -> bool:
    return bool(_select(db, "session = ?", session))


def copies_in_project_files(db: sqlite3.Connection) -> list[Thread]:
    """Return the threads from files inside projects whose original is in the index too."""
    from_files = by_ids(db, ids_from_project_files(db))
    return [thread for thread in from_files if has_session(db, thread.original_session)]


def received(db: sqlite3.Connection) -> list[Thread]:
    """Return the threads that came from other machines."""
    return _select(db, "machine != ''")


def create(db: sqlite3.Connection, thread: Thread) -> Thread:
    """Store a thread, and return it with its new id."""
    without_id = thread[:-1]
    placeholders = "?, " * len(without_id)
    cursor = db.execute(f"INSERT INTO threads ({_COLUMNS}) VALUES ({placeholders}NULL)", without_id)
    return thread._replace(id=cursor.lastrowid or 0)


def update(db: sqlite3.Connection, thread: Thread, *, syncs: bool = False) -> None:
    """Store a thread's times and size, and what it continues. Once it `syncs`, it does so for good."""
    db.execute(
        """UPDATE threads SET continues = ?, first_at = ?, last_at = ?, size = ?,
           shared = coalesce(shared, CASE WHEN ? THEN 0 END) WHERE id = ?""",
        (thread.continues, thread.first_at, thread.last_at, thread.size, syncs, thread.id),
    )


def move_project(db: sqlite3.Connection, old: str, new: str) -> None:
    db.execute("UPDATE threads SET project = ? WHERE project = ?", (new, old))


def delete(db: sqlite3.Connection, thread_ids: Iterable[int], *, forget: bool = False) -> None:
    """Delete these threads with their entries. Entries that are forgotten can never be stored again."""
    rows = [{"thread": thread_id} for thread_id in thread_ids]
    if forget:
        db.executemany(f"INSERT OR IGNORE INTO forgotten SELECT key FROM entries WHERE {ENTRY_ID_RANGE}", rows)
    db.executemany(f"DELETE FROM entries WHERE {ENTRY_ID_RANGE}", rows)
    db.executemany("DELETE FROM threads WHERE id = :thread", rows)
    if rows:
        sqlite.set_meta(db, PURGE_DUE, "1")


def has_older(db: sqlite3.Connection, cutoff: int) -> bool:
    """Return whether any conversation began before the cutoff."""
    if not cutoff:
        return False
    query = "SELECT 1 FROM threads WHERE first_at < ? AND engine != ?"
    return bool(db.execute(query, (cutoff, DOCUMENT)).fetchone())


def expire(db: sqlite3.Connection, cutoff: int) -> None:
    """Delete what was said before the cutoff."""
    if not cutoff:
        return
    for thread_id in ids_begun_before(db, cutoff):
        expire_one(db, thread_id, cutoff)


def ids_begun_before(db: sqlite3.Connection, cutoff: int) -> list[int]:
    """Return the ids of the conversations' threads that began before the cutoff."""
    return [thread.id for thread in _select(db, "first_at < ? AND engine != ?", cutoff, DOCUMENT)]


def expire_one(db: sqlite3.Connection, thread_id: int, cutoff: int) -> None:
    """Delete what was said in a thread before the cutoff, and the thread if that is all."""
    parameters = {"thread": thread_id, "cutoff": cutoff}
    db.execute(f"DELETE FROM entries WHERE {ENTRY_ID_RANGE} AND at < :cutoff", parameters)
    (first_at,) = db.execute(f"SELECT min(at) FROM entries WHERE {ENTRY_ID_RANGE}", parameters).fetchone()
    if first_at is None:
        delete(db, [thread_id])
    else:
        db.execute("UPDATE threads SET first_at = ? WHERE id = ?", (first_at, thread_id))
    sqlite.set_meta(db, PURGE_DUE, "1")


def not_syncing(db: sqlite3.Connection) -> list[Thread]:
    """Return this machine's threads that were indexed while conversations did not sync."""
    unshared = _select(db, "shared ISNULL AND machine = '' AND engine != ?", DOCUMENT)
    return [thread for thread in unshared if not thread.is_from_project_file]


def is_syncing(db: sqlite3.Connection, thread_id: int) -> bool:
    return bool(_select(db, "id = ? AND shared NOTNULL", thread_id))


def delete_entries(db: sqlite3.Connection, thread_id: int, keys: Iterable[int]) -> None:
    """Delete these entries, and the thread if it has no others."""
    db.executemany("DELETE FROM entries WHERE key = ?", [(key,) for key in keys])
    sqlite.set_meta(db, PURGE_DUE, "1")
    query = f"SELECT 1 FROM entries WHERE {ENTRY_ID_RANGE}"
    if not db.execute(query, {"thread": thread_id}).fetchone():
        delete(db, [thread_id])


def due_for_publishing(db: sqlite3.Connection) -> list[tuple[Thread, int]]:
    """Return the threads that sync and have new entries, each with its last position that is in the log."""
    rows = db.execute(f"SELECT {_COLUMNS}, shared FROM threads WHERE shared < size ORDER BY id")
    return [(Thread._make(row[:-1]), row[-1]) for row in rows]


def mark_published(db: sqlite3.Connection, thread: Thread, position: int) -> None:
    """Record that the log has a thread up to this position."""
    statement = "UPDATE threads SET shared = ?, origin = ? WHERE id = ?"
    db.execute(statement, (position, thread.origin, thread.id))
