"""Appending ops, and computing what applies, what is live and what waits (protocol/README.md, "State").

`placed` has a row for each op that is held. An op applies once every op in its `prev` has applied,
or is `covered` by a stub. Until then it is in `waiting`, and it passes through `due` when one of
those arrives. A stub waits likewise, under the name `STUBBED_ID HOLDER_ID`.
"""

import sqlite3
from collections.abc import Iterable
from itertools import groupby

from lore.base import sqlite
from lore.core.model import op_classes
from lore.core.model.merge_and_conflicts import ItemState
from lore.core.model.ops import Erase, ItemId, Op, Skip
from lore.core.store import append_in_bulk, beliefs_apply, facts_apply, learning_progress, log, skills_apply

_PAGE_SIZE = 500
_PRESENT = "SELECT 1 FROM placed WHERE id = :id AND applied UNION ALL SELECT 1 FROM covered WHERE id = :id"
_WITH_STUBS = (Erase, Skip)
_FEW_OPS = 16  # not worth appending in bulk
# Equal ops must give these tables equal rows.
STATE_TABLES = (
    "placed",
    "dropped",
    "erased",
    "covered",
    "waiting",
    *facts_apply.STATE_TABLES,
    *beliefs_apply.STATE_TABLES,
    *skills_apply.STATE_TABLES,
)
# The classes with tables of their own. Any other is stored as facts are.
_RECOMPUTE = {
    op_classes.BELIEFS: beliefs_apply.recompute,
    op_classes.SKILLS: skills_apply.recompute,
}


