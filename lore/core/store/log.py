"""Queries on the op log and its bookkeeping."""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from lore.core.caps_and_overflow import CapGroup
from lore.core.model import ops
from lore.core.model.ops import SECRET_NOTICES_ITEM, Erase, ItemId, Op
from lore.core.store.facts_in_force import group_condition
from lore.errors import Damaged

PURGE_DUE = "purge_due"
COPIES_STALE = "copies_stale"  # the local copy of a git remote may hold erased envelopes
UNSWEPT_AFTER = "unswept_after"  # the ops past this place were not yet held against what is erased or forgotten
PAGE_SIZE = 500
ROW_COLUMNS = "seq, CAST(id AS TEXT), CAST(data AS BLOB), CAST(mac AS BLOB), local"  # the columns of a Row

# The ops on facts and skills, without a look at the many on beliefs and conversations.
_CURATED = "FROM placed INDEXED BY curated CROSS JOIN ops USING (id) WHERE class NOT IN ('belief', 'session')"


class LogRow(NamedTuple):
    seq: int
    id: str
    data: bytes
    mac: bytes
    local: bool


def decode_checked(op_id: str, data: bytes) -> Op:
    if ops.op_id(data) != op_id:
        raise Damaged(f"Op {op_id[:8]} in the log is damaged.")
    return ops.decode(data)


def _ops(db: sqlite3.Connection, rest: str, parameters: Iterable[object]) -> Iterator[Op]:
    rows = db.execute(f"SELECT id, CAST(data AS BLOB) FROM placed JOIN ops USING (id) {rest}", tuple(parameters))
    return (decode_checked(*row) for row in rows)


def get(db: sqlite3.Connection, op_id: str) -> Op | None:
    return next(_ops(db, "WHERE id = ?", [op_id]), None)


def get_all(db: sqlite3.Connection, ids: Iterable[str]) -> list[Op]:
    return [op for each in ids if (op := get(db, each))]


def of_item(db: sqlite3.Connection, item: ItemId, which: Literal["live = 1", "applied", "1"] = "1") -> list[Op]:
    return list(_ops(db, f"WHERE (class, scope, key) = (?, ?, ?) AND {which} ORDER BY at, seq", item))


def _curated(db: sqlite3.Connection, rest: str, parameters: Iterable[object]) -> Iterator[Op]:
    query = f"SELECT id {_CURATED} AND applied AND {rest}"
    return (op for (op_id,) in db.execute(query, tuple(parameters)).fetchall() if (op := get(db, op_id)))


def writes(db: sqlite3.Connection, spaces: Iterable[CapGroup], key_prefix: str = "") -> Iterator[Op]:
    """Applied changes to the facts of some spaces, newest first."""
    conditions, parameters = zip(*map(group_condition, spaces), strict=True)
    rest = f"""verb IN ('put', 'del', 'erase') AND key BETWEEN ? AND ? || 'g'
               AND ({" OR ".join(conditions)}) ORDER BY at DESC, seq DESC"""
    return _curated(db, rest, [key_prefix, key_prefix, *(each for group in parameters for each in group)])


def own_writes(db: sqlite3.Connection) -> Iterator[Op]:
    """Changes to facts that were made on this machine, last first."""
    return _curated(db, "local AND verb IN ('put', 'del') ORDER BY seq DESC", [])


def proposals(db: sqlite3.Connection, after: int = 0) -> list[Op]:
    """Every one that arrived after that place in the log, decided or not."""
    return with_verbs(db, ["propose"], after)


def with_verbs(db: sqlite3.Connection, verbs: list[str], after: int) -> list[Op]:
    """Return the ops with one of these verbs that arrived after that place in the log."""
    query = f"SELECT id FROM ops CROSS JOIN placed USING (id) WHERE seq > ? AND verb IN ({','.join('?' * len(verbs))})"
    return get_all(db, [op_id for (op_id,) in db.execute(query, (after, *verbs)).fetchall()])


def writes_containing(db: sqlite3.Connection, text: str) -> list[Op]:
    """Applied changes to facts that have this text in their bytes, last first."""
    return list(_curated(db, "verb IN ('put', 'del') AND instr(data, ?) ORDER BY seq DESC", [text.encode()]))


def since_erasure(db: sqlite3.Connection, ops: Iterable[Op]) -> Iterator[Op]:
    """Yield those that arrived after the last erasure of a fact or a skill, and that replace nothing erased."""
    query = f"SELECT id {_CURATED} AND verb = 'erase' AND class != ? ORDER BY seq DESC"
    erasures = (get(db, op_id) for (op_id,) in db.execute(query, (SECRET_NOTICES_ITEM.cls,)).fetchall())
    last = next((seq_of(db, op.id) for op in erasures if op and not erases_only_a_quote(op)), 0)
    for op in ops:
        if seq_of(db, op.id) > last and not any(_was_erased(db, op_id) for op_id in op.frame.drops):
            yield op


