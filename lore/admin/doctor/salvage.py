"""Copying what can be read of a damaged lore.db or index.db into a new one, and counting what is lost."""

import json
import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from lore.core.model.conversations import DOCUMENT, POSITION_BITS, Thread
from lore.core.store import backups, log
from lore.core.store.backups import LOCAL_TABLES
from lore.core.store.damaged_database import DamagedDatabase, insert_rows, open_backup
from lore.core.store.restore_from_backups import IsAuthentic, forget_seals, intact_rows
from lore.history.db import bookmarks, postings, threads


class SalvageReport(NamedTuple):
    saved: int  # ops, or entries of conversations
    lost: int  # as far as the damaged file tells
    is_counted: bool  # else more may be lost
    unsigned: int = 0  # ops that are whole, and were set aside
    restored: int = 0  # of the saved ops, those that only a backup had
    ids: Sequence[str] = ()  # of the lost ops, as far as they are known
    facts: Sequence[str] = ()  # that were in force by a lost op
    revived: Sequence[str] = ()  # facts that a lost op had removed
    tables: Sequence[str] = ()  # of this machine's own notes, which may lack rows


def copy_store(damaged: DamagedDatabase, new_db: sqlite3.Connection, is_authentic: IsAuthentic, root: Path) -> None:
    """Copy every op that matches its hash or its signature, at its place in the log, and this machine's own notes."""
    insert_rows(new_db, "ops", intact_rows(damaged, new_db, is_authentic))
    _keep_numbering(damaged, new_db, "ops")
    for table in LOCAL_TABLES:
        damaged.copy_table(table, new_db)
    for path in backups.list_backups(root)[:1]:
        with open_backup(path) as backup:
            for table in damaged.unread_tables:
                backup.copy_table(table, new_db)
    forget_seals(new_db)


def report_on_store(
    damaged: DamagedDatabase, new_db: sqlite3.Connection, *, skipped: Sequence[str], aside: set[str]
) -> SalvageReport:
    """Return what the new store lacks, once it has its state.

    It has gained one op for each of the `skipped`. `aside` are the ops that the store key did not sign.
    """
    saved = log.counts(new_db)["ops"] - len(skipped)
    report = _count_loss(damaged, "ops", saved + len(aside))
    suspect_ids = list(skipped)
    if report.lost or not report.is_counted:
        suspect_ids += [op_id for (op_id,) in damaged.select("SELECT id FROM placed")]
    lost_ids = {str(op_id) for op_id in suspect_ids if not backups.is_accounted_for(new_db, op_id)}
    report = report._replace(
        saved=saved,
        lost=max(report.lost, len(lost_ids - aside)),
        unsigned=len(aside),
        ids=sorted(lost_ids | aside),
        tables=damaged.unread_tables,
    )
    if report.is_counted and not report.lost and not aside:
        return report
    lost_facts, revived_facts = _compare_facts(damaged, new_db)
    return report._replace(facts=lost_facts, revived=revived_facts)


def _compare_facts(damaged: DamagedDatabase, new_db: sqlite3.Connection) -> tuple[list[str], list[str]]:
    """Return the facts that were in force by a lost op, and those that a lost op had removed."""
    query = "SELECT op, text FROM facts"
    old_facts = dict(damaged.select(query))
    lost = [str(text) for op_id, text in old_facts.items() if not backups.is_accounted_for(new_db, op_id)]
    if list(damaged.select("SELECT count(*) FROM facts")) != [(len(old_facts),)]:
        return lost, []  # what was in force is not known
    expected = set(old_facts)
    expected.update(op_id for (op_id,) in damaged.select("SELECT id FROM placed WHERE NOT applied"))
    revived = [text for op_id, text in new_db.execute(query) if op_id not in expected]
    return lost, revived


def copy_index(damaged: DamagedDatabase, new_db: sqlite3.Connection) -> SalvageReport:
    """Copy every entry whose conversation is still known. Each transcript is then due to be read again."""
    for table in ("threads", "entries", "bookmarks", "forgotten"):
        damaged.copy_table(table, new_db)
        if table in damaged.unread_tables:
            insert_rows(new_db, table, damaged.rows_from_raw_pages(table, new_db))
    _keep_numbering(damaged, new_db, "threads")
    _restore_threads(new_db)
    new_db.execute(f"DELETE FROM entries WHERE id >> {POSITION_BITS} NOT IN (SELECT id FROM threads)")
    new_db.execute("DELETE FROM entries WHERE key IN (SELECT key FROM forgotten)")  # as from a page that was free
    new_db.execute("DELETE FROM bookmarks WHERE thread AND thread NOT IN (SELECT id FROM threads)")
    new_db.execute("UPDATE threads SET origin = '' WHERE engine = ?", (DOCUMENT,))  # so that they are read again
    bookmarks.rewind(new_db)
    postings.rebuild(new_db)
    (saved,) = new_db.execute("SELECT count(*) FROM entries").fetchone()
    return _count_loss(damaged, "entries", saved)


def _restore_threads(db: sqlite3.Connection) -> None:
    """Restore the threads whose own row is lost, from what their bookmarks say of them."""
    query = "SELECT thread, state FROM bookmarks WHERE thread NOT IN (SELECT id FROM threads) AND json_valid(state)"
    extent_query = f"""
        SELECT min(at), max(at), max(id) % (1 << {POSITION_BITS}) FROM entries WHERE {threads.ENTRY_ID_RANGE}
    """
    for thread_id, state in db.execute(query).fetchall():
        first_at, last_at, size = db.execute(extent_query, {"thread": thread_id}).fetchone()
        if not size:
            continue
        fields = json.loads(state).get(bookmarks.THREAD_FIELDS)
        if fields:
            thread = Thread(*fields)._replace(first_at=first_at, last_at=last_at, size=size, id=thread_id)
            insert_rows(db, "threads", [(*thread, None)])


def _count_loss(damaged: DamagedDatabase, table: str, saved: int) -> SalvageReport:
    """Count a table's lost rows by its own pages, and by those of an index of it. Damage seldom reaches both."""
    counts = []
    for index_clause in ("NOT INDEXED", ""):
        counts += [count for (count,) in damaged.select(f"SELECT count(*) FROM {table} {index_clause}")]
    return SalvageReport(saved=saved, lost=max([*counts, saved]) - saved, is_counted=bool(counts))


def _keep_numbering(damaged: DamagedDatabase, new_db: sqlite3.Connection, table: str) -> None:
    """Keep the number of a lost row from being given out again, since records elsewhere name rows by number."""
    query = f"SELECT seq FROM sqlite_sequence WHERE name = '{table}' AND typeof(seq) = 'integer'"
    for (last,) in damaged.select(query):
        update = new_db.execute("UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = ?", (last, table))
        if not update.rowcount:
            new_db.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, last))
