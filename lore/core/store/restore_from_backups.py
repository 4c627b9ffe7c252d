"""Taking from the backups the ops that lore.db has lost."""

import sqlite3
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

from lore.core.model import ops
from lore.core.store import apply_ops, backups, log
from lore.core.store.damaged_database import DamagedDatabase, insert_rows, open_backup

IsAuthentic = Callable[[log.LogRow], bool]


def intact_rows(wreck: DamagedDatabase, model: sqlite3.Connection, is_authentic: IsAuthentic) -> Iterator[log.LogRow]:
    # SQLite also sees the rows that are still in the WAL, and carving those that no page leads to any more.
    for values in chain(wreck.select(f"SELECT {log.ROW_COLUMNS} FROM ops"), wreck.rows_from_raw_pages("ops", model)):
        stored = log.LogRow._make(values)
        if stored.data:
            row = stored._replace(id=ops.op_id(stored.data))
            if row.id == stored.id or is_authentic(row):
                yield row


def forget_seals(db: sqlite3.Connection) -> None:
    """Have the next sync look for ops without a name from the start of the log."""
    db.execute("DELETE FROM meta WHERE name LIKE 'sealed_through:%'")


def count_only_in_backups(db: sqlite3.Connection, is_authentic: IsAuthentic, root: Path) -> int:
    """Count the signed ops that a backup has, and that the store neither has nor has erased."""
    lacking: set[str] = set()
    for path in backups.list_backups(root):
        with open_backup(path) as backup:
            rows = map(
                log.LogRow._make, backup.select(f"SELECT {log.ROW_COLUMNS} FROM ops WHERE data NOTNULL AND mac NOTNULL")
            )
            lacking |= {row.id for row in rows if not backups.is_accounted_for(db, row.id) and is_authentic(row)}
    return len(lacking)


def merge_backups(db: sqlite3.Connection, is_authentic: IsAuthentic, root: Path) -> int:
    """Add and apply the ops that only the backups have, but none that was erased. Return how many."""
    applier = apply_ops.OpApplier(db)
    restored = 0
    for path in backups.list_backups(root):
        with open_backup(path) as backup:
            for row in intact_rows(backup, db, is_authentic):
                if backups.is_accounted_for(db, row.id):
                    continue
                if not is_authentic(row):  # as when the store key is lost too; a person can sign it again
                    insert_rows(db, "set_aside", [(row.id, row.data, row.local)])
                    continue
                # At its old place if that is free, since undo goes by the order of the log.
                is_taken = db.execute("SELECT 1 FROM ops WHERE seq = ?", (row.seq,)).fetchone()
                insert_rows(db, "ops", [(None, *row[1:]) if is_taken else row])
                if not db.execute("SELECT 1 FROM placed WHERE id = ?", (row.id,)).fetchone():
                    applier.place(ops.decode(row.data))
                restored += 1
    applier.flush()
    apply_due(db)
    log.clear_restored(db)
    forget_seals(db)
    return restored


def rescue_from_backups(db: sqlite3.Connection, is_authentic: IsAuthentic, root: Path) -> int:
    """Inside a transaction, before the backups go. Take and count the ops of which they have the only good copy."""
    paths = backups.list_backups(root)
    if not paths:
        return 0
    damaged = {row.id: row for page in log.row_pages(db) for row in page if not is_authentic(row)}
    is_behind = False
    mendable = {}
    for path in paths:
        with open_backup(path) as backup:
            last = list(backup.select("SELECT id FROM ops ORDER BY seq DESC LIMIT 1"))
            is_behind |= any(not backups.is_accounted_for(db, op_id) for (op_id,) in last)
            for row in intact_rows(backup, db, is_authentic) if damaged else ():
                if row.id in damaged and is_authentic(row):
                    mendable[row.id] = damaged[row.id]
    log.set_aside(db, mendable.values())
    return merge_backups(db, is_authentic, root) if is_behind or damaged else 0


def apply_due(db: sqlite3.Connection) -> None:
    """Inside a transaction, apply every op that no longer waits for another."""
    applier = apply_ops.OpApplier(db)
    while applier.apply_due_page():
        pass
    applier.flush()
