"""The stored vectors: of pieces of conversations, and of notes, which are beliefs and facts."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from lore.core.model.conversations import POSITION_BITS, Thread
from lore.history.db.postings import PostingFilter

PIECE_BITS = 3  # A piece's id is its entry's, then its place in the entry.

# The names in `meta`.
MODEL = "model"  # the identity of the model that made the vectors
REPOSITORY = "source"  # the repository that it was downloaded from
FOLDER = "folder"
BASELINE = "usual"  # the vectors of some sentences that have nothing to do with anything
VISIBILITY_KEY = "rules"  # the settings that decided what it may see
NOTES_EMBEDDED_THROUGH = "noted_through"  # the place in the log up to which there are vectors
NOTES_PRUNED_THROUGH = "pruned_through"  # and up to which there are no stale ones

_THREAD_SHIFT = POSITION_BITS + PIECE_BITS
_PIECE_ID_RANGE = f"id BETWEEN :thread << {_THREAD_SHIFT} AND (:thread + 1 << {_THREAD_SHIFT}) - 1"
_BLOCK_SIZE = 1000  # vectors in memory at once

NoteName = tuple[str, str]  # its key and its scope


def _thread_name(thread: Thread) -> str:
    return ascii((*thread.conversation, thread.subagent, thread.first_at))


def started_threads(db: sqlite3.Connection) -> set[int]:
    """Return the ids of the threads that have a position. Every thread that has a vector is among them."""
    return {thread_id for (thread_id,) in db.execute("SELECT thread FROM marks")}


def embedded_positions(db: sqlite3.Connection, threads: Iterable[Thread]) -> dict[Thread, int]:
    return {thread: embedded_position(db, thread) for thread in threads}


def embedded_position(db: sqlite3.Connection, thread: Thread) -> int:
    """Return how far a thread is embedded.

    That is 0 if it has lost its start since, or a new index has given its id to another thread.
    """
    query = "SELECT position FROM marks WHERE thread = ? AND name = ?"
    row = db.execute(query, (thread.id, _thread_name(thread))).fetchone()
    return min(int(row[0]), thread.size) if row else 0


def set_position(db: sqlite3.Connection, thread: Thread, position: int) -> None:
    db.execute("INSERT OR REPLACE INTO marks VALUES (?, ?, ?)", (thread.id, _thread_name(thread), position))


def piece_digests(db: sqlite3.Connection, thread_id: int, after: int = 0) -> dict[int, bytes]:
    """Return the digest of each piece that is embedded past a position, by the piece's id."""
    first = (thread_id << _THREAD_SHIFT) + ((after + 1) << PIECE_BITS)
    query = f"SELECT id, digest FROM pieces WHERE {_PIECE_ID_RANGE} AND id >= :first"
    return dict(db.execute(query, {"thread": thread_id, "first": first}))


def add_pieces(db: sqlite3.Connection, pieces: Iterable[tuple[int, str, int, bytes, bytes]]) -> None:
    """Store pieces, each given as its id, role, time, digest and vector."""
    db.executemany("INSERT OR REPLACE INTO pieces VALUES (?, ?, ?, ?, ?)", pieces)


def drop_pieces(db: sqlite3.Connection, thread_id: int, piece_ids: Iterable[int]) -> None:
    """Delete some pieces of a thread, which is then looked through again."""
    db.executemany("DELETE FROM pieces WHERE id = ?", [(piece_id,) for piece_id in piece_ids])
    db.execute("UPDATE marks SET position = 0 WHERE thread = ?", (thread_id,))


def drop_thread(db: sqlite3.Connection, thread_id: int) -> None:
    db.execute(f"DELETE FROM pieces WHERE {_PIECE_ID_RANGE}", {"thread": thread_id})
    db.execute("DELETE FROM marks WHERE thread = ?", (thread_id,))


def of_thread(db: sqlite3.Connection, thread_id: int, wanted: PostingFilter) -> Iterator[list[tuple[int, bytes]]]:
    """Yield the ids and vectors of a thread's pieces, in blocks."""
    query = f"""SELECT id, vector FROM pieces WHERE {_PIECE_ID_RANGE} AND at BETWEEN :since AND :until
                AND (:roles = '[]' OR role IN (SELECT value FROM json_each(:roles)))"""
    roles = json.dumps(list(wanted.roles))
    parameters = {"thread": thread_id, "since": wanted.since, "until": wanted.until, "roles": roles}
    return _blocks(db.execute(query, parameters))


def of_scopes(db: sqlite3.Connection, scopes: Sequence[str]) -> Iterator[list[tuple[str, bytes]]]:
    """Yield the keys and vectors of the notes in these scopes, in blocks."""
    query = "SELECT key, vector FROM notes WHERE scope IN (SELECT value FROM json_each(?)) AND vector NOTNULL"
    return _blocks(db.execute(query, (json.dumps(list(scopes)),)))


def _blocks(cursor: sqlite3.Cursor) -> Iterator[list[Any]]:
    while block := cursor.fetchmany(_BLOCK_SIZE):
        yield block


def note_digest(db: sqlite3.Connection, name: NoteName) -> bytes | None:
    row = db.execute("SELECT digest FROM notes WHERE (key, scope) = (?, ?)", name).fetchone()
    return row[0] if row else None


def note_digests(db: sqlite3.Connection) -> Iterator[tuple[NoteName, bytes]]:
    for key, scope, digest in db.execute("SELECT key, scope, digest FROM notes"):
        yield (key, scope), digest


def add_note(db: sqlite3.Connection, name: NoteName, digest: bytes, vector: bytes | None, *, is_belief: bool) -> None:
    """Store a note's vector, or None if the model may not see it."""
    needs_comparing = is_belief and bool(vector)
    db.execute("INSERT OR REPLACE INTO notes VALUES (?, ?, ?, ?, ?)", (*name, digest, not needs_comparing, vector))


def drop_notes(db: sqlite3.Connection, names: Iterable[NoteName]) -> None:
    db.executemany("DELETE FROM notes WHERE (key, scope) = (?, ?)", names)


def uncompared_beliefs(db: sqlite3.Connection, limit: int) -> tuple[str, list[tuple[str, bytes]]]:
    """Return one scope, and the keys and vectors of some beliefs in it that the dreamer has yet to compare."""
    query = """SELECT scope, key, vector FROM notes
               WHERE NOT compared AND scope = (SELECT min(scope) FROM notes WHERE NOT compared) LIMIT ?"""
    rows = db.execute(query, (limit,)).fetchall()
    if not rows:
        return "", []
    scope = rows[0][0]
    return scope, [(key, vector) for _, key, vector in rows]


def mark_compared(db: sqlite3.Connection, names: Iterable[NoteName]) -> None:
    db.executemany("UPDATE notes SET compared = 1 WHERE (key, scope) = (?, ?)", names)


def reset_progress(db: sqlite3.Connection) -> None:
    """Have everything looked through again. What has a vector keeps it until then."""
    db.execute("UPDATE marks SET position = 0")
    db.execute("DELETE FROM notes WHERE vector ISNULL")
    db.execute("DELETE FROM meta WHERE name = ?", (NOTES_EMBEDDED_THROUGH,))


def clear(db: sqlite3.Connection) -> None:
    for table in ("pieces", "marks", "notes", "meta"):
        db.execute(f"DELETE FROM {table}")
