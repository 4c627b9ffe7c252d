"""Finding the ops that carry conversations. Light: every search asks whether any have arrived."""

import sqlite3

from lore.base.sqlite import get_meta
from lore.core.model.op_classes import SESSIONS

# In the meta of each database: the version of the list of what is erased or forgotten at its last sweep.
SWEPT_VERSION = "kept_out"
_OPS = f"FROM ops CROSS JOIN placed USING (id) WHERE class = '{SESSIONS}' AND verb != ''"


def _seq(db: sqlite3.Connection, place: str) -> int:
    """Return the number of a place in the log, `SEQ OP_ID`, or 0 if the log no longer has that op there.

    A place also names its op, since a log that was restored or fetched again gives its ops new numbers.
    """
    if not place:
        return 0
    seq, _, op_id = place.partition(" ")
    query = "SELECT 1 FROM ops WHERE seq = :seq AND id = :id UNION ALL SELECT 1 FROM erased WHERE id = :id"
    if db.execute(query, {"seq": int(seq), "id": op_id}).fetchone():
        return int(seq)
    return 0


def has_ops_after(db: sqlite3.Connection, place: str) -> bool:
    if not db.execute("SELECT 1 FROM heads WHERE stream = ?", (SESSIONS,)).fetchone():
        return False
    return bool(db.execute(f"SELECT 1 {_OPS} AND seq > ?", (_seq(db, place),)).fetchone())


def index_needs_sweep(db: sqlite3.Connection, index: sqlite3.Connection) -> bool:
    """Return whether the log has heard of an erasure or a forgetting that the index was not swept for."""
    return get_meta(db, SWEPT_VERSION) != get_meta(index, SWEPT_VERSION)


def ops_after(db: sqlite3.Connection, place: str) -> list[tuple[str, str]]:
    """Return the id and the place of each later op, in the order of arrival."""
    query = f"SELECT id, seq || ' ' || id {_OPS} AND seq > ? ORDER BY seq"
    return db.execute(query, (_seq(db, place),)).fetchall()


def pages_with_prefix(db: sqlite3.Connection, prefix: str) -> list[str]:
    """Return the ids of the pages whose key begins so."""
    query = f"""SELECT id FROM placed CROSS JOIN ops USING (id) WHERE key BETWEEN ? AND ? || 'g'
                AND class = '{SESSIONS}' AND verb = 'page' ORDER BY seq"""
    return [op_id for (op_id,) in db.execute(query, (prefix, prefix))]


def was_written_here(db: sqlite3.Connection, op_id: str) -> bool:
    return bool(db.execute("SELECT 1 FROM ops WHERE id = ? AND local", (op_id,)).fetchone())
