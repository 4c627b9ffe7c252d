"""Queries on the op log and its bookkeeping."""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import msgspec

from lore.core.caps_and_overflow import CapGroup
from lore.core.model import op_classes, ops
from lore.core.model.ops import Erase, ItemId, Op
from lore.core.store.facts_in_force import group_condition
from lore.errors import Damaged

# In `meta`.
PURGE_DUE = "purge_due"  # a backup or a freed page may hold what was erased
COPIES_STALE = "copies_stale"  # the local copy of a git remote may hold erased envelopes
UNSWEPT_AFTER = "unswept_after"  # the ops past this place were not yet swept for what is erased or forgotten
PAGE_SIZE = 500
ROW_COLUMNS = "seq, CAST(id AS TEXT), CAST(data AS BLOB), CAST(mac AS BLOB), local"  # of a LogRow

# The ops on facts and skills, without a look at the many on beliefs and conversations.
# SQLite uses that partial index only if the condition is spelled as in its migration.
_CURATED = "FROM placed INDEXED BY curated CROSS JOIN ops USING (id) WHERE class NOT IN ('belief', 'session')"
# The rows of one item. Without the plus, SQLite would compile a query on `placed` again for each call, to see whether
# this class can use the partial index on skills.
OF_ITEM = "+class = ? AND scope = ? AND key = ?"
LISTED = "(SELECT value FROM json_each(?))"  # many texts in one parameter, which `listing` makes


class LogRow(NamedTuple):
    """An op as the table `ops` has it. `seq` is its place in the order of arrival."""

    seq: int
    id: str
    data: bytes
    mac: bytes
    local: bool


def decode_checked(op_id: str, data: bytes) -> Op:
    """Decode an op, or raise if its bytes do not match its id."""
    if ops.op_id(data) != op_id:
        raise Damaged(f"Op {op_id[:8]} in the log is damaged.")
    return ops.decode(data)


def _ops(db: sqlite3.Connection, rest: str, parameters: Iterable[object]) -> Iterator[Op]:
    rows = db.execute(f"SELECT id, CAST(data AS BLOB) FROM placed JOIN ops USING (id) {rest}", tuple(parameters))
    return (decode_checked(*row) for row in rows)


def listing(texts: Iterable[str]) -> tuple[str]:
    """Return the parameters of a query that has `LISTED`."""
    return (msgspec.json.encode(list(texts)).decode(),)


def select_listed(db: sqlite3.Connection, query: str, texts: Iterable[str]) -> set[str]:
    """Return the one column of a query that has `LISTED`."""
    return {text for (text,) in db.execute(query, listing(texts))}


def get(db: sqlite3.Connection, op_id: str) -> Op | None:
    return next(_ops(db, "WHERE id = ?", [op_id]), None)


def get_all(db: sqlite3.Connection, ids: Iterable[str]) -> list[Op]:
    """Return those of the ops that are held."""
    return list(_get_lazily(db, ids))


def get_selected(db: sqlite3.Connection, query: str, *parameters: object) -> list[Op]:
    """Return the ops whose ids a query selects."""
    return get_all(db, _select_ids(db, query, parameters))


def _get_lazily(db: sqlite3.Connection, ids: Iterable[str]) -> Iterator[Op]:
    for op_id in ids:
        op = get(db, op_id)
        if op:
            yield op


def _select_ids(db: sqlite3.Connection, query: str, parameters: Iterable[object]) -> list[str]:
    return [op_id for (op_id,) in db.execute(query, tuple(parameters)).fetchall()]


def of_item(db: sqlite3.Connection, item: ItemId, which: Literal["live = 1", "applied", "1"] = "1") -> list[Op]:
    """Return an item's ops, the oldest first: all that are held, those that apply, or the live ones."""
    return list(_ops(db, f"WHERE {OF_ITEM} AND {which} ORDER BY at, seq", item))


def keys_with_live_ops(db: sqlite3.Connection, keys: list[str]) -> set[str]:
    """Return those of the keys whose item has a live op."""
    query = "SELECT placed.key FROM json_each(?) CROSS JOIN placed ON placed.key = value AND live = 1"
    return select_listed(db, query, sorted(keys))  # in the order of the index


