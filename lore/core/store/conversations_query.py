"""Finding the ops that carry conversations. Light: every search asks whether any have arrived."""

import sqlite3

from lore.base.sqlite import get_meta
from lore.core.model.conversations import CLASS

SWEPT_VERSION = "kept_out"  # in the meta of each database: the version of that list which it was last held against
_OPS = f"FROM ops CROSS JOIN placed USING (id) WHERE class = '{CLASS}' AND verb != ''"


def _seq(db: sqlite3.Connection, place: str) -> int:
    """A place also names its op, since a log that was restored or fetched again numbers its ops afresh."""
    seq, _, op_id = place.partition(" ")
    query = "SELECT 1 FROM ops WHERE seq = :seq AND id = :id UNION ALL SELECT 1 FROM erased WHERE id = :id"
    return int(seq) if place and db.execute(query, {"seq": int(seq), "id": op_id}).fetchone() else 0


def has_ops_after(db: sqlite3.Connection, place: str) -> bool:
    has_any = db.execute("SELECT 1 FROM heads WHERE stream = ?", (CLASS,)).fetchone()
    return bool(has_any and db.execute(f"SELECT 1 {_OPS} AND seq > ?", (_seq(db, place),)).fetchone())


def index_needs_sweep(db: sqlite3.Connection, index: sqlite3.Connection) -> bool:
    """Return whether the log has heard of an erasure or a forgetting that the index was not held against."""
    return get_meta(db, SWEPT_VERSION) != get_meta(index, SWEPT_VERSION)


def ops_after(db: sqlite3.Connection, place: str) -> list[tuple[str, str]]:
    """Each op's id and place, in the order of arrival."""
    return db.execute(f"SELECT id, seq || ' ' || id {_OPS} AND seq > ? ORDER BY seq", (_seq(db, place),)).fetchall()


def pages_with_prefix(db: sqlite3.Connection, prefix: str) -> list[str]:
    """The pages whose key begins so."""
    query = f"""SELECT id FROM placed CROSS JOIN ops USING (id) WHERE key BETWEEN ? AND ? || 'g'
                AND class = '{CLASS}' AND verb = 'page' ORDER BY seq"""
    return [each for (each,) in db.execute(query, (prefix, prefix))]


def was_written_here(db: sqlite3.Connection, op_id: str) -> bool:
    return bool(db.execute("SELECT 1 FROM ops WHERE id = ? AND local", (op_id,)).fetchone())
