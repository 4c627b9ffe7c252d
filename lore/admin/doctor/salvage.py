"""What is carried from a damaged lore.db or index.db into a new one, and what could not be."""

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


def copy_store(wreck: DamagedDatabase, into: sqlite3.Connection, is_authentic: IsAuthentic, root: Path) -> None:
    """Copy every op that matches its hash or its signature, at its place in the log, and this machine's own notes."""
    insert_rows(into, "ops", intact_rows(wreck, into, is_authentic))
    _keep_numbering(wreck, into, "ops")
    for table in LOCAL_TABLES:
        wreck.copy_table(table, into)
    for path in backups.list_backups(root)[:1]:
        with open_backup(path) as backup:
            for table in wreck.unread_tables:
                backup.copy_table(table, into)
    forget_seals(into)


def loss_of_store(
    wreck: DamagedDatabase, new: sqlite3.Connection, *, skipped: Sequence[str], aside: set[str]
) -> SalvageReport:
    """Say what the new store lacks, once it has its state. It has gained one op for each of the `skipped`."""
    saved = log.counts(new)["ops"] - len(skipped)
    loss = _counted(wreck, "ops", saved + len(aside))
    known = [op_id for (op_id,) in wreck.select("SELECT id FROM placed")] if loss.lost or not loss.is_counted else []
    ids = {str(op_id) for op_id in (*known, *skipped) if not backups.is_accounted_for(new, op_id)}
    loss = loss._replace(
        saved=saved,
        lost=max(loss.lost, len(ids - aside)),
        unsigned=len(aside),
        ids=sorted(ids | aside),
        tables=wreck.unread_tables,
    )
    if loss.is_counted and not loss.lost and not aside:
        return loss
    query = "SELECT op, text FROM facts"
    before = dict(wreck.select(query))
    loss = loss._replace(facts=[str(text) for op, text in before.items() if not backups.is_accounted_for(new, op)])
    if list(wreck.select("SELECT count(*) FROM facts")) != [(len(before),)]:  # what was in force is not known
        return loss
    expected = {*before, *(op_id for (op_id,) in wreck.select("SELECT id FROM placed WHERE NOT applied"))}
    return loss._replace(revived=[text for op_id, text in new.execute(query) if op_id not in expected])


def copy_index(wreck: DamagedDatabase, into: sqlite3.Connection) -> SalvageReport:
    """Every entry whose conversation is still known. Each transcript is then due to be read again."""
    for table in ("threads", "entries", "bookmarks", "forgotten"):
        wreck.copy_table(table, into)
        if table in wreck.unread_tables:
            insert_rows(into, table, wreck.rows_from_raw_pages(table, into))
    _keep_numbering(wreck, into, "threads")
    _restore_threads(into)
    into.execute(f"DELETE FROM entries WHERE id >> {POSITION_BITS} NOT IN (SELECT id FROM threads)")
    into.execute("DELETE FROM entries WHERE key IN (SELECT key FROM forgotten)")  # as from a page that was free
    into.execute("DELETE FROM bookmarks WHERE thread AND thread NOT IN (SELECT id FROM threads)")
    into.execute("UPDATE threads SET origin = '' WHERE engine = ?", (DOCUMENT,))  # so that they are read again
    bookmarks.rewind(into)
    postings.rebuild(into)
    return _counted(wreck, "entries", into.execute("SELECT count(*) FROM entries").fetchone()[0])


def _restore_threads(db: sqlite3.Connection) -> None:
    """Those whose own row is lost, from what their bookmarks say of them."""
    query = "SELECT thread, state FROM bookmarks WHERE thread NOT IN (SELECT id FROM threads) AND json_valid(state)"
    for number, state in db.execute(query).fetchall():
        extent = (
            f"SELECT min(at), max(at), max(id) % (1 << {POSITION_BITS}) FROM entries WHERE {threads.ENTRY_ID_RANGE}"
        )
        first_at, last_at, size = db.execute(extent, {"thread": number}).fetchone()
        if size and (names := json.loads(state).get(bookmarks.THREAD_FIELDS)):
            thread = Thread(*names)._replace(first_at=first_at, last_at=last_at, size=size, id=number)
            insert_rows(db, "threads", [(*thread, None)])


def _counted(wreck: DamagedDatabase, table: str, saved: int) -> SalvageReport:
    """By the table's own pages, and by those of an index of it. Damage seldom reaches both."""
    queries = (f"SELECT count(*) FROM {table} {how}" for how in ("NOT INDEXED", ""))
    counts = [count for query in queries for (count,) in wreck.select(query)]
    return SalvageReport(saved, max([*counts, saved]) - saved, bool(counts))


def _keep_numbering(wreck: DamagedDatabase, into: sqlite3.Connection, table: str) -> None:
    """Marks elsewhere name rows by number, so that of a lost row must not be given out again."""
    for (last,) in wreck.select(f"SELECT seq FROM sqlite_sequence WHERE name = '{table}' AND typeof(seq) = 'integer'"):
        if not into.execute("UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = ?", (last, table)).rowcount:
            into.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, last))
