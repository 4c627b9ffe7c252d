"""Which machine wrote what. An op carries the host name and the time that its writer gave it."""

import sqlite3

from lore.core.model import op_classes
from lore.core.model.ops import Op
from lore.core.store import log

_TEXT = "CAST(data AS TEXT)"
_AUTHOR = f"CASE WHEN json_valid({_TEXT}) THEN json_extract({_TEXT}, '$.by') END"


def last_writes(db: sqlite3.Connection) -> list[tuple[str, bool, int, int]]:
    """Return each machine's name, whether it is this one, its last write and its number of ops. Latest first."""
    query = f"""SELECT {_AUTHOR} AS author, local, max(at) AS last, count(*) FROM ops CROSS JOIN placed USING (id)
                GROUP BY author, local HAVING author IS NOT NULL ORDER BY last DESC"""
    return [(str(name), bool(local), last, count) for name, local, last, count in db.execute(query)]


def received_since(db: sqlite3.Connection, machine: str, since: int) -> list[Op]:
    """Return the changes to facts, skills and beliefs that came from a machine, oldest first."""
    query = f"""SELECT id FROM placed JOIN ops USING (id)
                WHERE at >= ? AND applied AND NOT local AND class != ?
                AND verb IN ('put', 'del', 'hold', 'erase') AND {_AUTHOR} = ? ORDER BY at, seq"""
    return log.get_selected(db, query, since, op_classes.SESSIONS, machine)
