"""What is carried from a damaged lore.db or index.db into a new one, and what could not be."""

import json
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from lore.model import ops
from lore.model.sources import DOCUMENT, POSITION_BITS, Thread
from lore.store import apply, backups, log
from lore.store.backups import LOCAL_TABLES
from lore.store.index import bookmarks, postings, threads
from lore.store.wreck import Wreck, insert, of_backup

IsAuthentic = Callable[[log.Row], bool]


class Loss(NamedTuple):
    saved: int  # ops, or entries of conversations
    lost: int  # as far as the damaged file tells
    is_counted: bool  # else more may be lost
    unsigned: int = 0  # ops that are whole, and were set aside
    restored: int = 0  # of the saved ops, those that only a backup had
    ids: Sequence[str] = ()  # of the lost ops, as far as they are known
    facts: Sequence[str] = ()  # that were in force by a lost op
    revived: Sequence[str] = ()  # facts that a lost op had removed
    tables: Sequence[str] = ()  # of this machine's own notes, which may lack rows


def copy_store(wreck: Wreck, into: sqlite3.Connection, is_authentic: IsAuthentic, root: Path) -> None:
    """Copy every op that matches its hash or its signature, at its place in the log, and this machine's own notes."""
    insert(into, "ops", _whole_rows(wreck, into, is_authentic))
    _keep_numbering(wreck, into, "ops")
    for table in LOCAL_TABLES:
        wreck.copy(table, into)
    for path in backups.every(root)[:1]:
        with of_backup(path) as backup:
            for table in wreck.unread:
                backup.copy(table, into)
    _forget_seals(into)


def _whole_rows(wreck: Wreck, model: sqlite3.Connection, is_authentic: IsAuthentic) -> Iterator[log.Row]:
    # SQLite also sees the rows that are still in the WAL, and carving those that no page leads to any more.
    for values in chain(wreck.select(f"SELECT {log.ROW} FROM ops"), wreck.carve("ops", model)):
        stored = log.Row._make(values)
        if stored.data:
            row = stored._replace(id=ops.op_id(stored.data))
            if row.id == stored.id or is_authentic(row):
                yield row


def _forget_seals(db: sqlite3.Connection) -> None:
    """Have the next sync look for ops without a name from the start of the log."""
    db.execute("DELETE FROM meta WHERE name LIKE 'sealed_through:%'")


def only_in_backups(db: sqlite3.Connection, is_authentic: IsAuthentic, root: Path) -> int:
    """Count the signed ops that a backup has, and that the store neither has nor has erased."""
    lacking: set[str] = set()
    for path in backups.every(root):
        with of_backup(path) as backup:
            rows = map(log.Row._make, backup.select(f"SELECT {log.ROW} FROM ops WHERE data NOTNULL AND mac NOTNULL"))
            lacking |= {row.id for row in rows if not backups.is_accounted_for(db, row.id) and is_authentic(row)}
    return len(lacking)


def merge_backups(db: sqlite3.Connection, is_authentic: IsAuthentic, root: Path) -> int:
    """Add and apply the ops that only the backups have, but none that was erased. Return how many."""
    applier = apply.Applier(db)
    restored = 0
    for path in backups.every(root):
        with of_backup(path) as backup:
            for row in _whole_rows(backup, db, is_authentic):
                if backups.is_accounted_for(db, row.id):
                    continue
                if not is_authentic(row):  # as when the store key is lost too; a person can sign it again
                    insert(db, "set_aside", [(row.id, row.data, row.local)])
                    continue
                # At its old place if that is free, since undo goes by the order of the log.
                is_taken = db.execute("SELECT 1 FROM ops WHERE seq = ?", (row.seq,)).fetchone()
                insert(db, "ops", [(None, *row[1:]) if is_taken else row])
                if not db.execute("SELECT 1 FROM placed WHERE id = ?", (row.id,)).fetchone():
                    applier.place(ops.decode(row.data))
                restored += 1
    applier.flush()
    apply_due(db)
    log.clear_restored(db)
    _forget_seals(db)
    return restored


def rescue_from_backups(db: sqlite3.Connection, is_authentic: IsAuthentic, root: Path) -> int:
    """Inside a transaction, before the backups go. Take and count the ops of which they have the only good copy."""
    paths = backups.every(root)
    if not paths:
        return 0
    damaged = {row.id: row for page in log.pages(db) for row in page if not is_authentic(row)}
    is_behind = False
    mendable = {}
    for path in paths:
        with of_backup(path) as backup:
            last = list(backup.select("SELECT id FROM ops ORDER BY seq DESC LIMIT 1"))
            is_behind |= any(not backups.is_accounted_for(db, op_id) for (op_id,) in last)
            for row in _whole_rows(backup, db, is_authentic) if damaged else ():
                if row.id in damaged and is_authentic(row):
                    mendable[row.id] = damaged[row.id]
    log.set_aside(db, mendable.values())
    return merge_backups(db, is_authentic, root) if is_behind or damaged else 0


def apply_due(db: sqlite3.Connection) -> None:
    """Inside a transaction, apply every op that no longer waits for another."""
    applier = apply.Applier(db)
    while applier.release():
        pass
    applier.flush()


def loss_of_store(wreck: Wreck, new: sqlite3.Connection, *, skipped: Sequence[str], aside: set[str]) -> Loss:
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
        tables=wreck.unread,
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


def copy_index(wreck: Wreck, into: sqlite3.Connection) -> Loss:
    """Every entry whose conversation is still known. Each transcript is then due to be read again."""
    for table in ("threads", "entries", "bookmarks", "forgotten"):
        wreck.copy(table, into)
        if table in wreck.unread:
            insert(into, table, wreck.carve(table, into))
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
        extent = f"SELECT min(at), max(at), max(id) % (1 << {POSITION_BITS}) FROM entries WHERE {threads.SPAN}"
        first_at, last_at, size = db.execute(extent, {"thread": number}).fetchone()
        if size and (names := json.loads(state).get(bookmarks.THREAD)):
            thread = Thread(*names)._replace(first_at=first_at, last_at=last_at, size=size, id=number)
            insert(db, "threads", [(*thread, None)])


def _counted(wreck: Wreck, table: str, saved: int) -> Loss:
    """By the table's own pages, and by those of an index of it. Damage seldom reaches both."""
    queries = (f"SELECT count(*) FROM {table} {how}" for how in ("NOT INDEXED", ""))
    counts = [count for query in queries for (count,) in wreck.select(query)]
    return Loss(saved, max([*counts, saved]) - saved, bool(counts))


def _keep_numbering(wreck: Wreck, into: sqlite3.Connection, table: str) -> None:
    """Marks elsewhere name rows by number, so that of a lost row must not be given out again."""
    for (last,) in wreck.select(f"SELECT seq FROM sqlite_sequence WHERE name = '{table}' AND typeof(seq) = 'integer'"):
        if not into.execute("UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = ?", (last, table)).rowcount:
            into.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, last))
