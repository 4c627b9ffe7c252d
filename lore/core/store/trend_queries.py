"""The queries behind the charts of the web page."""

import sqlite3

from lore.core.model import op_classes


def fact_changes(db: sqlite3.Connection) -> list[tuple[int, str, bool]]:
    """Return each change of a fact, the oldest first: its time, the item, and whether that then existed."""
    placeholders = ", ".join("?" * len(op_classes.FACT_CLASSES))
    query = f"""SELECT at, class || scope || key, verb = 'put' FROM placed INDEXED BY curated
                WHERE class NOT IN ('belief', 'session') AND class IN ({placeholders})
                AND applied AND verb IN ('put', 'del', 'erase') ORDER BY at"""
    return db.execute(query, op_classes.FACT_CLASSES).fetchall()


def decisions(db: sqlite3.Connection) -> list[tuple[int, bool]]:
    """Return the time of each decision on a proposal, and whether it approved.

    A withdrawal has no mark, and is no decision. Nor is a rejection that was undone.
    """
    query = """SELECT at, verb != 'reject' FROM placed AS p INDEXED BY curated CROSS JOIN ops USING (id)
               WHERE class NOT IN ('belief', 'session') AND applied AND verb IN ('put', 'del', 'reject')
               AND (verb != 'reject' OR (live AND json_extract(CAST(data AS TEXT), '$.body.mark') != ''))
               AND EXISTS (SELECT 1 FROM json_each(CAST(data AS TEXT), '$.drops') AS dropped
                           CROSS JOIN placed ON placed.id = dropped.value WHERE placed.verb = 'propose')"""
    return db.execute(query).fetchall()


def count_waiting_ops(db: sqlite3.Connection) -> int:
    """Return how many ops wait for missing ones."""
    return int(db.execute("SELECT count(DISTINCT waiter) FROM waiting").fetchone()[0])
