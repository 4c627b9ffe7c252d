"""The table of entries: what was said and done in the conversations."""

import json
import sqlite3
from collections.abc import Iterable, Iterator

from lore.base import sqlite
from lore.core.model.conversations import POSITION_BITS, RESULT_ROLES, REWOUND, ThreadEntry
from lore.history.db.index_database import PURGE_DUE, PURGED_AT
from lore.history.db.threads import ENTRY_ID_RANGE

_MAX_CALL_DISTANCE = 200  # entries between a call and its result, since many calls can run at once


def _select(db: sqlite3.Connection, clauses: str, **parameters: object) -> Iterator[ThreadEntry]:
    return map(ThreadEntry._make, db.execute(f"SELECT * FROM entries WHERE {clauses}", parameters))


def add(db: sqlite3.Connection, entries: Iterable[ThreadEntry]) -> None:
    db.executemany("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?)", entries)


def get(db: sqlite3.Connection, entry_id: int) -> ThreadEntry | None:
    return next(_select(db, "id = :id", id=entry_id), None)


def by_key(db: sqlite3.Connection, key: int) -> ThreadEntry | None:
    return next(_select(db, "key = :key", key=key), None)


def by_keys(db: sqlite3.Connection, keys: Iterable[int]) -> dict[int, ThreadEntry]:
    entries = _select(db, "key IN (SELECT value FROM json_each(:keys))", keys=json.dumps(list(keys)))
    return {entry.key: entry for entry in entries}


def owning_threads(db: sqlite3.Connection, keys: Iterable[int]) -> dict[int, int]:
    """Map each of these keys that is taken to the id of the thread that has it, or to 0 if it was forgotten."""
    query = f"""SELECT key, id >> {POSITION_BITS} FROM entries WHERE key IN (SELECT value FROM json_each(:keys))
                UNION ALL SELECT key, 0 FROM forgotten WHERE key IN (SELECT value FROM json_each(:keys))"""
    return dict(db.execute(query, {"keys": json.dumps(list(keys))}))


def of_thread(
    db: sqlite3.Connection, thread_id: int, *, after: int = 0, since: int = 0, limit: int = -1
) -> Iterator[ThreadEntry]:
    """Yield a thread's entries past the position `after` and from the time `since`, in order."""
    first = (thread_id << POSITION_BITS) + after
    clauses = f"id > :first AND id < :thread + 1 << {POSITION_BITS} AND at >= :since ORDER BY id LIMIT :limit"
    return _select(db, clauses, thread=thread_id, first=first, since=since, limit=limit)


def page_after(db: sqlite3.Connection, entry_id: int, limit: int) -> list[ThreadEntry]:
    """Return the next entries by id, of whichever threads."""
    return list(_select(db, "id > :id ORDER BY id LIMIT :limit", id=entry_id, limit=limit))


def call_of(db: sqlite3.Connection, result: ThreadEntry) -> ThreadEntry | None:
    """Return the command or the tool's call that an entry is the result of."""
    if result.role not in RESULT_ROLES or not result.call:
        return None
    first = result.id - min(result.position, _MAX_CALL_DISTANCE)
    clauses = "id > :first AND id < :id AND call = :call AND role NOT IN ('output', 'error') ORDER BY id DESC"
    return next(_select(db, clauses, first=first, id=result.id, call=result.call), None)


def result_of(db: sqlite3.Connection, call: ThreadEntry) -> ThreadEntry | None:
    """Return the output or the error of a call."""
    if call.role in RESULT_ROLES or not call.call:
        return None
    clauses = "id > :id AND id < :last AND call = :call AND role IN ('output', 'error') ORDER BY id"
    return next(_select(db, clauses, id=call.id, last=call.id + _MAX_CALL_DISTANCE, call=call.call), None)


def first_prompt_and_last_entry(
    db: sqlite3.Connection, thread_id: int, since: int, until: int
) -> tuple[ThreadEntry, ThreadEntry] | None:
    """Return a thread's first prompt in a period, or else its first entry there; and its last entry there."""

    def select_first(more_clauses: str) -> ThreadEntry | None:
        clauses = f"{ENTRY_ID_RANGE} AND at BETWEEN :since AND :until {more_clauses} LIMIT 1"
        return next(_select(db, clauses, thread=thread_id, since=since, until=until), None)

    last = select_first("ORDER BY id DESC")
    if last is None:
        return None
    first = select_first("AND role = 'user' ORDER BY id") or select_first("ORDER BY id") or last
    return first, last


def prompt_before(db: sqlite3.Connection, entry: ThreadEntry) -> ThreadEntry | None:
    clauses = "id > :first AND id < :id AND role = 'user' ORDER BY id DESC LIMIT 1"
    return next(_select(db, clauses, first=entry.id - entry.position, id=entry.id), None)


def ids_touching_path(db: sqlite3.Connection, path: str) -> list[int]:
    """Return the ids of the reads and edits of a file, or of anything in a folder, by the last parts of its path."""
    query = """SELECT id FROM entries INDEXED BY entries_by_file
               WHERE file != '' AND instr('/' || file || '/', ?) ORDER BY id"""
    between_slashes = f"/{path}/" if path else "/"
    return [entry_id for (entry_id,) in db.execute(query, (between_slashes,))]


def ids_touching_file(db: sqlite3.Connection, file: str) -> list[int]:
    """Return the ids of the reads and edits of a file, by its whole path in the checkout."""
    query = "SELECT id FROM entries INDEXED BY entries_by_file WHERE file != '' AND file = ? ORDER BY id"
    return [entry_id for (entry_id,) in db.execute(query, (file,))]


def ids_containing(db: sqlite3.Connection, text: str) -> list[int]:
    """Return the ids of the entries that have this in their text or in their file's name."""
    query = "SELECT id FROM entries WHERE instr(text, :text) OR instr(file, :text)"
    return [entry_id for (entry_id,) in db.execute(query, {"text": text})]


def mark_rewound(db: sqlite3.Connection, thread_id: int, since: int, until: int) -> None:
    """Mark the thread's prompts from `since` until before `until` as taken back."""
    update = (
        f"UPDATE entries SET call = {REWOUND} WHERE {ENTRY_ID_RANGE} AND role = 'user' AND at >= :since AND at < :until"
    )
    db.execute(update, {"thread": thread_id, "since": since, "until": until})


def mark_forgotten(db: sqlite3.Connection, keys: Iterable[int]) -> None:
    """Record that no entry with one of these keys may be stored, not even from a fork."""
    db.executemany("INSERT OR IGNORE INTO forgotten VALUES (?)", [(key,) for key in keys])


def replace_text(db: sqlite3.Connection, entry_ids: list[int], old: str, new: str) -> None:
    """Replace a string in these entries' texts and files, and have what is left of the old one purged."""
    update = "UPDATE entries SET text = replace(text, :old, :new), file = replace(file, :old, :new) WHERE id = :id"
    db.executemany(update, [{"old": old, "new": new, "id": entry_id} for entry_id in entry_ids])
    if entry_ids:
        sqlite.set_meta(db, PURGE_DUE, "1")


def update_texts(db: sqlite3.Connection, changed: list[ThreadEntry]) -> None:
    """Store new texts, and have the old ones purged without the usual wait."""
    rows = [(entry.text, entry.file, entry.id) for entry in changed]
    db.executemany("UPDATE entries SET text = ?, file = ? WHERE id = ?", rows)
    if changed:
        sqlite.set_meta(db, PURGE_DUE, "1")
        sqlite.set_meta(db, PURGED_AT, "")
