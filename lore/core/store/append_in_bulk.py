"""Appending many ops at once, with few statements for each table.

It gives the rows that `OpApplier.append` would, for the usual op: one that is new, has no stubs and need not wait.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable

from lore.core.model.ops import ItemId, Op
from lore.core.store import log
from lore.core.store.insert_rows import insert_rows
from lore.core.store.log import LISTED, select_listed


def in_causal_order(ops: Iterable[Op]) -> list[Op]:
    """Return each op once, in the order given, except that none comes before one that it follows."""
    unsorted = {op.id: op for op in ops}
    followers: dict[str, list[Op]] = defaultdict(list)
    ordered = []
    for first in list(unsorted.values()):
        to_try = [first]
        while to_try:
            op = to_try.pop()
            for earlier in op.frame.prev:
                if earlier in unsorted:
                    followers[earlier].append(op)
                    break
            else:
                ordered.append(op)
                del unsorted[op.id]
                to_try += followers.pop(op.id, ())
    return ordered


def split_ready(db: sqlite3.Connection, ops: list[Op]) -> tuple[list[Op], list[Op]]:
    """Return the ops that are new and apply at once, and the others. `ops` is in causal order."""
    ids = [op.id for op in ops]
    known = select_listed(db, f"SELECT id FROM ops WHERE id IN {LISTED}", ids)
    known |= log.named_by_erasures(db, ids)
    followed = {earlier for op in ops for earlier in op.frame.prev}
    followed -= set(ids) - known
    present = select_listed(db, f"SELECT id FROM placed WHERE id IN {LISTED} AND applied", followed)
    present |= select_listed(db, f"SELECT id FROM covered WHERE id IN {LISTED}", followed)
    ready = []
    others = []
    for op in ops:
        if op.id not in known and present.issuperset(op.frame.prev):
            present.add(op.id)
            ready.append(op)
        else:
            others.append(op)
    return ready, others


def append_ready(
    db: sqlite3.Connection, ops: list[Op], mac_by_id: dict[str, bytes], *, local: bool
) -> dict[ItemId, list[Op]]:
    """Append and place ops that `split_ready` found ready. Return the live ops of each item that had no op before."""
    keys = {op.item.key for op in ops}
    held_keys = select_listed(db, f"SELECT DISTINCT key FROM placed WHERE key IN {LISTED}", keys)
    insert = "INSERT INTO ops (id, data, mac, local) VALUES (?, ?, ?, ?)"
    db.executemany(insert, [(op.id, op.data, mac_by_id[op.id], int(local)) for op in ops])
    dropped = _apply_drops(db, ops, held_keys)
    move_heads(db, ops)
    rows = []
    new_items: dict[ItemId, list[Op]] = defaultdict(list)
    for op in ops:
        op_in_item = (op.id, *op.item)
        is_live = op_in_item not in dropped
        verb = op.frame.verb if op.body is not None else ""
        rows.append((*op_in_item, verb, op.frame.at, 1, int(is_live)))
        if is_live and op.item.key not in held_keys:
            new_items[op.item].append(op)
    insert_rows(db, "placed", sorted(rows))  # by id, so that each page is sought once
    return new_items


def awaited(db: sqlite3.Connection, ops: list[Op]) -> list[str]:
    """Return the ids of those ops for which something waits."""
    if not db.execute("SELECT 1 FROM waiting").fetchone():
        return []
    missing = select_listed(db, f"SELECT missing FROM waiting WHERE missing IN {LISTED}", [op.id for op in ops])
    return [op.id for op in ops if op.id in missing]


def _apply_drops(db: sqlite3.Connection, ops: list[Op], held_keys: set[str]) -> set[tuple[str, ...]]:
    """Record what the ops drop, before they are placed. Return the rows of `dropped` that may name one of them."""
    dropped = {(op_id, *op.item) for op in ops for op_id in op.frame.drops}
    # Only an item that had ops before can have dropped one of these, or have one that these drop.
    of_held_items = {op.id for op in ops if op.item.key in held_keys}
    query = f"SELECT id, class, scope, key FROM dropped WHERE id IN {LISTED}"
    dropped_before = db.execute(query, log.listing(of_held_items)).fetchall()
    earlier = [row for row in dropped if row[-1] in held_keys and row[0] not in of_held_items]
    db.executemany(f"UPDATE placed SET live = 0 WHERE id = ? AND {log.OF_ITEM}", earlier)
    db.executemany("INSERT OR IGNORE INTO dropped VALUES (?, ?, ?, ?)", dropped)
    return dropped.union(dropped_before)


def move_heads(db: sqlite3.Connection, ops: list[Op]) -> None:
    """Make the ops the heads of their streams, in the place of those that they follow."""
    old_heads = []
    new_heads: dict[tuple[str, str, str], bool] = {}  # in the order of the ops
    for op in ops:
        frame = op.frame
        for earlier in frame.prev:
            head = frame.cls, frame.scope, earlier
            if not new_heads.pop(head, False):
                old_heads.append(head)
        new_heads[frame.cls, frame.scope, op.id] = True
    db.executemany("DELETE FROM heads WHERE (stream, scope, id) = (?, ?, ?)", old_heads)
    db.executemany("INSERT INTO heads VALUES (?, ?, ?)", new_heads)
