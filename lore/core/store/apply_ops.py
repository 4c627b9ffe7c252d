"""Appending ops, and computing from them what applies, what is live and what waits (protocol/README.md, "State")."""

import sqlite3

from lore.base import sqlite
from lore.core.model import conversations
from lore.core.model.ops import BELIEFS, SKILLS, Erase, ItemId, Op, Skip
from lore.core.store import beliefs_apply, facts_query, learning_progress, log, skills_query

PAGE = 500
_ITEM = "(class, scope, key) = (?, ?, ?)"
# Equal ops must give these tables equal rows.
STATE_TABLES = (
    "placed",
    "dropped",
    "erased",
    "covered",
    "waiting",
    *facts_query.TABLES,
    *beliefs_apply.STATE_TABLES,
    skills_query.USES_TABLE,
)
_RECOMPUTE = {BELIEFS: beliefs_apply.recompute, SKILLS: skills_query.recompute}


class OpApplier:
    """Lives for one transaction. Call `flush` before reading state or committing."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._dirty: set[ItemId] = set()
        self._woke = False

    def append(self, op: Op, mac: bytes, *, local: bool) -> bool:
        """False if the op is already held, or was erased."""
        if log.is_erased(self._db, op):
            return False
        insert = "INSERT OR IGNORE INTO ops (id, data, mac, local) VALUES (?, ?, ?, ?)"
        if not self._db.execute(insert, (op.id, op.data, mac, local)).rowcount:
            return False
        self.place(op)
        if self._woke:
            # At once, or every later op of the stream would have to wait behind these.
            self._woke = self.apply_due_page()
        return True

    def place(self, op: Op) -> None:
        if isinstance(op.body, Erase | Skip):
            # These take effect on verification: a secret must not outlive a gap in the log.
            self._cover(op, op.body)
        applies = not self._must_wait(op.id, op.frame.prev)
        self._db.execute(
            "INSERT INTO placed VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (
                op.id,
                *op.item,
                op.frame.verb if op.body is not None else "",
                op.frame.at,
                applies,
                applies and self._is_live(op),
            ),
        )
        if applies:
            self._take_effect(op)

    def apply_due_page(self) -> bool:
        """Apply up to a page of what no longer waits for anything. True if there may be more."""
        for _ in range(PAGE):
            row = self._db.execute("SELECT waiter FROM due ORDER BY rowid LIMIT 1").fetchone()
            if row is None:
                return False
            self._db.execute("DELETE FROM due WHERE waiter = ?", row)
            if self._db.execute("SELECT 1 FROM waiting WHERE waiter = ?", row).fetchone():
                continue
            target, _space, holder = row[0].partition(" ")
            if holder:
                self._stub_is_present(target)
            elif op := log.get(self._db, target):
                self._db.execute("UPDATE placed SET applied = 1, live = ? WHERE id = ?", (self._is_live(op), op.id))
                self._take_effect(op)
        return True

    def flush(self) -> None:
        for item in self._dirty:
            _RECOMPUTE.get(item.cls, facts_query.recompute)(self._db, item)
        self._dirty.clear()

    def _is_live(self, op: Op) -> bool:
        return not self._db.execute(f"SELECT 1 FROM dropped WHERE id = ? AND {_ITEM}", (op.id, *op.item)).fetchone()

    def _must_wait(self, waiter: str, prev: tuple[str, ...]) -> bool:
        present = "SELECT 1 FROM placed WHERE id = :id AND applied UNION ALL SELECT 1 FROM covered WHERE id = :id"
        missing = [(each, waiter) for each in prev if not self._db.execute(present, {"id": each}).fetchone()]
        self._db.executemany("INSERT OR IGNORE INTO waiting VALUES (?, ?)", missing)
        return bool(missing)

    def _take_effect(self, op: Op) -> None:
        self._drop(op)
        stream = op.frame.cls, op.frame.scope
        self._db.executemany(
            "DELETE FROM heads WHERE (stream, scope, id) = (?, ?, ?)", [(*stream, each) for each in op.frame.prev]
        )
        self._db.execute("INSERT INTO heads VALUES (?, ?, ?)", (*stream, op.id))
        self._dirty.add(op.item)
        self._wake(op.id)

    def _drop(self, op: Op) -> None:
        if dropped := [(each, *op.item) for each in op.frame.drops]:
            self._db.executemany("INSERT OR IGNORE INTO dropped VALUES (?, ?, ?, ?)", dropped)
            self._db.executemany(f"UPDATE placed SET live = 0 WHERE id = ? AND {_ITEM}", dropped)

    def _wake(self, present: str) -> None:
        if self._db.execute("SELECT 1 FROM waiting WHERE missing = ?", (present,)).fetchone():
            self._woke = True
            self._db.execute("INSERT OR IGNORE INTO due SELECT waiter FROM waiting WHERE missing = ?", (present,))
            self._db.execute("DELETE FROM waiting WHERE missing = ?", (present,))

    def _stub_is_present(self, stubbed: str) -> None:
        self._db.execute("INSERT OR IGNORE INTO covered VALUES (?)", (stubbed,))
        self._wake(stubbed)

    def _cover(self, op: Op, body: Erase | Skip) -> None:
        stubs = dict(body.stubs)
        if isinstance(body, Erase):
            self._destroy(op, body)
            # An erased op is refused for good, so one whose `prev` the eraser did not know still needs a stub.
            stubs = dict.fromkeys(op.frame.drops, ()) | stubs
        for stubbed, prev in stubs.items():
            if not self._must_wait(f"{stubbed} {op.id}", prev):
                self._stub_is_present(stubbed)

    def _destroy(self, erase: Op, body: Erase) -> None:
        item = erase.item
        named = [(each, *item) for each in erase.frame.drops]
        self._db.executemany("INSERT OR IGNORE INTO erased VALUES (?, ?, ?, ?)", named)
        doomed = self._db.execute(
            f"""SELECT id FROM placed WHERE {_ITEM} AND verb NOT IN ('erase', 'skip')
                AND EXISTS (SELECT 1 FROM erased WHERE id = placed.id AND {_ITEM})""",
            (*item, *item),
        ).fetchall()
        for table, column in (("ops", "id"), ("placed", "id"), ("waiting", "waiter"), ("due", "waiter")):
            self._db.executemany(f"DELETE FROM {table} WHERE {column} = ?", doomed)
        self._db.executemany("DELETE FROM set_aside WHERE id = ?", [(each,) for each in erase.frame.drops])
        self._db.executemany("DELETE FROM unverified WHERE id = ?", [(each,) for each in erase.frame.drops])
        if not body.partial:
            self._db.execute(f"DELETE FROM unverified WHERE {_ITEM}", item)
        # What the destroyed ops dropped must now look as it does on a machine that never held them.
        self._db.execute(f"DELETE FROM dropped WHERE {_ITEM}", item)
        self._db.execute(f"UPDATE placed SET live = applied WHERE {_ITEM}", item)
        for survivor in log.of_item(self._db, item, "applied"):
            self._drop(survivor)
        self._dirty.add(item)
        if doomed and item.cls != conversations.CLASS:
            learning_progress.erase_runs_about(self._db, [item.key, *(op_id for (op_id,) in doomed)])
        if doomed:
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