def alone_in_item(db: sqlite3.Connection, candidates: list[Op]) -> list[Op]:
    """Return those of the ops that are live, and the only op of their item."""
    query = """SELECT (SELECT min(id) FROM placed WHERE key = wanted.value
                       GROUP BY key HAVING count(*) = 1 AND min(live))
               FROM json_each(?) AS wanted"""
    alone = select_listed(db, query, sorted([op.item.key for op in candidates]))
    return [op for op in candidates if op.id in alone]


def _curated(db: sqlite3.Connection, rest: str, parameters: Iterable[object]) -> Iterator[Op]:
    query = f"SELECT id {_CURATED} AND applied AND {rest}"
    return _get_lazily(db, _select_ids(db, query, parameters))


def writes(db: sqlite3.Connection, groups: Iterable[CapGroup], key_prefix: str = "") -> Iterator[Op]:
    """Yield the applied changes to the facts of some cap groups, newest first."""
    conditions = []
    parameters = [key_prefix, key_prefix]
    for group in groups:
        condition, group_parameters = group_condition(group)
        conditions.append(condition)
        parameters += group_parameters
    rest = f"""verb IN ('put', 'del', 'erase') AND key BETWEEN ? AND ? || 'g'
               AND ({" OR ".join(conditions)}) ORDER BY at DESC, seq DESC"""
    return _curated(db, rest, parameters)


def own_writes(db: sqlite3.Connection) -> Iterator[Op]:
    """Yield the changes to facts that were made on this machine, last first."""
    return _curated(db, "local AND verb IN ('put', 'del') ORDER BY seq DESC", [])


def removals(db: sqlite3.Connection) -> Iterator[Op]:
    """Yield the applied removals of facts, in every scope."""
    return _curated(db, "verb = 'del'", [])


def proposals(db: sqlite3.Connection, after: int = 0) -> list[Op]:
    """Return every proposal that arrived after that place in the log, decided or not."""
    return with_verbs(db, ["propose"], after)


def with_verbs(db: sqlite3.Connection, verbs: list[str], after: int) -> list[Op]:
    """Return the ops with one of these verbs that arrived after that place in the log."""
    placeholders = ",".join("?" * len(verbs))
    query = f"SELECT id FROM ops CROSS JOIN placed USING (id) WHERE seq > ? AND verb IN ({placeholders})"
    return get_selected(db, query, after, *verbs)


def writes_containing(db: sqlite3.Connection, text: str) -> list[Op]:
    """Return the applied changes to facts that have this text in their bytes, last first."""
    return list(_curated(db, "verb IN ('put', 'del') AND instr(data, ?) ORDER BY seq DESC", [text.encode()]))


def since_erasure(db: sqlite3.Connection, candidates: Iterable[Op]) -> Iterator[Op]:
    """Yield the ops that arrived after the last erasure of a fact or a skill, and that replace nothing erased."""
    last_erasure = _seq_of_last_erasure(db)
    for op in candidates:
        if seq_of(db, op.id) <= last_erasure:
            continue
        if not any(_was_erased(db, op_id) for op_id in op.frame.drops):
            yield op


def _seq_of_last_erasure(db: sqlite3.Connection) -> int:
    query = f"SELECT id {_CURATED} AND verb = 'erase' AND class != ? ORDER BY seq DESC"
    for op in _get_lazily(db, _select_ids(db, query, [op_classes.SECRET_NOTICES])):
        if not erases_only_a_quote(op):
            return seq_of(db, op.id)
    return 0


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
    """Yield every row in pages, in the order of arrival. No cursor is open between pages, so the caller may write."""
    query = f"SELECT {ROW_COLUMNS} FROM ops WHERE seq > ? ORDER BY seq LIMIT ?"
    while page := [LogRow(*row) for row in db.execute(query, (after, PAGE_SIZE))]:
        yield page
        after = page[-1].seq


def all_ops(db: sqlite3.Connection, *, skip_damaged: bool, after: int = 0) -> Iterator[Op]:
    """Yield every op after that place in the log, in the order of arrival."""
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
    """Return the ids of the latest ops of a stream that no other follows."""
    query = "SELECT id FROM heads WHERE stream = ? AND scope = ? ORDER BY rowid DESC LIMIT ?"
    return tuple(head for (head,) in db.execute(query, (stream, scope, ops.MAX_PREV)))


def streams(db: sqlite3.Connection) -> list[tuple[str, str]]:
    return db.execute("SELECT DISTINCT stream, scope FROM heads").fetchall()


