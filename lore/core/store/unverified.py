"""Input that could not be verified. It lives outside the log (protocol/README.md, "Unverified input")."""

import sqlite3
from typing import NamedTuple

import msgspec

from lore.base import sqlite
from lore.core.model.ops import ItemId, Value
from lore.core.store.facts_in_force import FROM_UNVERIFIED

MAX_OPS = 1000
MAX_BYTES = 16 << 20
_MAX_BROKEN = 10_000
_MAX_NOTICES = 100
_HELD = "held:"  # in `meta`, before the id of an op that a rotation held. The value is set once it is decided.


class UnverifiedOp(NamedTuple):
    id: str
    item: ItemId
    value: Value | None
    at: int
    machine: str


def room_left(db: sqlite3.Connection) -> tuple[int, int]:
    """Return how many more ops and bytes can be staged."""
    ops, size = db.execute("SELECT count(*), total(length(data)) FROM unverified WHERE NOT dismissed").fetchone()
    return MAX_OPS - ops, MAX_BYTES - int(size)


def is_known(db: sqlite3.Connection, op_id: str) -> bool:
    return _is_in(db, op_id, "ops", "erased", "unverified")


def is_settled(db: sqlite3.Connection, op_id: str) -> bool:
    """Return whether nothing would be lost with an op: it is held, erased, superseded, or was offered and dismissed."""
    dismissed = "(SELECT id FROM unverified WHERE dismissed AND text IS NOT NULL)"
    return _is_in(db, op_id, "ops", "erased", "dropped", dismissed)


def _is_in(db: sqlite3.Connection, op_id: str, *tables: str) -> bool:
    query = " UNION ALL ".join(f"SELECT 1 FROM {table} WHERE id = :id" for table in tables)
    return bool(db.execute(query, {"id": op_id}).fetchone())


def stage(db: sqlite3.Connection, staged: UnverifiedOp, *, reviewable: bool, data: bytes, tag: str) -> None:
    """Store an unverified op. Only a reviewable one is offered in the queue."""
    text = None
    if reviewable:
        text = staged.value.wording if staged.value else ""
    value = msgspec.json.encode(staged.value)
    row = staged.id, *staged.item, staged.at, text, value, data, tag, staged.machine
    db.execute("INSERT INTO unverified VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0)", row)


def waiting(db: sqlite3.Connection) -> list[UnverifiedOp]:
    """Return the unverified ops that wait for a person."""
    rows = db.execute(f"SELECT id, class, scope, key, value, at, machine {FROM_UNVERIFIED}")
    staged = []
    for op_id, cls, scope, key, stored_value, at, machine in rows:
        value = msgspec.json.decode(stored_value, type=Value | None)
        staged.append(UnverifiedOp(op_id, ItemId(cls, scope, key), value, at, machine))
    return staged


def dismiss(db: sqlite3.Connection, item: ItemId) -> None:
    """Take an item's unverified ops out of the queue, and note that a person has decided on them."""
    db.execute("UPDATE unverified SET dismissed = 1 WHERE (class, scope, key) = (?, ?, ?)", item)
    held = "SELECT ? || id FROM unverified WHERE (class, scope, key) = (?, ?, ?)"
    db.execute(f"UPDATE meta SET value = 'decided' WHERE name IN ({held})", (_HELD, *item))


def hold(db: sqlite3.Connection, op_id: str) -> None:
    """Note that a lost machine may have written this op, so that a rejection outlasts its arrival under a good key."""
    if not sqlite.get_meta(db, _HELD + op_id):
        sqlite.set_meta(db, _HELD + op_id, "")


def staged_bytes(db: sqlite3.Connection) -> list[bytes]:
    """Return the bytes of each staged op that were kept."""
    return [data for (data,) in db.execute("SELECT data FROM unverified WHERE length(data)")]


def held_and_decided(db: sqlite3.Connection) -> list[str]:
    """Return the held ops that a person has decided on, and that have since entered the log."""
    query = f"""SELECT id FROM meta JOIN placed ON id = substr(name, {len(_HELD) + 1})
                WHERE name GLOB '{_HELD}*' AND value != '' AND applied ORDER BY at"""
    return [op_id for (op_id,) in db.execute(query)]


def forget_held(db: sqlite3.Connection, ids: list[str]) -> None:
    db.executemany("DELETE FROM meta WHERE name = ?", [(_HELD + op_id,) for op_id in ids])


def dismiss_leftovers(db: sqlite3.Connection) -> None:
    """Dismiss the ops that were never shown once nothing is left to review, so that they stop taking room."""
    db.execute(f"UPDATE unverified SET dismissed = 1 WHERE NOT dismissed AND NOT EXISTS (SELECT 1 {FROM_UNVERIFIED})")


def tagged_ops(db: sqlite3.Connection) -> list[tuple[bytes, str]]:
    """Return the bytes and the tag of each op that can be checked again under another key."""
    return db.execute("SELECT data, tag FROM unverified WHERE length(data) AND tag != '' ORDER BY rowid").fetchall()


def forget_trusted(db: sqlite3.Connection) -> None:
    """Delete the unverified ops that have since entered the log."""
    db.execute("DELETE FROM unverified WHERE EXISTS (SELECT 1 FROM ops WHERE id = unverified.id)")


def note_other_key(db: sqlite3.Connection, kid: str, now: int) -> None:
    """Note that envelopes came under a sync key that this machine lacks."""
    db.execute("INSERT OR REPLACE INTO other_keys VALUES (?, ?)", (kid, now))
    db.execute("DELETE FROM other_keys WHERE rowid <= last_insert_rowid() - ?", (_MAX_NOTICES,))


def other_keys(db: sqlite3.Connection) -> list[tuple[str, int]]:
    return db.execute("SELECT kid, at FROM other_keys").fetchall()


def forget_other_key(db: sqlite3.Connection, kid: str) -> None:
    db.execute("DELETE FROM other_keys WHERE kid = ?", (kid,))


def note_broken(db: sqlite3.Connection, name: bytes) -> None:
    """Note the name of an envelope that could not be opened."""
    db.execute("INSERT OR IGNORE INTO broken_envelopes VALUES (?)", (name.hex(),))
    delete_oldest = "DELETE FROM broken_envelopes WHERE rowid <= (SELECT max(rowid) FROM broken_envelopes) - ?"
    db.execute(delete_oldest, (_MAX_BROKEN,))


def broken_names(db: sqlite3.Connection) -> set[bytes]:
    return {bytes.fromhex(name) for (name,) in db.execute("SELECT name FROM broken_envelopes")}


def count_broken(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT count(*) FROM broken_envelopes").fetchone()[0])
