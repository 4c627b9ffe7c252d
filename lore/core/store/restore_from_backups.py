"""Taking from the backups the ops that lore.db has lost."""

import sqlite3
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

from lore.core.model import ops
from lore.core.store import apply_ops, backups, log
from lore.core.store.damaged_database import DamagedDatabase, insert_rows, open_backup

IsAuthentic = Callable[[log.LogRow], bool]


def intact_rows(
    damaged: DamagedDatabase, reference: sqlite3.Connection, is_authentic: IsAuthentic
) -> Iterator[log.LogRow]:
    """Yield the rows of the log whose bytes match their id or their signature. A row can come twice."""
    # SQLite also sees the rows that are still in the WAL, and the raw pages those that no page leads to any more.
    selected = damaged.select(f"SELECT {log.ROW_COLUMNS} FROM ops")
    for values in chain(selected, damaged.rows_from_raw_pages("ops", reference)):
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
    query = f"SELECT {log.ROW_COLUMNS} FROM ops WHERE data NOTNULL AND mac NOTNULL"
    lacking = set()
    for path in backups.list_backups(root):
        with open_backup(path) as backup:
            for row in map(log.LogRow._make, backup.select(query)):
                if not backups.is_accounted_for(db, row.id) and is_authentic(row):
                    lacking.add(row.id)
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
                _restore_row(db, applier, row)
                restored += 1
    applier.flush()
    apply_due(db)
    log.clear_restored(db)
    forget_seals(db)
    return restored


def _restore_row(db: sqlite3.Connection, applier: apply_ops.OpApplier, row: log.LogRow) -> None:
    # At its old place if that is free, since undo goes by the order of the log.
    is_taken = db.execute("SELECT 1 FROM ops WHERE seq = ?", (row.seq,)).fetchone()
    seq = None if is_taken else row.seq
    insert_rows(db, "ops", [(seq, row.id, row.data, row.mac, row.local)])
    if not db.execute("SELECT 1 FROM placed WHERE id = ?", (row.id,)).fetchone():
        applier.place(ops.decode(row.data))


def may_have_only_copy(db: sqlite3.Connection, is_authentic: IsAuthentic, root: Path) -> bool:
    """Return whether `rescue_from_backups` could find anything. It only reads, and needs no lock."""
    paths = backups.list_backups(root)
    if not paths:
        return False
    for path in paths:
        with open_backup(path) as backup:
            if _is_ahead(backup, db):
                return True
    return not all(is_authentic(row) for page in log.row_pages(db) for row in page)


def _is_ahead(backup: DamagedDatabase, db: sqlite3.Connection) -> bool:
    """Return whether the store has lost the last op of a backup."""
    last = list(backup.select("SELECT id FROM ops ORDER BY seq DESC LIMIT 1"))
    return any(not backups.is_accounted_for(db, op_id) for (op_id,) in last)


def rescue_from_backups(db: sqlite3.Connection, is_authentic: IsAuthentic, root: Path) -> int:
    """Take and count the ops of which the backups have the only good copy.

    Call it inside a transaction, before the backups go.
    """
    paths = backups.list_backups(root)
    if not paths:
        return 0
    damaged = {row.id: row for page in log.row_pages(db) for row in page if not is_authentic(row)}
    is_behind = False
    repairable = {}
    for path in paths:
        with open_backup(path) as backup:
            is_behind |= _is_ahead(backup, db)
            if not damaged:
                continue
            for row in intact_rows(backup, db, is_authentic):
                if row.id in damaged and is_authentic(row):
                    repairable[row.id] = damaged[row.id]
    log.set_aside(db, repairable.values())
    if is_behind or damaged:
        return merge_backups(db, is_authentic, root)
    return 0


def apply_due(db: sqlite3.Connection) -> None:
    """Apply every op that no longer waits for another. Inside a transaction."""
    applier = apply_ops.OpApplier(db)
    while applier.apply_due_page():
        pass
    applier.flush()