def gaps(db: sqlite3.Connection) -> dict[str, Op]:
    """Return each missing id, with an op that waits for it, perhaps through stubs."""
    rows = db.execute(
        """WITH RECURSIVE needed(missing, op) AS (
               SELECT missing, waiter FROM waiting WHERE length(waiter) = 64 UNION
               SELECT waiting.missing, op FROM needed JOIN waiting
               ON waiter BETWEEN needed.missing || ' ' AND needed.missing || '!')
           SELECT missing, min(op) FROM needed
           WHERE missing NOT IN (SELECT id FROM placed) AND missing NOT IN (SELECT id FROM erased) GROUP BY missing"""
    )
    waiters = {}
    for missing, waiter_id in rows.fetchall():
        waiter = get(db, waiter_id)
        if waiter:
            waiters[missing] = waiter
    return waiters


def counts(db: sqlite3.Connection) -> dict[str, int]:
    """Count the ops, and those that do not apply for one reason or another."""
    query = "SELECT count(*), total(NOT applied), total(verb = '') FROM placed"
    held, waiting, unreadable = db.execute(query).fetchone()
    query = "SELECT count(*) FROM set_aside WHERE id NOT IN (SELECT id FROM ops)"
    (aside,) = db.execute(query).fetchone()
    return {
        "ops": held,
        "quarantined": int(waiting),
        "needs_newer_lore": int(unreadable),
        "set_aside": aside,
    }


def digests_by_class(db: sqlite3.Connection) -> dict[str, str]:
    """Return for each class a digest of the changes that could sync. Machines that hold the same print the same."""
    digests: dict[str, hashlib._Hash] = {}
    query = "SELECT class, verb, id FROM placed WHERE scope NOT LIKE 'machine:%' ORDER BY id"
    for cls, verb, op_id in db.execute(query):
        stream = ops.stream_class(cls, verb)
        digests.setdefault(stream, hashlib.sha256()).update(op_id.encode())
    return {stream: digests[stream].hexdigest()[:12] for stream in sorted(digests)}


def seq_of(db: sqlite3.Connection, op_id: str) -> int:
    """Return an op's place in the log, or 0 if it is not held."""
    return int(db.execute("SELECT total(seq) FROM ops WHERE id = ?", (op_id,)).fetchone()[0])