def erases_only_a_quote(op: Op) -> bool:
    """Return whether it erases only a proposal that quoted a forgotten conversation, and no version of a fact."""
    return isinstance(op.body, Erase) and bool(op.body.forgets)


def _was_erased(db: sqlite3.Connection, op_id: str) -> bool:
    return bool(db.execute("SELECT 1 FROM erased WHERE id = ?", (op_id,)).fetchone())


def is_known(db: sqlite3.Connection, op_id: str) -> bool:
    """Return whether the op is held, or was erased."""
    return bool(seq_of(db, op_id)) or _was_erased(db, op_id)


def is_applied(db: sqlite3.Connection, op_id: str) -> bool:
    return bool(db.execute("SELECT 1 FROM placed WHERE id = ? AND applied", (op_id,)).fetchone())


def row_pages(db: sqlite3.Connection, after: int = 0) -> Iterator[list[LogRow]]:
    """Every row, in the order of arrival. No cursor is open between pages, so the caller may write."""
    query = f"SELECT {ROW_COLUMNS} FROM ops WHERE seq > ? ORDER BY seq LIMIT ?"
    while page := [LogRow(*row) for row in db.execute(query, (after, PAGE_SIZE))]:
        yield page
        after = page[-1].seq


def all_ops(db: sqlite3.Connection, *, skip_damaged: bool, after: int = 0) -> Iterator[Op]:
    """In the order of arrival."""
    for page in row_pages(db, after):
        for row in page:
            try:
                op = decode_checked(row.id, row.data)
            except Damaged:
                if not skip_damaged:
                    raise
            else:
                yield op


def heads(db: sqlite3.Connection, stream: str, scope: str) -> tuple[str, ...]:
    query = "SELECT id FROM heads WHERE stream = ? AND scope = ? ORDER BY rowid DESC LIMIT ?"
    return tuple(head for (head,) in db.execute(query, (stream, scope, ops.MAX_PREV)))


def streams(db: sqlite3.Connection) -> list[tuple[str, str]]:
    return db.execute("SELECT DISTINCT stream, scope FROM heads").fetchall()


def gaps(db: sqlite3.Connection) -> dict[str, Op]:
    """Each id that a held op waits for, perhaps through stubs, and that is held nowhere here, with an op behind it."""
    rows = db.execute(
        """WITH RECURSIVE needed(missing, op) AS (
               SELECT missing, waiter FROM waiting WHERE length(waiter) = 64 UNION
               SELECT waiting.missing, op FROM needed JOIN waiting
               ON waiter BETWEEN needed.missing || ' ' AND needed.missing || '!')
           SELECT missing, min(op) FROM needed
           WHERE missing NOT IN (SELECT id FROM placed) AND missing NOT IN (SELECT id FROM erased) GROUP BY missing"""
    )
    return {missing: op for missing, waiter in rows.fetchall() if (op := get(db, waiter))}


def counts(db: sqlite3.Connection) -> dict[str, int]:
    row = db.execute("SELECT count(*), total(NOT applied), total(verb = '') FROM placed").fetchone()
    aside = db.execute("SELECT count(*) FROM set_aside WHERE id NOT IN (SELECT id FROM ops)").fetchone()
    return dict(zip(("ops", "quarantined", "needs_newer_lore", "set_aside"), map(int, row + aside), strict=True))


def digests_by_class(db: sqlite3.Connection) -> dict[str, str]:
    """Per class, a digest of the changes that could sync. Machines that hold the same ones print the same."""
    digests: dict[str, hashlib._Hash] = {}
    query = "SELECT class, verb IN ('propose', 'reject'), id FROM placed WHERE scope NOT LIKE 'machine:%' ORDER BY id"
    for cls, pending, op_id in db.execute(query):
        digests.setdefault(cls + ops.PENDING_SUFFIX * pending, hashlib.sha256()).update(op_id.encode())
    return {cls: digests[cls].hexdigest()[:12] for cls in sorted(digests)}


def seq_of(db: sqlite3.Connection, op_id: str) -> int:
    return int(db.execute("SELECT total(seq) FROM ops WHERE id = ?", (op_id,)).fetchone()[0])


