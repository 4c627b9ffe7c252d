"""Skills beyond those in force: their earlier versions, what is proposed, and their uses."""

import sqlite3

from lore.core.model.ops import SKILLS, ItemId, Op, Propose, PutOrDel, Reject, Use
from lore.core.store import facts_query, log

USES_TABLE = "skill_uses"


def recompute(db: sqlite3.Connection, item: ItemId) -> None:
    facts_query.recompute(db, item)
    db.execute("DELETE FROM skill_uses WHERE (key, scope) = (?, ?)", (item.key, item.scope))
    now = facts_query.item_state(db, item)
    # Uses never conflict: the latest counts, and an erasure wins.
    if not now.is_erased and (op := next(iter(now.live), None)) and isinstance(use := op.body, Use):
        db.execute("INSERT INTO skill_uses VALUES (?, ?, ?, ?, ?)", (item.key, item.scope, use.skill, use.at, op.id))


def any_approved(db: sqlite3.Connection) -> bool:
    """Whether one was ever approved."""
    return db.execute("SELECT 1 FROM heads WHERE stream = ?", (SKILLS,)).fetchone() is not None


def uses(db: sqlite3.Connection, name: str = "") -> list[tuple[ItemId, Use]]:
    """The oldest first."""
    query = f"SELECT op FROM skill_uses {'WHERE skill = ?' if name else ''} ORDER BY at, op"
    return [(op.item, op.body) for op in _ops(db, query, *filter(None, [name])) if isinstance(op.body, Use)]


def writes(db: sqlite3.Connection) -> list[Op]:
    """Every approval, retirement and restoration, the oldest first."""
    rest = "WHERE class = 'skill' AND verb IN ('put', 'del') AND applied ORDER BY at, id"
    return _ops(db, f"SELECT id FROM placed INDEXED BY skill_versions {rest}")


def proposals(db: sqlite3.Connection) -> list[tuple[Op, Propose]]:
    found = _ops(db, "SELECT id FROM proposals WHERE class = ?", SKILLS)
    return [(op, op.body) for op in found if isinstance(op.body, Propose)]


def was_decided(db: sqlite3.Connection, proposal: Op) -> bool:
    """Approved or rejected, as against open or withdrawn."""
    ends = (op.body for op in log.of_item(db, proposal.item, "applied") if proposal.id in op.frame.drops)
    return any(isinstance(each, PutOrDel) or (isinstance(each, Reject) and each.mark) for each in ends)


def _ops(db: sqlite3.Connection, query: str, *parameters: str) -> list[Op]:
    return log.get_all(db, [op_id for (op_id,) in db.execute(query, parameters).fetchall()])