class OpApplier:
    """What applies ops within one transaction. Call `flush` before reading state or committing."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._changed_items: dict[ItemId, None] = {}  # in order, since beliefs are numbered as they come
        self._has_due = False
        self._belief_ops: dict[ItemId, Op] = {}  # from `append_all`, so that `flush` need not read them again

    def append(self, op: Op, mac: bytes, *, local: bool) -> bool:
        """Add an op to the log. Return False if it is already held, or was erased."""
        if log.is_erased(self._db, op):
            return False
        insert = "INSERT OR IGNORE INTO ops (id, data, mac, local) VALUES (?, ?, ?, ?)"
        if not self._db.execute(insert, (op.id, op.data, mac, local)).rowcount:
            return False
        self.place(op)
        if self._has_due:
            # At once, or every later op of the stream would have to wait behind these.
            self._has_due = self.apply_due_page()
        return True

    def append_all(self, page: list[Op], macs: list[bytes], *, local: bool) -> list[Op]:
        """Add ops to the log as `append` would, but faster and in causal order. Return those that are new."""
        mac_by_id = {op.id: mac for op, mac in zip(page, macs, strict=True)}
        added = []
        for has_stubs, run in groupby(page, lambda op: isinstance(op.body, _WITH_STUBS)):
            if has_stubs:
                added += self._append_singly(run, mac_by_id, local)
            else:
                added += self._append_run(append_in_bulk.in_causal_order(run), mac_by_id, local)
        return added

    def _append_singly(self, ops: Iterable[Op], mac_by_id: dict[str, bytes], local: bool) -> list[Op]:
        return [op for op in ops if self.append(op, mac_by_id[op.id], local=local)]

    def _append_run(self, ops: list[Op], mac_by_id: dict[str, bytes], local: bool) -> list[Op]:
        added = []
        step = _FEW_OPS
        while len(ops) > step:
            ready, ops = append_in_bulk.split_ready(self._db, ops)
            self._append_ready(ready, mac_by_id, local)
            # The rest may follow an op that waited in the log, so after a few of them it is worth another try.
            added += ready + self._append_singly(ops[:step], mac_by_id, local)
            ops = ops[step:]
            step *= 4
        return added + self._append_singly(ops, mac_by_id, local)

    def _append_ready(self, ops: list[Op], mac_by_id: dict[str, bytes], local: bool) -> None:
        new_items = append_in_bulk.append_ready(self._db, ops, mac_by_id, local=local)
        # All the ops of a new item are at hand, so its state needs no query.
        new_facts = {item: live for item, live in new_items.items() if item.cls not in _RECOMPUTE}
        facts_apply.insert(self._db, (ItemState(item, live) for item, live in new_facts.items()))
        self._changed_items.update((op.item, None) for op in ops if op.item not in new_facts)
        self._belief_ops.update((op.item, op) for op in ops if op.item.cls == op_classes.BELIEFS)
        for op_id in append_in_bulk.awaited(self._db, ops):
            self._release_waiters(op_id)
        if self._has_due:
            self._has_due = self.apply_due_page()

    def place(self, op: Op) -> None:
        """Record where an op of the log stands, and apply it unless it has to wait."""
        if isinstance(op.body, Erase | Skip):
            # These take effect on verification: a secret must not outlive a gap in the log.
            self._apply_stubs(op, op.body)
        applies = not self._must_wait(op.id, op.frame.prev)
        is_live = applies and self._is_live(op)
        verb = op.frame.verb if op.body is not None else ""
        row = op.id, *op.item, verb, op.frame.at, applies, is_live
        self._db.execute("INSERT INTO placed VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
        if applies:
            self._take_effect(op)

    def apply_due_page(self) -> bool:
        """Apply up to a page of what no longer waits for anything. True if there may be more."""
        for _ in range(_PAGE_SIZE):
            row = self._db.execute("SELECT waiter FROM due ORDER BY rowid LIMIT 1").fetchone()
            if row is None:
                return False
            self._db.execute("DELETE FROM due WHERE waiter = ?", row)
            if self._db.execute("SELECT 1 FROM waiting WHERE waiter = ?", row).fetchone():
                continue
            self._apply_waiter(row[0])
        return True

    def _apply_waiter(self, waiter: str) -> None:
        op_id, _, stub_holder = waiter.partition(" ")
        if stub_holder:
            self._mark_covered(op_id)
            return
        op = log.get(self._db, op_id)
        if op:
            update = "UPDATE placed SET applied = 1, live = ? WHERE id = ?"
            self._db.execute(update, (self._is_live(op), op.id))
            self._take_effect(op)

    def flush(self) -> None:
        """Compute the state of each item that an op has changed."""
        if self._belief_ops:
            for item in beliefs_apply.add_new(self._db, list(self._belief_ops.values())):
                del self._changed_items[item]
            self._belief_ops.clear()
        for item in self._changed_items:
            recompute = _RECOMPUTE.get(item.cls, facts_apply.recompute)
            recompute(self._db, item)
        self._changed_items.clear()

    def _is_live(self, op: Op) -> bool:
        query = f"SELECT 1 FROM dropped WHERE id = ? AND {log.OF_ITEM}"
        return not self._db.execute(query, (op.id, *op.item)).fetchone()

    def _must_wait(self, waiter: str, prev: tuple[str, ...]) -> bool:
        """Record which of `prev` the waiter still lacks, and return whether it lacks any."""
        missing = []
        for op_id in prev:
            if not self._db.execute(_PRESENT, {"id": op_id}).fetchone():
                missing.append((op_id, waiter))
        self._db.executemany("INSERT OR IGNORE INTO waiting VALUES (?, ?)", missing)
        return bool(missing)

    def _take_effect(self, op: Op) -> None:
        self._apply_drops(op)
        append_in_bulk.move_heads(self._db, [op])
        self._changed_items[op.item] = None
        self._release_waiters(op.id)

    def _apply_drops(self, op: Op) -> None:
        dropped = [(op_id, *op.item) for op_id in op.frame.drops]
        if dropped:
            self._db.executemany("INSERT OR IGNORE INTO dropped VALUES (?, ?, ?, ?)", dropped)
            self._db.executemany(f"UPDATE placed SET live = 0 WHERE id = ? AND {log.OF_ITEM}", dropped)

    def _release_waiters(self, present: str) -> None:
        """Make due whatever waited for an op that is now present."""
        if self._db.execute("SELECT 1 FROM waiting WHERE missing = ?", (present,)).fetchone():
            self._has_due = True
            self._db.execute("INSERT OR IGNORE INTO due SELECT waiter FROM waiting WHERE missing = ?", (present,))
            self._db.execute("DELETE FROM waiting WHERE missing = ?", (present,))

    def _mark_covered(self, stubbed: str) -> None:
        self._db.execute("INSERT OR IGNORE INTO covered VALUES (?)", (stubbed,))
        self._release_waiters(stubbed)

    def _apply_stubs(self, op: Op, body: Erase | Skip) -> None:
        stubs = dict(body.stubs)
        if isinstance(body, Erase):
            self._destroy(op, body)
            # An erased op is refused for good, so one whose `prev` the eraser did not know still needs a stub.
            stubs = dict.fromkeys(op.frame.drops, ()) | stubs
        for stubbed, prev in stubs.items():
            if not self._must_wait(f"{stubbed} {op.id}", prev):
                self._mark_covered(stubbed)

    def _destroy(self, erase: Op, body: Erase) -> None:
        """Delete the ops that an erasure names, from the log and from wherever else they are kept."""
        item = erase.item
        named = [(op_id, *item) for op_id in erase.frame.drops]
        self._db.executemany("INSERT OR IGNORE INTO erased VALUES (?, ?, ?, ?)", named)
        destroyed = self._db.execute(
            f"""SELECT id FROM placed WHERE {log.OF_ITEM} AND verb NOT IN ('erase', 'skip')
                AND EXISTS (SELECT 1 FROM erased WHERE id = placed.id AND {log.OF_ITEM})""",
            (*item, *item),
        ).fetchall()
        for table, column in (("ops", "id"), ("placed", "id"), ("waiting", "waiter"), ("due", "waiter")):
            self._db.executemany(f"DELETE FROM {table} WHERE {column} = ?", destroyed)
        named_ids = [(op_id,) for op_id in erase.frame.drops]
        self._db.executemany("DELETE FROM set_aside WHERE id = ?", named_ids)
        self._db.executemany("DELETE FROM unverified WHERE id = ?", named_ids)
        if not body.partial:
            self._db.execute(f"DELETE FROM unverified WHERE {log.OF_ITEM}", item)
        # What the destroyed ops dropped must now look as it does on a machine that never held them.
        self._db.execute(f"DELETE FROM dropped WHERE {log.OF_ITEM}", item)
        self._db.execute(f"UPDATE placed SET live = applied WHERE {log.OF_ITEM}", item)
        for survivor in log.of_item(self._db, item, "applied"):
            self._apply_drops(survivor)
        self._changed_items[item] = None
        if destroyed and item.cls != op_classes.SESSIONS:
            destroyed_ids = [op_id for (op_id,) in destroyed]
            learning_progress.erase_runs_about(self._db, [item.key, *destroyed_ids])
        if destroyed:
            sqlite.set_meta(self._db, log.PURGE_DUE, "1")


def has_due_ops(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM due").fetchone())


def replay(db: sqlite3.Connection) -> None:
    """Compute everything again from the log alone. A row that is not the op it claims to be is left out."""
    for table in (*STATE_TABLES, *beliefs_apply.CACHE_TABLES, "heads", "due"):
        db.execute(f"DELETE FROM {table}")
    applier = OpApplier(db)
    for op in log.all_ops(db, skip_damaged=True):
        applier.place(op)
    while applier.apply_due_page():
        pass
    applier.flush()