def last_seq(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT max(seq) FROM ops").fetchone()[0] or 0)


def last_own_seq(db: sqlite3.Connection) -> int:
    """Return the place of the last op that was written here."""
    row = db.execute("SELECT seq FROM ops WHERE local ORDER BY seq DESC LIMIT 1").fetchone()
    return int(row[0]) if row else 0


def added_since(db: sqlite3.Connection, seq: int, *, local: bool = False) -> list[tuple[str, str, int]]:
    """How many ops follow that place in the log, by stream. With `local`, only those that were written here."""
    query = """SELECT class, verb IN ('propose', 'reject'), scope, count(*) FROM ops CROSS JOIN placed USING (id)
               WHERE seq > ? AND local >= ? GROUP BY 1, 2, 3"""
    return [
        (cls + ops.PENDING_SUFFIX * pending, scope, count)
        for cls, pending, scope, count in db.execute(query, (seq, local))
    ]


def count_since(db: sqlite3.Connection, seq: int) -> tuple[int, int]:
    """How many ops follow that place in the log, and the last one's place."""
    count, last = db.execute("SELECT count(*), max(seq) FROM ops WHERE seq > ?", (seq,)).fetchone()
    return count, last or seq


def is_erased(db: sqlite3.Connection, op: Op) -> bool:
    query = "SELECT 1 FROM erased WHERE (id, class, scope, key) = (?, ?, ?, ?)"
    return not isinstance(op.body, ops.Erase | ops.Skip) and bool(db.execute(query, (op.id, *op.item)).fetchone())


def half_erased(db: sqlite3.Connection, cls: str) -> list[ItemId]:
    """Items that have a live op which their eraser did not hold."""
    live = "SELECT 1 FROM placed WHERE (key, live, class, scope) = (e.key, 1, e.class, e.scope) AND verb"
    query = f"""SELECT DISTINCT class, scope, key FROM erased AS e
                WHERE class = ? AND EXISTS ({live} = 'erase') AND EXISTS ({live} NOT IN ('erase', 'skip'))"""
    return list(map(ItemId._make, db.execute(query, (cls,))))


def with_stand_ins(db: sqlite3.Connection) -> list[ItemId]:
    """Return the items that have lost an op to an erasure, and have a live stand-in."""
    query = """SELECT DISTINCT class, scope, key
               FROM (SELECT DISTINCT key, class, scope FROM erased WHERE class != 'session')
               CROSS JOIN placed USING (key, class, scope) CROSS JOIN ops USING (id)
               WHERE live = 1 AND verb NOT IN ('erase', 'skip') AND instr(data, CAST('"stands_for":' AS BLOB))"""
    return list(map(ItemId._make, db.execute(query)))


def replaced_by_erased(db: sqlite3.Connection) -> list[str]:
    """Return the keys of the beliefs that gave way to one which is erased."""
    query = """SELECT earlier.key FROM (SELECT DISTINCT key FROM erased WHERE class = 'belief') AS gone
               CROSS JOIN beliefs AS earlier ON successor = gone.key AND successor != ''
               WHERE status IN ('merged', 'superseded') AND gone.key NOT IN (SELECT key FROM beliefs)
               AND NOT EXISTS (SELECT 1 FROM placed WHERE key = gone.key AND verb = 'hold')"""
    return [key for (key,) in db.execute(query)]


def set_aside(db: sqlite3.Connection, rows: Iterable[LogRow]) -> None:
    for row in rows:
        db.execute("INSERT OR REPLACE INTO set_aside SELECT id, data, local FROM ops WHERE seq = ?", (row.seq,))
        db.execute("DELETE FROM ops WHERE seq = ?", (row.seq,))


def rows_set_aside(db: sqlite3.Connection) -> list[LogRow]:
    query = "SELECT 0, id, CAST(data AS BLOB), x'', local FROM set_aside WHERE id NOT IN (SELECT id FROM ops)"
    return [LogRow(*row) for row in db.execute(query)]


def clear_restored(db: sqlite3.Connection) -> None:
    db.execute("DELETE FROM set_aside WHERE id IN (SELECT id FROM ops)")


def copy_rows(into: sqlite3.Connection, rows: Iterable[LogRow]) -> None:
    into.executemany("INSERT INTO ops VALUES (?, ?, ?, ?, ?)", rows)


def table_digest(db: sqlite3.Connection, table: str) -> int:
    """Equal for equal sets of rows, in any order."""
    # A belief's number depends on the order of arrival.
    columns = [name for _, name, *_ in db.execute(f"PRAGMA table_info({table})") if name != "number"]
    rows = db.execute(f"SELECT {', '.join(columns)} FROM {table}")
    return sum(int.from_bytes(hashlib.sha256(repr(row).encode()).digest()) for row in rows)
