"""The stored vectors: of pieces of conversations, and of notes, which are beliefs and facts."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from lore.core.model.conversations import POSITION_BITS, Thread
from lore.history.db.postings import Filter

PIECE_BITS = 3  # A piece's id is its entry's, then its place in the entry.
# The names in `meta`.
MODEL = "model"  # tells it from any other, and from another version of itself
SOURCE = "source"  # the repository that it was downloaded from
FOLDER = "folder"
USUAL = "usual"  # the vectors of some sentences that have nothing to do with anything
RULES = "rules"  # that decided what it may see
NOTED = "noted_through"  # the place in the log up to which there are vectors
PRUNED = "pruned_through"  # and up to which there are no stale ones
_SHIFT = POSITION_BITS + PIECE_BITS
_SPAN = f"id BETWEEN :thread << {_SHIFT} AND (:thread + 1 << {_SHIFT}) - 1"
_BLOCK = 1000  # vectors in memory at once
Name = tuple[str, str]  # of a note: its key and its scope


def _name(thread: Thread) -> str:
    return ascii((*thread.conversation, thread.subagent, thread.first_at))


def marked(db: sqlite3.Connection) -> set[int]:
    """Every thread that has a vector is among them."""
    return {thread for (thread,) in db.execute("SELECT thread FROM marks")}


def reached(db: sqlite3.Connection, threads: Iterable[Thread]) -> dict[Thread, int]:
    return {each: position(db, each) for each in threads}


def position(db: sqlite3.Connection, thread: Thread) -> int:
    """How far it is embedded: nowhere, if it has lost its start since, or a new index has given its id to another."""
    query = "SELECT position FROM marks WHERE thread = ? AND name = ?"
    row = db.execute(query, (thread.id, _name(thread))).fetchone()
    return min(int(row[0]), thread.size) if row else 0


def mark(db: sqlite3.Connection, thread: Thread, position: int) -> None:
    db.execute("INSERT OR REPLACE INTO marks VALUES (?, ?, ?)", (thread.id, _name(thread), position))


def digests(db: sqlite3.Connection, thread: int, after: int = 0) -> dict[int, bytes]:
    query = f"SELECT id, digest FROM pieces WHERE {_SPAN} AND id >= :first"
    return dict(db.execute(query, {"thread": thread, "first": (thread << _SHIFT) + (after + 1 << PIECE_BITS)}))


def add_pieces(db: sqlite3.Connection, pieces: Iterable[tuple[int, str, int, bytes, bytes]]) -> None:
    db.executemany("INSERT OR REPLACE INTO pieces VALUES (?, ?, ?, ?, ?)", pieces)


def drop_pieces(db: sqlite3.Connection, thread: int, ids: Iterable[int]) -> None:
    """The thread is then looked through again."""
    db.executemany("DELETE FROM pieces WHERE id = ?", [(each,) for each in ids])
    db.execute("UPDATE marks SET position = 0 WHERE thread = ?", (thread,))


def drop_thread(db: sqlite3.Connection, thread: int) -> None:
    db.execute(f"DELETE FROM pieces WHERE {_SPAN}", {"thread": thread})
    db.execute("DELETE FROM marks WHERE thread = ?", (thread,))


def of_thread(db: sqlite3.Connection, thread: int, where: Filter) -> Iterator[list[tuple[int, bytes]]]:
    query = f"""SELECT id, vector FROM pieces WHERE {_SPAN} AND at BETWEEN :since AND :until
                AND (:roles = '[]' OR role IN (SELECT value FROM json_each(:roles)))"""
    given = {"thread": thread, "since": where.since, "until": where.until, "roles": json.dumps(list(where.roles))}
    return _blocks(db.execute(query, given))


def of_scopes(db: sqlite3.Connection, scopes: Sequence[str]) -> Iterator[list[tuple[str, bytes]]]:
    query = "SELECT key, vector FROM notes WHERE scope IN (SELECT value FROM json_each(?)) AND vector NOTNULL"
    return _blocks(db.execute(query, (json.dumps(list(scopes)),)))


def _blocks(cursor: sqlite3.Cursor) -> Iterator[list[Any]]:
    while block := cursor.fetchmany(_BLOCK):
        yield block


def note_digest(db: sqlite3.Connection, name: Name) -> bytes | None:
    row = db.execute("SELECT digest FROM notes WHERE (key, scope) = (?, ?)", name).fetchone()
    return row[0] if row else None


def notes(db: sqlite3.Connection) -> Iterator[tuple[Name, bytes]]:
    return (((key, scope), digest) for key, scope, digest in db.execute("SELECT key, scope, digest FROM notes"))


def add_note(db: sqlite3.Connection, name: Name, digest: bytes, vector: bytes | None, *, is_belief: bool) -> None:
    db.execute(
        "INSERT OR REPLACE INTO notes VALUES (?, ?, ?, ?, ?)", (*name, digest, not is_belief or not vector, vector)
    )


def drop_notes(db: sqlite3.Connection, names: Iterable[Name]) -> None:
    db.executemany("DELETE FROM notes WHERE (key, scope) = (?, ?)", names)


def uncompared(db: sqlite3.Connection, most: int) -> tuple[str, list[tuple[str, bytes]]]:
    """Some beliefs of one scope."""
    query = """SELECT scope, key, vector FROM notes
               WHERE NOT compared AND scope = (SELECT min(scope) FROM notes WHERE NOT compared) LIMIT ?"""
    found = db.execute(query, (most,)).fetchall()
    return found[0][0] if found else "", [(key, vector) for _, key, vector in found]


def note_compared(db: sqlite3.Connection, names: Iterable[Name]) -> None:
    db.executemany("UPDATE notes SET compared = 1 WHERE (key, scope) = (?, ?)", names)


def reconsider(db: sqlite3.Connection) -> None:
    """Everything is looked through again. What has a vector keeps it until then."""
    db.execute("UPDATE marks SET position = 0")
    db.execute("DELETE FROM notes WHERE vector ISNULL")
    db.execute("DELETE FROM meta WHERE name = ?", (NOTED,))


def clear(db: sqlite3.Connection) -> None:
    for table in ("pieces", "marks", "notes", "meta"):
        db.execute(f"DELETE FROM {table}")
