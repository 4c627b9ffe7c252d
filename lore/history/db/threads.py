"""Which conversations the index holds."""

import sqlite3
from collections.abc import Iterable

from lore.base import sqlite
from lore.core.model.conversations import DOCUMENT, POSITION_BITS, Thread
from lore.history.db.index_database import PURGE_DUE

_COLUMNS = ", ".join(Thread._fields)
SPAN = f"id BETWEEN :thread << {POSITION_BITS} AND (:thread + 1 << {POSITION_BITS}) - 1"  # one thread's entries


def _select(db: sqlite3.Connection, condition: str, *parameters: object) -> list[Thread]:
    rows = db.execute(f"SELECT {_COLUMNS} FROM threads WHERE {condition} ORDER BY id", parameters)
    return list(map(Thread._make, rows))


def every(db: sqlite3.Connection) -> list[Thread]:
    """Of conversations."""
    return _select(db, "engine != ?", DOCUMENT)


def with_documents(db: sqlite3.Connection) -> list[Thread]:
    return _select(db, "1")


def documents(db: sqlite3.Connection) -> list[Thread]:
    return _select(db, "engine = ?", DOCUMENT)


def get(db: sqlite3.Connection, thread: int) -> Thread | None:
    return next(iter(_select(db, "id = ?", thread)), None)


def of_conversation(db: sqlite3.Connection, conversation: tuple[str, str]) -> list[Thread]:
    return _select(db, "engine = ? AND session = ?", *conversation)


def received(db: sqlite3.Connection) -> list[Thread]:
    return _select(db, "machine != ''")


def create(db: sqlite3.Connection, thread: Thread) -> Thread:
    made = db.execute(f"INSERT INTO threads ({_COLUMNS}) VALUES ({'?, ' * (len(thread) - 1)}NULL)", thread[:-1])
    return thread._replace(id=made.lastrowid or 0)


def update(db: sqlite3.Connection, thread: Thread, *, syncs: bool = False) -> None:
    db.execute(
        """UPDATE threads SET continues = ?, first_at = ?, last_at = ?, size = ?,
           shared = coalesce(shared, CASE WHEN ? THEN 0 END) WHERE id = ?""",
        (thread.continues, thread.first_at, thread.last_at, thread.size, syncs, thread.id),
    )


def move(db: sqlite3.Connection, old: str, new: str) -> None:
    db.execute("UPDATE threads SET project = ? WHERE project = ?", (new, old))


def delete(db: sqlite3.Connection, threads: Iterable[int], *, for_good: bool = False) -> None:
    rows = [{"thread": thread} for thread in threads]
    if for_good:
        db.executemany(f"INSERT OR IGNORE INTO forgotten SELECT key FROM entries WHERE {SPAN}", rows)
    db.executemany(f"DELETE FROM entries WHERE {SPAN}", rows)
    db.executemany("DELETE FROM threads WHERE id = :thread", rows)
    if rows:
        sqlite.set_meta(db, PURGE_DUE, "1")


def has_older(db: sqlite3.Connection, cutoff: int) -> bool:
    return bool(db.execute("SELECT 1 FROM threads WHERE first_at < ? AND engine != ?", (cutoff, DOCUMENT)).fetchone())


def expire(db: sqlite3.Connection, cutoff: int) -> None:
    """Delete what was said before then."""
    for thread in _select(db, "first_at < ? AND engine != ?", cutoff, DOCUMENT):
        where = {"thread": thread.id, "cutoff": cutoff}
        db.execute(f"DELETE FROM entries WHERE {SPAN} AND at < :cutoff", where)
        (first,) = db.execute(f"SELECT min(at) FROM entries WHERE {SPAN}", where).fetchone()
        if first is None:
            delete(db, [thread.id])
        else:
            update(db, thread._replace(first_at=first))
        sqlite.set_meta(db, PURGE_DUE, "1")


def unshared(db: sqlite3.Connection) -> list[Thread]:
    """This machine's threads that were indexed while conversations did not sync."""
    return _select(db, "shared ISNULL AND machine = '' AND engine != ?", DOCUMENT)


def syncs(db: sqlite3.Connection, thread: int) -> bool:
    return bool(_select(db, "id = ? AND shared NOTNULL", thread))


def give_up(db: sqlite3.Connection, thread: int, keys: Iterable[int]) -> None:
    """Delete these entries, and the thread if it has no others."""
    db.executemany("DELETE FROM entries WHERE key = ?", [(key,) for key in keys])
    sqlite.set_meta(db, PURGE_DUE, "1")
    if not db.execute(f"SELECT 1 FROM entries WHERE {SPAN}", {"thread": thread}).fetchone():
        delete(db, [thread])


def due_for_sharing(db: sqlite3.Connection) -> list[tuple[Thread, int]]:
    """Each with the last position that is in the log."""
    rows = db.execute(f"SELECT {_COLUMNS}, shared FROM threads WHERE shared < size ORDER BY id")
    return [(Thread._make(row[:-1]), row[-1]) for row in rows]


def note_shared(db: sqlite3.Connection, thread: Thread, position: int) -> None:
    db.execute("UPDATE threads SET shared = ?, origin = ? WHERE id = ?", (position, thread.origin, thread.id))
