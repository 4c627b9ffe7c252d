"""What was said and done in the conversations."""

import json
import sqlite3
from collections.abc import Iterable, Iterator

from lore.base import sqlite
from lore.core.model.conversations import POSITION_BITS, RESULTS, REWOUND, Entry
from lore.history.db.index_database import PURGE_DUE, PURGED_AT
from lore.history.db.threads import SPAN

_CALLS_AT_ONCE = 200


def _select(db: sqlite3.Connection, rest: str, **parameters: object) -> Iterator[Entry]:
    return map(Entry._make, db.execute(f"SELECT * FROM entries WHERE {rest}", parameters))


def add(db: sqlite3.Connection, entries: Iterable[Entry]) -> None:
    db.executemany("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?)", entries)


def holders(db: sqlite3.Connection, keys: Iterable[int]) -> dict[int, int]:
    """For each of these keys that is taken, the thread that has it, or 0 if it was forgotten."""
    query = f"""SELECT key, id >> {POSITION_BITS} FROM entries WHERE key IN (SELECT value FROM json_each(:keys))
                UNION ALL SELECT key, 0 FROM forgotten WHERE key IN (SELECT value FROM json_each(:keys))"""
    return dict(db.execute(query, {"keys": json.dumps(list(keys))}))


def with_keys(db: sqlite3.Connection, keys: Iterable[int]) -> dict[int, Entry]:
    found = _select(db, "key IN (SELECT value FROM json_each(:keys))", keys=json.dumps(list(keys)))
    return {entry.key: entry for entry in found}


def mark_rewound(db: sqlite3.Connection, thread: int, since: int, until: int) -> None:
    """Mark the thread's prompts from `since` until before `until` as taken back."""
    update = f"UPDATE entries SET call = {REWOUND} WHERE {SPAN} AND role = 'user' AND at >= :since AND at < :until"
    db.execute(update, {"thread": thread, "since": since, "until": until})


def ban(db: sqlite3.Connection, keys: Iterable[int]) -> None:
    db.executemany("INSERT OR IGNORE INTO forgotten VALUES (?)", [(key,) for key in keys])


def get(db: sqlite3.Connection, entry: int) -> Entry | None:
    return next(_select(db, "id = :id", id=entry), None)


def of_thread(
    db: sqlite3.Connection, thread: int, *, after: int = 0, since: int = 0, limit: int = -1
) -> Iterator[Entry]:
    """Past a position and a time, in order."""
    first = (thread << POSITION_BITS) + after
    rest = f"id > :first AND id < :thread + 1 << {POSITION_BITS} AND at >= :since ORDER BY id LIMIT :limit"
    return _select(db, rest, thread=thread, first=first, since=since, limit=limit)


def call_of(db: sqlite3.Connection, result: Entry) -> Entry | None:
    if result.role not in RESULTS or not result.call:
        return None
    first = result.id - min(result.position, _CALLS_AT_ONCE)
    rest = "id > :first AND id < :id AND call = :call AND role NOT IN ('output', 'error') ORDER BY id DESC"
    return next(_select(db, rest, first=first, id=result.id, call=result.call), None)


def result_of(db: sqlite3.Connection, call: Entry) -> Entry | None:
    if call.role in RESULTS or not call.call:
        return None
    rest = "id > :id AND id < :last AND call = :call AND role IN ('output', 'error') ORDER BY id"
    return next(_select(db, rest, id=call.id, last=call.id + _CALLS_AT_ONCE, call=call.call), None)


def ends(db: sqlite3.Connection, thread: int, since: int, until: int) -> tuple[Entry, Entry] | None:
    """The first prompt in a period, or else its first entry; and its last entry."""

    def first(rest: str) -> Entry | None:
        query = f"{SPAN} AND at BETWEEN :since AND :until {rest} LIMIT 1"
        return next(_select(db, query, thread=thread, since=since, until=until), None)

    last = first("ORDER BY id DESC")
    return last and (first("AND role = 'user' ORDER BY id") or first("ORDER BY id") or last, last)


def prompt_before(db: sqlite3.Connection, entry: Entry) -> Entry | None:
    rest = "id > :first AND id < :id AND role = 'user' ORDER BY id DESC LIMIT 1"
    return next(_select(db, rest, first=entry.id - entry.position, id=entry.id), None)


def touching(db: sqlite3.Connection, path: str) -> list[int]:
    """The ids of reads and edits of a file, or of anything in a folder, by the last parts of its path."""
    query = """SELECT id FROM entries INDEXED BY entries_by_file
               WHERE file != '' AND instr('/' || file || '/', ?) ORDER BY id"""
    return [each for (each,) in db.execute(query, (f"/{path}/" if path else "/",))]


def holding(db: sqlite3.Connection, text: str) -> list[int]:
    query = "SELECT id FROM entries WHERE instr(text, :text) OR instr(file, :text)"
    return [each for (each,) in db.execute(query, {"text": text})]


def replace_in(db: sqlite3.Connection, ids: list[int], old: str, new: str) -> None:
    update = "UPDATE entries SET text = replace(text, :old, :new), file = replace(file, :old, :new) WHERE id = :id"
    db.executemany(update, [{"old": old, "new": new, "id": each} for each in ids])
    if ids:
        sqlite.set_meta(db, PURGE_DUE, "1")


def after(db: sqlite3.Connection, entry: int, limit: int) -> list[Entry]:
    """Return the next entries by id, of whichever threads."""
    return list(_select(db, "id > :id ORDER BY id LIMIT :limit", id=entry, limit=limit))


def rewrite(db: sqlite3.Connection, changed: list[Entry]) -> None:
    """Store new texts, and have the old ones purged without the usual wait."""
    rows = [(entry.text, entry.file, entry.id) for entry in changed]
    db.executemany("UPDATE entries SET text = ?, file = ? WHERE id = ?", rows)
    if changed:
        sqlite.set_meta(db, PURGE_DUE, "1")
        sqlite.set_meta(db, PURGED_AT, "")


def by_key(db: sqlite3.Connection, key: int) -> Entry | None:
    return next(_select(db, "key = :key", key=key), None)