def last_seq(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT max(seq) FROM ops").fetchone()[0] or 0)


def has_own_since(db: sqlite3.Connection, seq: int) -> bool:
    """Return whether an op was written here after that place in the log."""
    return bool(db.execute("SELECT 1 FROM ops WHERE seq > ? AND local", (seq,)).fetchone())


def added_since(db: sqlite3.Connection, seq: int, *, local: bool = False) -> list[tuple[str, str, int]]:
    """Count the ops after that place in the log, by stream and scope. With `local`, only those written here."""
    query = """SELECT class, verb IN ('propose', 'reject'), scope, count(*) FROM ops CROSS JOIN placed USING (id)
               WHERE seq > ? AND local >= ? GROUP BY 1, 2, 3"""
    added = []
    for cls, is_pending, scope, count in db.execute(query, (seq, local)):
        stream = cls + ops.PENDING_SUFFIX if is_pending else cls
        added.append((stream, scope, count))
    return added


def count_since(db: sqlite3.Connection, seq: int) -> tuple[int, int]:
    """Return how many ops follow that place in the log, and the last one's place."""
    count, last = db.execute("SELECT count(*), max(seq) FROM ops WHERE seq > ?", (seq,)).fetchone()
    return count, last or seq


def is_erased(db: sqlite3.Connection, op: Op) -> bool:
    """Return whether an erasure of its item names the op. An erasure or a skip is never erased."""
    if isinstance(op.body, ops.Erase | ops.Skip):
        return False
    query = "SELECT 1 FROM erased WHERE (id, class, scope, key) = (?, ?, ?, ?)"
    return bool(db.execute(query, (op.id, *op.item)).fetchone())


def named_by_erasures(db: sqlite3.Connection, ids: Iterable[str]) -> set[str]:
    """Return those of the ids that an erasure names, of whatever item."""
    if not db.execute("SELECT 1 FROM erased").fetchone():
        return set()
    return select_listed(db, f"SELECT id FROM erased WHERE id IN {LISTED}", ids)


def half_erased(db: sqlite3.Connection, cls: str) -> list[ItemId]:
    """Return the erased items that have a live op which their eraser did not hold."""
    live = "SELECT 1 FROM placed WHERE (key, live, class, scope) = (e.key, 1, e.class, e.scope) AND verb"
    query = f"""SELECT DISTINCT class, scope, key FROM erased AS e
                WHERE class = ? AND EXISTS ({live} = 'erase') AND EXISTS ({live} NOT IN ('erase', 'skip'))"""
    return list(map(ItemId._make, db.execute(query, (cls,))))


def with_stand_ins(db: sqlite3.Connection) -> list[ItemId]:
    """Return the items that have lost an op to an erasure, and have a live stand-in."""
    query = """SELECT DISTINCT class, scope, key
               FROM (SELECT DISTINCT key, class, scope FROM erased WHERE class != ?)
               CROSS JOIN placed USING (key, class, scope) CROSS JOIN ops USING (id)
               WHERE live = 1 AND verb NOT IN ('erase', 'skip') AND instr(data, CAST('"stands_for":' AS BLOB))"""
    return list(map(ItemId._make, db.execute(query, (op_classes.SESSIONS,))))


def once_guarded(db: sqlite3.Connection) -> list[ItemId]:
    """Return the facts that have had guards, and have a live put by a lore that knows none, or a stand-in for one."""
    query = """SELECT DISTINCT class, scope, key
               FROM (SELECT DISTINCT key, class, scope FROM ops INDEXED BY ops_that_know_guards
                     CROSS JOIN placed USING (id) WHERE instr(data, CAST('"knows_guards":true' AS BLOB)))
               CROSS JOIN placed USING (key, class, scope) CROSS JOIN ops USING (id)
               WHERE live = 1 AND verb = 'put' AND (NOT instr(data, CAST('"knows_guards":true' AS BLOB))
                                                    OR instr(data, CAST('"stands_for":' AS BLOB)))"""
    return list(map(ItemId._make, db.execute(query)))


def replaced_by_erased(db: sqlite3.Connection) -> list[str]:
    """Return the keys of the beliefs that gave way to one which is erased."""
    query = """SELECT earlier.key FROM (SELECT DISTINCT key FROM erased WHERE class = ?) AS gone
               CROSS JOIN beliefs AS earlier ON successor = gone.key AND successor != ''
               WHERE status IN ('merged', 'superseded') AND gone.key NOT IN (SELECT key FROM beliefs)
               AND NOT EXISTS (SELECT 1 FROM placed WHERE key = gone.key AND verb = 'hold')"""
    return [key for (key,) in db.execute(query, (op_classes.BELIEFS,))]


def set_aside(db: sqlite3.Connection, rows: Iterable[LogRow]) -> None:
    """Move rows that are damaged or wrongly signed out of the log."""
    for row in rows:
        db.execute("INSERT OR REPLACE INTO set_aside SELECT id, data, local FROM ops WHERE seq = ?", (row.seq,))
        db.execute("DELETE FROM ops WHERE seq = ?", (row.seq,))


def rows_set_aside(db: sqlite3.Connection) -> list[LogRow]:
    query = "SELECT 0, id, CAST(data AS BLOB), x'', local FROM set_aside WHERE id NOT IN (SELECT id FROM ops)"
    return [LogRow(*row) for row in db.execute(query)]


def clear_restored(db: sqlite3.Connection) -> None:
    """Delete the rows that were set aside, and whose op is in the log again."""
    db.execute("DELETE FROM set_aside WHERE id IN (SELECT id FROM ops)")


def copy_rows(into: sqlite3.Connection, rows: Iterable[LogRow]) -> None:
    into.executemany("INSERT INTO ops VALUES (?, ?, ?, ?, ?)", rows)


def table_digest(db: sqlite3.Connection, table: str) -> int:
    """Return a number that is equal for equal sets of rows, in any order."""
    # A belief's number depends on the order of arrival.
    columns = [name for _, name, *_ in db.execute(f"PRAGMA table_info({table})") if name != "number"]
    rows = db.execute(f"SELECT {', '.join(columns)} FROM {table}")
    return sum(int.from_bytes(hashlib.sha256(repr(row).encode()).digest()) for row in rows)
